"""`optuna.log` has every setting that a search tried."""

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from sweep.search.journal import FILE, Journal
from sweep.search.schedule import Schedule
from tests.sweep.search.made_up import PLANNER, grid_of, noisy, searched


def test_settings_that_were_stored_beyond_a_missing_trial_are_written_too(tmp_path):
    grid = grid_of(search={"lr": {"low": 1e-4, "high": 0.1, "log": True}}, budget=6, racing=False)
    whole, ran = searched(grid, result := noisy())
    schedule = Schedule(grid, PLANNER, {row["trial"]: row for row in ran[1:]})
    journal = Journal(tmp_path, schedule)
    journal.update(schedule.finish(result(schedule.take())))
    assert schedule.finished

    storage = JournalStorage(JournalFileBackend(str(tmp_path / FILE)))
    written = [each.params for each in optuna.load_study(study_name=None, storage=storage).trials]
    assert len(written) == 6 and written == [each.point for each in whole.runs[0].entry.search]
