"""One cell's way through its search and its seeds."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from cgl.settings import Settings
from cgl.settings.identity import dataset_key
from sweep.config.grid import FIRST_SEARCH_SEED, Cell, Grid, Values
from sweep.search.cost import cost, epoch_cost, usual_epochs
from sweep.search.study import merit, search
from sweep.storage.manifest import CellEntry, Tried
from sweep.storage.trial import Phase, Row, Trial

_CHANCES = 3  # settings that must fail before a cell with no success looks hopeless


class Job(NamedTuple):
    """A trial as a CPU would run it, and as a GPU would. `engine=auto` makes the two differ."""

    on_cpu: Trial
    on_gpu: Trial
    cost: float

    @property
    def key(self) -> str:
        """Names the job, wherever it runs."""
        return self.on_cpu.id


class CellRun:
    """`fingerprint` gives that of the data which some settings read."""

    def __init__(self, cell: Cell, grid: Grid, fingerprint: Callable[[Settings], str]) -> None:
        self.cell, self.first = cell, next(cell.corners())
        self.name = "/".join(str(value) for value in cell.labels.values() if value != "")
        self.entry = CellEntry(labels=cell.labels, fields=cell.fields)
        self.waiting: dict[str, Job] = {}  # the unfinished jobs of its present batch
        self.unplanned = grid.trials(cell)  # how many trials will follow that batch
        self.usual_cost = usual_epochs(cell) * epoch_cost(self.first)
        self._grid, self._fingerprint = grid, fingerprint
        self._search_seeds = range(FIRST_SEARCH_SEED, FIRST_SEARCH_SEED + grid.search_seeds)
        self._failures: set[str] | None = set()  # the settings that failed; None after a success

    def batches(self, rows: dict[str, Row]) -> Iterator[list[Job]]:
        """Each batch of jobs. Before the next is asked for, `rows` must hold their results."""
        grid, entry = self._grid, self.entry
        if grid.tries(self.cell):
            study = search(self.cell, grid)
            points = next(study)
            try:
                while True:
                    groups = [self._plan("search", point, self._search_seeds) for point in points]
                    for point, group in zip(points, groups, strict=True):
                        entry.search.append(Tried(point=point, trials=[job.key for job in group]))
                    yield [job for group in groups for job in group]
                    results = [[rows[job.key] for job in group] for group in groups]
                    points = study.send([merit(each, grid.objective) for each in results])
            except StopIteration as end:
                entry.chosen = end.value
        else:
            only = self.cell.space.items()
            entry.chosen = {name: each[0] for name, each in only if isinstance(each, list)}
        if entry.chosen is not None:
            jobs = self._plan("confirm", entry.chosen, range(grid.seeds))
            entry.confirm = [job.key for job in jobs]
            yield jobs
        self.unplanned = 0

    def settle(self, key: str, row: Row) -> None:
        """Note the result of one of its jobs."""
        if row["trial"] != key:
            for ids in (self.entry.confirm, *(each.trials for each in self.entry.search)):
                ids[:] = [row["trial"] if each == key else each for each in ids]
        if row["status"] == "done":
            self._failures = None

    def fail(self, row: Row) -> None:
        """Note a failure that this command has seen for itself."""
        if self._failures is not None:
            self._failures.add(row["settings"])

    @property
    def hopeless(self) -> bool:
        """Whether all that it has tried has failed, and that is more than bad luck."""
        chances = min(_CHANCES, max(self._grid.tries(self.cell), 1))
        return self._failures is not None and len(self._failures) >= chances

    @property
    def cost_to_follow(self) -> float:
        """Of the trials that must run one after another once the present batch is done."""
        searches = max(self.unplanned - self._grid.seeds, 0) / self._grid.search_seeds
        return (math.ceil(searches) + bool(self.unplanned)) * self.usual_cost

    def datasets_to_come(self) -> set[str]:
        """The keys that later batches will need, unless the search changes the data."""
        seeds = [*range(self._grid.seeds)] * bool(self.unplanned)
        seeds += [*self._search_seeds] * (self.unplanned > self._grid.seeds)
        return {dataset_key(self._fingerprint(self.first), self.first, seed) for seed in seeds}

    def _plan(self, phase: Phase, point: Values, seeds: range) -> list[Job]:
        self.unplanned -= len(seeds)
        settings = self.cell.settings(point)
        plan = partial(Trial.plan, self._fingerprint(settings), phase, cell=self.name)
        on_cpu, on_gpu = settings.with_engine(gpu=False), settings.with_engine(gpu=True)
        return [Job(plan(on_cpu, seed), plan(on_gpu, seed), cost(on_cpu)) for seed in seeds]
