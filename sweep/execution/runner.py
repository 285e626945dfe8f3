"""A whole sweep: check everything, then run what is not stored yet."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from cgl.common.errors import InputError
from cgl.common.phrases import listed
from cgl.settings import Settings
from cgl.settings.identity import behaviour, dataset_key
from sweep.config.grid import Grid
from sweep.config.machines import Machines, placed
from sweep.config.sources import Source, bind
from sweep.config.space import in_words
from sweep.config.table_checks import check_in_grid
from sweep.execution.cluster import check_out
from sweep.execution.continuing import continued, gpu_use_so_far
from sweep.execution.executor import Executor
from sweep.execution.time_limit import Deadline, largest_in_time
from sweep.execution.trackers import Tracker
from sweep.search.cell_run import Planner
from sweep.search.schedule import Schedule
from sweep.search.widening import widened_grid
from sweep.storage.manifest import FILE, Manifest, as_a_whole, hardware, versions
from sweep.storage.trial import Row
from sweep.storage.writer import check_folder, finished_rows


class Runner:
    """A grid on its data, bound for one folder. Making one checks all input and writes nothing."""

    def __init__(
        self, grid_name: str, grid: Grid, sources: dict[str, Source], out: Path | None
    ) -> None:
        self._grid, self.sources = bind(grid, sources)
        self._stored: dict[str, Row] | None = None  # the folder's finished trials, once read
        check_in_grid(self._grid)
        data = as_a_whole({value: each.entry for value, each in self.sources.items()})
        built_in = data["synthetic"] and data["data"] == "synthetic"
        suffix = "synthetic" if built_in else data["data_fingerprint"][:8]
        self.out = out or Path("results", "runs", f"{grid_name}-{suffix}")
        check_out(self.out)
        check_folder(self.out, data["datasets"])
        schema, gpu_use = self._grid.settings_schema, None
        self._grid = self._grid.changed(field_defaults=schema.defaults(self._grid.benchmark))
        if (self.out / FILE).exists():
            stored = Manifest.read(self.out)
            self._grid = continued(self.out, stored, grid_name, self._grid)
            gpu_use = gpu_use_so_far(self.out, stored)
        self.manifest = Manifest(
            grid_name=grid_name,
            grid=self._grid,
            **data,
            notes=[*self._grid.notes, *self._grid.settings_schema.notes(), *self._try_datasets()],
            behaviour=behaviour(schema),
            versions=versions(),
            hardware=hardware(),
            gpu_use=gpu_use,
        )
        self._check_engines(self._grid)

    def introduce(self) -> None:
        """Print the grid, the data, the folder and any notes."""
        manifest = self.manifest
        data = "SYNTHETIC data" if manifest.synthetic else manifest.data
        print(f"Grid {manifest.grid_name} on {data}, in {self.out}", file=sys.stderr)
        for note in manifest.notes:
            print(f"Note: {note}", file=sys.stderr)
        left_open = (self._settled(each) for each in self._grid.corners() if each.engine == "auto")
        for reason in dict.fromkeys(filter(None, (each.needs_torch for each in left_open))):
            print(f"Some trials run on the torch engine: {reason}.", file=sys.stderr)

    def schedule(self, grid: Grid | None = None) -> Schedule:
        """What is left to run of its grid, or of a cut or widened form of that grid."""
        grid = grid or self._grid
        if self._stored is None:
            self._stored = finished_rows(self.out, grid.objective, grid.pruner != "none")
        return Schedule(grid, Planner(self._fingerprint, self._settled), self._stored)

    def run(
        self,
        machines: Machines,
        trackers: Sequence[Tracker] = (),
        command: str = "",
        deadline: Deadline | None = None,
        widen: bool = False,
    ) -> Schedule:
        """Run the missing trials, or with a `deadline` as many as make a whole table in time.

        The schedule is then finished or hopeless. Raises `InputError` if no table was in time.
        """
        with ExitStack() as stack:
            executor = Executor(
                stack, self.out, self.manifest, self.sources, machines, trackers, deadline
            )
            self._stored = None  # another sweep may have added trials before the folder was locked
            schedule, earlier = self.schedule(), Manifest.read(self.out)
            self.manifest.follow(earlier, command)
            if schedule.used:
                self.manifest.credit(earlier, alone=schedule.finished and not widen)
            schedule = self._run_in_time(executor, schedule)
            if widen and schedule.finished and not (schedule.grid.effort or self._grid.narrow):
                schedule = self._run_in_time(executor, self.schedule(self._widened(schedule)))
        if deadline and not (schedule.finished or schedule.hopeless):
            raise InputError(
                f"--time-limit {deadline.limit}: was too short for one setting and one seed in "
                "every cell, so there is no table yet. What has finished is stored, and the same "
                "command goes on from there"
            )
        return schedule

    def _run_in_time(self, executor: Executor, schedule: Schedule) -> Schedule:
        """Returns the schedule that the tables will show, which a deadline may have cut down."""
        run = partial(self._run_whole, executor)
        if not executor.deadline:
            return run(schedule)
        grid = largest_in_time(schedule.grid, executor.deadline, self.schedule, run)
        executor.record(schedule := self.schedule(grid))
        return schedule

    def _run_whole(self, executor: Executor, schedule: Schedule) -> Schedule:
        try:
            executor.run(schedule)
        finally:
            self._stored = (self._stored or {}) | schedule.used
        return schedule

    def _check_engines(self, grid: Grid) -> None:
        """Raise `InputError` if the engine of any cell cannot train it."""
        for settings in grid.corners():
            self._settled(settings)

    def _widened(self, finished: Schedule) -> Grid:
        grid = widened_grid(finished.grid, finished.range_checks())
        self._check_engines(grid)
        wider = [f"{name} {in_words(grid.search[name])}" for name in grid.narrow]
        nothing = "No winner lies at the edge of a range and no search is flat, so none is widened."
        print(f"The search goes on with {listed(wider)}." if wider else nothing, file=sys.stderr)
        return grid

    def _fingerprint(self, settings: Settings) -> str:
        return self.sources[settings.benchmark.dataset].at(settings).entry.fingerprint

    def _settled(self, settings: Settings) -> Settings:
        return placed(settings, self.manifest.gpu_use or "none")

    def _try_datasets(self) -> list[str]:
        """Try each kind of stage dataset once, which refuses unusable stages."""
        corners, notes = self._grid.corners(), []
        for each in {dataset_key(self._fingerprint(s), s, 0): s for s in corners}.values():
            prefix = f"{each.benchmark.dataset}: " * (len(self.sources) > 1)
            try:
                notes += [
                    prefix + note for note in self.sources[each.benchmark.dataset].notes(each)
                ]
            except InputError as error:
                raise InputError(f"{prefix}{error}") from None
        return list(dict.fromkeys(notes))
