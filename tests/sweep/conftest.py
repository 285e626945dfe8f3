import itertools

import pytest

from sweep.config.grid import Grid
from sweep.config.sources import Source
from sweep.execution.run_trial import run_trial
from sweep.execution.runner import Runner
from sweep.storage.writer import open_store
from tests.commands import small_network


def _store(folder, fixed=None, network=None, name="grid", limit=None, fails=None, **options):
    """Train and store a grid's trials one by one, so that a test can stop or fail any of them."""
    network = network or small_network()
    fixed = {"stages": 4, "epochs": 2} | (fixed or {})
    fixed = {key: value for key, value in fixed.items() if value is not None}
    fixed = {key: value for key, value in fixed.items() if key not in options.get("search", {})}
    grid = Grid.parse({"seeds": 2, "fixed": fixed} | options)
    source = Source.of(name, network, next(grid.cells[0].corners()))
    runner = Runner(name, grid, {"": source}, folder)
    with open_store(folder, runner.manifest) as store:
        schedule = runner.schedule()
        for trial in itertools.islice(iter(schedule.take, None), limit):
            dataset = source.dataset(trial.settings, trial.seed)
            store.add_samples(trial.dataset_key, dataset.members())
            failing = fails and fails(trial)
            record = trial.failure("diverged") if failing else run_trial(trial, dataset, "cpu")
            store.add(record)
            schedule.finish(record.row)
        runner.manifest.cells = [run.entry for run in schedule.runs]
        store.write_manifest(runner.manifest)
    return folder


@pytest.fixture(scope="session")
def store():
    return _store
