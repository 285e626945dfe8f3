"""Decide which trials run next: search, then confirm, in every cell. Knows nothing of Ray."""

import heapq
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from sweep.config.grid import Cell, Grid
from sweep.config.machines import Needs
from sweep.search.cell_run import CellRun, Job, Planner
from sweep.search.families import Families, Member
from sweep.search.widening import RangeCheck, check_ranges
from sweep.storage.trial import Row, Trial
from sweep.storage.validation import search_scores

_PATIENCE = 10  # failures, at the least, before a sweep with no success gives up


class _Queued(NamedTuple):
    """A job in a queue. These fields order the queue, and the smallest is first."""

    last: bool  # whether its cells seem hopeless, so that all others go first
    urgency: float
    number: int
    job: Job


class Schedule:
    """Hands out each needed trial once, the longest chains of work first. Stored ones are done.

    A trial that would repeat the training of a running one lets others go first, if there are any.
    """

    def __init__(self, grid: Grid, planner: Planner, stored: dict[str, Row]) -> None:
        self.grid = grid
        self.runs = [CellRun(cell, grid, planner) for cell in grid.cells]
        self.used: dict[str, Row] = {}  # the finished trials that this sweep rests on, by job
        self.rows: dict[str, Row] = {}  # the same by their stored ids, which cells' entries list
        self.failures = 0  # those that this command has seen
        self._stored = stored
        self._batches = {run: run.batches(self.used) for run in self.runs}
        self._awaited: dict[str, list[CellRun]] = {}  # cells can share a job
        self._taken: dict[str, _Queued] = {}
        self._numbers = itertools.count()
        self._queues: list[list[_Queued]] = [[], []]  # for CPUs, and for GPUs
        self._yielding: list[list[_Queued]] = [[], []]  # likewise: those that let others go first
        self.families = Families()
        self._foreseen: dict[CellRun, set[Member]] = {}
        self._postponed: set[CellRun] = set()
        self._claims: Counter[str] = Counter()
        self._claimed: dict[CellRun, set[str]] = {run: set() for run in self.runs}
        for run in self.runs:
            self._advance(run)

    @property
    def finished(self) -> bool:
        """Whether no trial is running or left to run."""
        return not self._awaited

    @property
    def unfinished(self) -> list[CellRun]:
        """The cells with trials to come. Of several that wait for the same trials, only one.

        Those differ in a field that their strategy ignores, so they share their later trials too.
        """
        waiting = (run for run in self.runs if run.waiting)
        return list({(frozenset(run.waiting), run.unplanned): run for run in waiting}.values())

    @property
    def left(self) -> int:
        """How many trials are yet to finish."""
        return len(self._awaited) + sum(run.unplanned for run in self.unfinished)

    @property
    def hopeless(self) -> bool:
        """Whether every cell has failed, and so the rest would. Reference rows have no say."""
        runs = [run for run in self.runs if not run.cell.is_reference] or self.runs
        return (
            self.failures >= _PATIENCE and not self.finished and all(run.hopeless for run in runs)
        )

    @property
    def devices_needed(self) -> Needs:
        """The kinds of device that the waiting and the running trials are bound to."""
        on_gpu = any(place.job.trial.settings.on_gpu for place in self._taken.values())
        cpu = bool(self._queues[0] or self._yielding[0])
        return Needs(cpu=cpu, gpu=bool(self._queues[1]) or on_gpu)

    def range_checks(self) -> Iterator[tuple[Cell, RangeCheck]]:
        """For each cell of a finished schedule, why its ranges may be too narrow."""
        objective = self.grid.objective
        for run in self.runs:
            scores = search_scores(run.entry, self.rows, objective)
            yield run.cell, check_ranges(run.cell, run.entry.chosen, scores, objective)

    def needs(self, dataset_key: str) -> bool:
        """Whether an unfinished trial, planned or foreseen, uses this dataset."""
        return self._claims[dataset_key] > 0

    def upcoming(self, count: int) -> list[Trial]:
        """Some of the trials that will be taken soon."""
        return [place.job.trial for queue in self._queues for place in queue[:count]]

    def take(self, gpu: bool = False) -> Trial | None:
        """The next trial for a CPU or a GPU, or None while all that it could run must wait."""
        queue, yielding = self._queues[gpu], self._yielding[gpu]
        while queue and not (yielding and queue[0].last):
            place = heapq.heappop(queue)
            runs = self._awaited[place.job.key]
            if not place.last and all(run.hopeless or run in self._postponed for run in runs):
                self._enqueue(place._replace(last=True))
            elif self.families.overlap(place.job.trial):
                yielding.append(place)
            else:
                return self._hand_out(place)
        if not yielding:
            return None
        place = min(yielding, key=lambda p: (p.last, self.families.overlap(p.job.trial), p))
        yielding.remove(place)
        return self._hand_out(place)

    def put_back(self, trial: Trial, postpone: bool = False) -> None:
        """A trial that was taken has come to nothing. `postpone` lets other cells go first."""
        place = self._take_back(trial.id, done=False)
        if postpone:
            self._postponed.update(self._awaited[place.job.key])
        self._enqueue(place)

    def finish(self, row: Row) -> list[CellRun]:
        """Take a trial's result. Returns the cells that it serves."""
        job = self._take_back(row["trial"], done=True).job
        self.used[job.key] = self.rows[row["trial"]] = row
        self.failures += (failed := row["status"] == "failed")
        self._claims[job.trial.dataset_key] -= 1
        served = self._awaited.pop(job.key)
        for run in served:
            if not (own := run.waiting[job.key]).is_served_by(row):  # pruned by another cell
                self._await(run, own)
                continue
            run.settle(job.key, row)
            if failed:
                run.fail(row)
            else:
                self._postponed.discard(run)
            del run.waiting[job.key]
            if not run.waiting:
                self._advance(run)
        return served

    def _hand_out(self, place: _Queued) -> Trial:
        self._taken[place.job.key] = place
        return replace(place.job.trial, family=self.families.start(place.job.trial))

    def _take_back(self, key: str, done: bool) -> _Queued:
        place = self._taken.pop(key)
        self.families.end(place.job.trial, done)
        gpu = bool(place.job.trial.settings.on_gpu)
        yielded, self._yielding[gpu] = self._yielding[gpu], []
        for each in yielded:
            if self.families.overlap(each.job.trial):
                self._yielding[gpu].append(each)
            else:
                self._enqueue(each)
        return place

    def _advance(self, run: CellRun) -> None:
        for batch in self._batches[run]:
            for job in batch:
                row = job.trial.among(self._stored)
                is_new = job.key not in self._awaited and job.key not in self.used
                if row and is_new and job.is_served_by(row):
                    self.used[job.key] = self.rows[row["trial"]] = row
                if job.key in self.used and job.is_served_by(self.used[job.key]):
                    run.settle(job.key, self.used[job.key])
                elif job.key not in run.waiting:
                    self._await(run, job)
            if run.waiting:
                break
        self._claims.subtract(self._claimed[run])
        self._claimed[run] = run.datasets_to_come()
        self._claims.update(self._claimed[run])
        self.families.expect(self._foreseen.get(run, ()), -1)
        self._foreseen[run] = run.training_to_come()
        self.families.expect(self._foreseen[run])

    def _await(self, run: CellRun, job: Job) -> None:
        run.waiting[job.key] = job
        if job.key not in self._awaited:
            self._claims[job.trial.dataset_key] += 1
            self.families.add(job.trial)
            urgency = job.cost + run.cost_to_follow
            self._enqueue(_Queued(False, -urgency, next(self._numbers), job))
        self._awaited.setdefault(job.key, []).append(run)

    def _enqueue(self, place: _Queued) -> None:
        heapq.heappush(self._queues[bool(place.job.trial.settings.on_gpu)], place)
