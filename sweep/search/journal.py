"""The searches as Optuna studies in one file, for optuna-dashboard. Nothing reads it back."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage
from optuna.trial import TrialState

from cgl.evaluation.definitions import sign_of
from sweep.search.cell_run import CellRun
from sweep.search.schedule import Schedule
from sweep.search.study import distributions, mean_score, score_of
from sweep.storage.manifest import Tried

FILE = "optuna.log"


class Journal:
    """Each command writes it anew from the stored trials, so damage to it costs nothing.

    A setting has the score that the sampler saw: its mean over the `search_seeds`, before any race.
    """

    def __init__(self, folder: Path, schedule: Schedule) -> None:
        for stale in folder.glob(f"{FILE}*"):
            if stale.name == FILE or ".lock" in stale.suffixes:  # Optuna's, left by a crash
                stale.unlink()
        self._path, self._rows = folder / FILE, schedule.rows
        self._objective, self._seeds = schedule.grid.objective, schedule.grid.search_seeds
        self._storage: JournalStorage | None = None
        self._studies: dict[CellRun, optuna.Study] = {}
        self._written: dict[CellRun, int] = defaultdict(int)
        self.update(schedule.runs)

    def update(self, runs: Iterable[CellRun]) -> None:
        """Add the settings that these cells have tried in full, in the order drawn."""
        for run in runs:
            decided = run.pruner.decided if run.pruner else None
            for tried in run.entry.search[self._written[run] : decided]:
                if not all(key in self._rows for key in tried.trials[: self._seeds]):
                    break
                self._study(run).add_trial(self._trial(run, tried))
                self._written[run] += 1

    def _study(self, run: CellRun) -> optuna.Study:
        if self._storage is None:
            # The default lock is a symbolic link, which exFAT and many network drives refuse.
            path = str(self._path)
            self._storage = JournalStorage(JournalFileBackend(path, JournalFileOpenLock(path)))
        if run not in self._studies:
            self._studies[run] = optuna.create_study(
                storage=self._storage,
                study_name=" ".join(f"{name}={value}" for name, value in run.cell.labels.items()),
                direction="minimize" if sign_of(self._objective) < 0 else "maximize",
            )
        return self._studies[run]

    def _trial(self, run: CellRun, tried: Tried) -> optuna.trial.FrozenTrial:
        rows = [self._rows[key] for key in tried.trials[: self._seeds]]
        found = mean_score([score_of(row, self._objective) for row in rows])
        if tried.pruned_after:
            state, value = TrialState.PRUNED, None
        elif found:
            state, value = TrialState.COMPLETE, sign_of(self._objective) * found.objective
        else:
            state, value = TrialState.FAIL, None
        return optuna.trial.create_trial(
            state=state,
            value=value,
            params=tried.point,
            distributions=distributions(run.cell.space),
            user_attrs={"trials": tried.trials[: self._seeds]},
        )
