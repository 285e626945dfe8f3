"""One cell's way through its search and its seeds."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import NamedTuple

from cgl.settings import Settings
from cgl.settings.identity import dataset_key
from sweep.config.grid import FIRST_SEARCH_SEED, Cell, Grid, Values
from sweep.search.cost import cost, epoch_cost, usual_epochs
from sweep.search.families import Member, foreseen
from sweep.search.pruning import Halving
from sweep.search.study import Merit, merit, search
from sweep.storage.manifest import CellEntry, Tried
from sweep.storage.trial import Limits, Phase, Row, Trial

_CHANCES = 3  # settings that must fail before a cell with no success looks hopeless


class Job(NamedTuple):
    """A trial that a cell needs."""

    trial: Trial
    cost: float

    @property
    def key(self) -> str:
        """Names the job. A stored trial of an earlier format can serve it under another id."""
        return self.trial.id

    def is_served_by(self, row: Row) -> bool:
        """A trial that was pruned serves only where this job's limits would have pruned it too."""
        limits = self.trial.limits
        return row["status"] != "pruned" or bool(limits and limits.stop(row["validation_curve"]))


class Planner(NamedTuple):
    """What planning a trial needs to know of the data and the machines."""

    fingerprint: Callable[[Settings], str]  # of the data that some settings read
    settle: Callable[[Settings], Settings] = Settings.settled  # their engine and their device


class CellRun:
    """Plans the trials of one cell, a batch at a time."""

    def __init__(self, cell: Cell, grid: Grid, planner: Planner) -> None:
        self.cell, self.first = cell, planner.settle(next(cell.corners()))
        self.name = "/".join(str(value) for value in cell.labels.values() if value != "")
        self.entry = CellEntry(labels=cell.labels, fields=cell.fields)
        self.waiting: dict[str, Job] = {}  # the unfinished jobs of its present batch
        self.unplanned = grid.trials(cell)  # how many trials will follow that batch
        self.usual_cost = usual_epochs(cell) * epoch_cost(self.first)
        self.pruner = Halving(grid.objective, grid.prune_after) if grid.pruner != "none" else None
        self._grid, self._planner = grid, planner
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
                    merits: list[Merit | None] = []
                    while left := points[len(merits) :]:
                        size = self.pruner.round_size if self.pruner else None
                        merits += yield from self._round(left[:size], rows)
                    points = study.send(merits)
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

    def _round(
        self, points: list[Values], rows: dict[str, Row]
    ) -> Generator[list[Job], None, list[Merit | None]]:
        """Try these points. The pruner judges each by its first seed, before its others run."""
        seeds, pruner = self._search_seeds, self.pruner
        limits = pruner.limits() if pruner else None
        groups = [self._plan("search", p, seeds[:1] if pruner else seeds, limits) for p in points]
        tried = [
            Tried(point=p, trials=[j.key for j in g]) for p, g in zip(points, groups, strict=True)
        ]
        self.entry.search += tried
        yield [job for group in groups for job in group]
        if pruner and limits:
            for each, group in zip(tried, groups, strict=True):
                each.pruned_after = pruner.judge(rows[group[0].key], limits)
                if each.pruned_after:
                    self.unplanned -= len(seeds) - 1
                else:
                    group += self._plan("search", each.point, seeds[1:])
                    each.trials += [job.key for job in group[1:]]
            yield [job for group in groups for job in group[1:]]
        return [
            None if each.pruned_after else merit([rows[j.key] for j in group], self._grid.objective)
            for each, group in zip(tried, groups, strict=True)
        ]

    def settle(self, key: str, row: Row) -> None:
        """Note the result of one of its jobs."""
        if row["trial"] != key:
            for ids in (self.entry.confirm, *(each.trials for each in self.entry.search)):
                ids[:] = [row["trial"] if each == key else each for each in ids]
        if row["status"] != "failed":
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

    @property
    def seeds_to_come(self) -> list[int]:
        """Those of its later batches."""
        seeds = [*range(self._grid.seeds)] * bool(self.unplanned)
        return seeds + [*self._search_seeds] * (self.unplanned > self._grid.seeds)

    def datasets_to_come(self) -> set[str]:
        """The keys that later batches will need, unless the search changes the data."""
        fingerprint = self._planner.fingerprint(self.first)
        return {dataset_key(fingerprint, self.first, seed) for seed in self.seeds_to_come}

    def training_to_come(self) -> set[Member]:
        """The families and epochs that later batches may have."""
        fingerprint = self._planner.fingerprint(self.first)
        return foreseen(fingerprint, self.first, self.cell.space, self.seeds_to_come)

    def _plan(
        self, phase: Phase, point: Values, seeds: range, limits: Limits | None = None
    ) -> list[Job]:
        self.unplanned -= len(seeds)
        settings = self._planner.settle(self.cell.settings(point))
        fingerprint = self._planner.fingerprint(settings)
        trials = (Trial.plan(fingerprint, phase, settings, seed, self.name) for seed in seeds)
        return [Job(replace(each, limits=limits), cost(settings)) for each in trials]
