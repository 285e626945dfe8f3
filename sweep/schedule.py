"""Decide which trials run next: search, then confirm, in every cell. Knows nothing of Ray."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from sweep.grid import FIRST_SEARCH_SEED, Cell, Grid, Values
from sweep.manifest import CellEntry, Tried
from sweep.search import merit, search
from sweep.trial import Phase, Trial

Row = dict[str, Any]


class CellRun:
    """One cell's way through its search and its seeds."""

    def __init__(self, cell: Cell, grid: Grid, fingerprint: str, gpu: bool) -> None:
        self.cell = cell
        self.entry = CellEntry(labels=cell.labels, fields=cell.fields)
        self.waiting: dict[str, Trial] = {}  # the unfinished trials of its present batch
        self.unplanned = grid.trials(cell)  # how many trials will follow that batch
        self._grid, self._fingerprint, self._gpu = grid, fingerprint, gpu

    def batches(self, rows: dict[str, Row]) -> Iterator[list[Trial]]:
        """Each batch of trials. Before the next is asked for, `rows` must hold their results."""
        grid, entry = self._grid, self.entry
        seeds = range(FIRST_SEARCH_SEED, FIRST_SEARCH_SEED + grid.search_seeds)
        if grid.tries(self.cell):
            study = search(self.cell, grid)
            points = next(study)
            try:
                while True:
                    groups = [self._plan("search", point, seeds) for point in points]
                    for point, group in zip(points, groups, strict=True):
                        entry.search.append(Tried(point=point, trials=[each.id for each in group]))
                    yield [trial for group in groups for trial in group]
                    results = [[rows[trial.id] for trial in group] for group in groups]
                    points = study.send([merit(each, grid.objective) for each in results])
            except StopIteration as end:
                entry.chosen = end.value
        else:
            only = self.cell.space.items()
            entry.chosen = {name: each[0] for name, each in only if isinstance(each, list)}
        if entry.chosen is not None:
            trials = self._plan("confirm", entry.chosen, range(grid.seeds))
            entry.confirm = [trial.id for trial in trials]
            yield trials
        self.unplanned = 0

    def _plan(self, phase: Phase, point: Values, seeds: range) -> list[Trial]:
        self.unplanned -= len(seeds)
        settings = self.cell.settings(point).with_engine(self._gpu)
        return [Trial.plan(self._fingerprint, phase, settings, seed) for seed in seeds]


class Schedule:
    """Hands out each needed trial once, taking the cells in turn. Stored trials count as done."""

    def __init__(
        self, grid: Grid, fingerprints: dict[str, str], gpu: bool, stored: dict[str, Row]
    ) -> None:
        self.runs = [
            CellRun(cell, grid, fingerprints[cell.fields.get("dataset", "")], gpu)
            for cell in grid.cells
        ]
        self.used: dict[str, Row] = {}  # the finished trials that this sweep rests on
        self._stored = stored
        self._batches = {run: run.batches(self.used) for run in self.runs}
        self._awaited: dict[str, list[CellRun]] = {}  # cells can share a trial
        self._queues: deque[deque[Trial]] = deque()
        for run in self.runs:
            self._advance(run)

    @property
    def finished(self) -> bool:
        """Whether no trial is running or left to run."""
        return not self._awaited

    @property
    def left(self) -> int:
        """How many trials are yet to finish."""
        return len(self._awaited) + sum(run.unplanned for run in self.runs)

    def take(self) -> Trial | None:
        """The next trial, or None while all that is left waits for a running one."""
        if not self._queues:
            return None
        queue = self._queues.popleft()
        trial = queue.popleft()
        if queue:
            self._queues.append(queue)
        return trial

    def finish(self, row: Row) -> list[CellRun]:
        """Take a trial's result. Returns the cells that it serves."""
        self.used[row["trial"]] = row
        served = self._awaited.pop(row["trial"])
        for run in served:
            del run.waiting[row["trial"]]
            if not run.waiting:
                self._advance(run)
        return served

    def _advance(self, run: CellRun) -> None:
        for batch in self._batches[run]:
            self.used.update({t.id: self._stored[t.id] for t in batch if t.id in self._stored})
            run.waiting = {trial.id: trial for trial in batch if trial.id not in self.used}
            if run.waiting:
                if new := [trial for key, trial in run.waiting.items() if key not in self._awaited]:
                    self._queues.append(deque(new))
                for key in run.waiting:
                    self._awaited.setdefault(key, []).append(run)
                return
