"""One cell's way through its search and its seeds."""

import math
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from cgl.settings import Settings
from cgl.settings.identity import dataset_key
from sweep.config.grid import (
    FIRST_SEARCH_SEED,
    MOST_SEARCH_SEEDS,
    RACE_SHARE,
    USUAL_SEEDS,
    Cell,
    Grid,
    Values,
)
from sweep.config.space import Space
from sweep.search.cost import cost, epoch_cost, epochs_of, usual_epochs
from sweep.search.families import Member, epochs_to_train, foreseen
from sweep.search.pruning import Halving
from sweep.search.racing import Candidate, best_mean, race
from sweep.search.study import Study, score_of
from sweep.storage.manifest import CellEntry, NarrowResult, Tried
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

    def __init__(
        self, cell: Cell, grid: Grid, planner: Planner, study: Study | None = None
    ) -> None:
        self.cell, self.first = cell, planner.settle(next(cell.corners()))
        self.name = cell.name
        self.entry = CellEntry(labels=cell.labels, fields=cell.fields)
        self.waiting: dict[str, Job] = {}  # the unfinished jobs of its present batch
        self.unplanned = grid.trials(cell)  # the most trials that can follow that batch
        self.usual_cost = usual_epochs(cell) * epoch_cost(self.first)
        self.pruner = Halving(grid.objective, grid.prune_after) if grid.pruner != "none" else None
        self._grid, self._planner = grid, planner
        self._study = study or Study(grid.sampler, grid.objective)
        self._search_seeds = range(FIRST_SEARCH_SEED, FIRST_SEARCH_SEED + grid.search_seeds)
        self._tried: dict[Candidate, Tried] = {}
        self._failures: set[str] | None = set()  # the settings that failed; None after a success

    def batches(self, rows: dict[str, Row]) -> Iterator[list[Job]]:
        """Each batch of jobs. Before the next is asked for, `rows` must hold their results."""
        entry = self.entry
        if not (passes := self._grid.passes(self.cell)):
            only = self.cell.space.items()
            yield self._confirm({name: each[0] for name, each in only if isinstance(each, list)})
        for number, (space, count) in enumerate(passes):
            if number:
                entry.narrow = NarrowResult(
                    tried=len(entry.search), chosen=entry.chosen, confirm=entry.confirm
                )
                entry.chosen, entry.confirm = None, []
            first_runs = yield from self._search(space, count, rows)
            if self._grid.races:
                winner = yield from self._race(space, first_runs, rows)
            else:
                winner = best_mean(list(self._tried))
            if winner:
                yield self._confirm(winner.point)
        self.unplanned = 0

    def _confirm(self, point: Values) -> list[Job]:
        jobs = self._plan("confirm", point, range(self._grid.seeds_to_run))
        self.entry.chosen, self.entry.confirm = point, [job.key for job in jobs]
        return jobs

    def _search(
        self, space: Space, count: int, rows: dict[str, Row]
    ) -> Generator[list[Job], None, list[Trial]]:
        """Try so many new points. Returns the trial of each on the first seed."""
        proposals, first_runs = self._study.proposals(space, count), []
        points = next(proposals)
        while True:
            left = points
            while left:
                size = self.pruner.round_size if self.pruner else len(left)
                first_runs += yield from self._round(left[:size], rows)
                left = left[size:]
            try:
                points = proposals.send([each.mean for each in list(self._tried)[-len(points) :]])
            except StopIteration:
                return first_runs

    def _round(
        self, points: list[Values], rows: dict[str, Row]
    ) -> Generator[list[Job], None, list[Trial]]:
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
        for each, group in zip(tried, groups, strict=True):
            candidate = Candidate(each.point, epochs_of(group[0].trial.settings))
            for job in group:
                found = score_of(rows[job.key], self._grid.objective)
                candidate.seeds.append(None if each.pruned_after else found)
            self._tried[candidate] = each
        return [group[0].trial for group in groups]

    def _race(
        self, space: Space, first_runs: list[Trial], rows: dict[str, Row]
    ) -> Generator[list[Job], None, Candidate | None]:
        """Give further seeds to the settings that could be the best, and return the winner."""
        grid = self._grid
        room = grid.race_trials(len(first_runs))
        searched = grid.search_seeds * sum(epochs_to_train(first_runs))
        usual = fmean(epochs_of(each.settings) for each in first_runs)
        epochs = RACE_SHARE * (searched + USUAL_SEEDS * usual)
        rounds = race(space, list(self._tried), grid.objective, room, epochs)
        after = self.unplanned - room
        while True:
            try:
                chosen = next(rounds)
            except StopIteration as end:
                self.unplanned = after
                return end.value
            jobs = {}
            for each in chosen:
                seed = FIRST_SEARCH_SEED + len(each.seeds)
                (jobs[each],) = self._plan("search", each.point, range(seed, seed + 1))
                self._tried[each].trials.append(jobs[each].key)
            yield list(jobs.values())
            for each, job in jobs.items():
                each.seeds.append(score_of(rows[job.key], grid.objective))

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
    def may_race(self) -> bool:
        """Whether a race is to come, which may need fewer trials than are counted for it."""
        return self._grid.races and self.unplanned > self._grid.seeds_to_run

    @property
    def cost_left(self) -> float:
        """The cost of its unfinished trials, and of the most that can follow them."""
        return sum(job.cost for job in self.waiting.values()) + self.unplanned * self.usual_cost

    @property
    def cost_to_follow(self) -> float:
        """The cost of the trials that must run one after another once the present batch is done."""
        searches = max(self.unplanned - self._grid.seeds_to_run, 0) / self._grid.search_seeds
        return (math.ceil(searches) + bool(self.unplanned)) * self.usual_cost

    @property
    def seeds_to_come(self) -> list[int]:
        """The seeds of its later batches."""
        grid = self._grid
        most = MOST_SEARCH_SEEDS if grid.races else grid.search_seeds
        searching = range(FIRST_SEARCH_SEED, FIRST_SEARCH_SEED + most)
        seeds = [*range(grid.seeds_to_run)] * bool(self.unplanned)
        return seeds + [*searching] * (self.unplanned > grid.seeds_to_run)

    def datasets_to_come(self) -> set[str]:
        """The keys that later batches will need, unless the search changes the data."""
        fingerprint = self._planner.fingerprint(self.first)
        return {dataset_key(fingerprint, self.first, seed) for seed in self.seeds_to_come}

    def training_to_come(self) -> set[Member]:
        """The families and epochs that later batches may have."""
        fingerprint = self._planner.fingerprint(self.first)
        return foreseen(fingerprint, self.first, self.cell.space, self.seeds_to_come)

    def planned_settings(self, point: Values) -> Settings:
        """The cell at this point, with its engine and its device."""
        return self._planner.settle(self.cell.settings(point))

    def _plan(
        self, phase: Phase, point: Values, seeds: range, limits: Limits | None = None
    ) -> list[Job]:
        self.unplanned -= len(seeds)
        settings = self.planned_settings(point)
        fingerprint = self._planner.fingerprint(settings)
        trials = (Trial.plan(fingerprint, phase, settings, seed, self.name) for seed in seeds)
        return [Job(replace(each, limits=limits), cost(settings)) for each in trials]
