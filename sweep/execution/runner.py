"""A whole sweep: check everything, then run what is not stored yet."""

import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from cgl.common.errors import InputError
from cgl.common.phrases import listed
from cgl.common.writing import check_writable
from cgl.plugins.bundle import Bundle
from cgl.settings import Settings
from cgl.settings.identity import behaviour, dataset_key
from sweep.config.grid import Grid
from sweep.config.machines import GpuUse, Machines, Needs, placed
from sweep.config.sources import Source, bind
from sweep.config.space import in_words
from sweep.config.table_checks import check_in_grid
from sweep.execution.cluster import address_of, check_out, connect
from sweep.execution.continuing import continued, gpu_use_so_far
from sweep.execution.ledger import Ledger
from sweep.execution.time_limit import Deadline, largest_in_time
from sweep.execution.trackers import Tracker
from sweep.search.cell_run import Planner
from sweep.search.schedule import Schedule
from sweep.search.widening import widened_grid
from sweep.storage.manifest import FILE, Manifest, as_a_whole, hardware, versions
from sweep.storage.trial import Row
from sweep.storage.writer import Store, check_folder, finished_rows, open_store

if TYPE_CHECKING:
    from sweep.execution.capacity import Capacity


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
        self._grid = self._grid.with_defaults(schema.defaults(self._grid.benchmark))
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
        for cell in self._grid.cells:
            for settings in cell.corners():
                self._settled(settings)  # refuses an engine that cannot train on these data

    def introduce(self) -> None:
        """Say what it is about."""
        manifest = self.manifest
        data = "SYNTHETIC data" if manifest.synthetic else manifest.data
        print(f"Grid {manifest.grid_name} on {data}, in {self.out}", file=sys.stderr)
        for note in manifest.notes:
            print(f"Note: {note}", file=sys.stderr)
        corners = [each for cell in self._grid.cells for each in cell.corners()]
        left_open = (self._settled(each) for each in corners if each.engine == "auto")
        for reason in dict.fromkeys(filter(None, (each.needs_torch for each in left_open))):
            print(f"Some trials run on the torch engine: {reason}.", file=sys.stderr)

    def schedule(self, grid: Grid | None = None) -> Schedule:
        """What is left to do of its grid, or of this form of it, given the stored trials."""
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

        The schedule is then finished, unless it is hopeless or there was no time for any table.
        """
        address = address_of(machines)
        with ExitStack() as stack:

            @cache
            def cluster() -> tuple[Path, "Capacity"]:
                """Ray's scratch folder and its capacity. Ray starts when it is first needed."""
                if address:
                    return stack.enter_context(connect(address)), _await_capacity(
                        machines, deadline
                    )
                cpus = machines.workers and machines.workers * machines.cpus_per_trial
                local = connect(None, cpus, _local_gpus(machines, warn=True))
                return stack.enter_context(local), _await_capacity(machines, deadline)

            gpu_use: GpuUse | None = machines.gpu_use or self.manifest.gpu_use
            if address:  # what cannot be met is refused before anything is written
                _, capacity = cluster()
                gpu_use = gpu_use or ("torch" if capacity.possible()[1] else "none")
            elif gpu_use is None:
                gpu_use = "torch" if _local_gpus(machines) else "none"
            elif machines.needs_gpus:
                _local_gpus(machines)
            self.manifest.gpu_use, self._stored = gpu_use, None
            store = stack.enter_context(open_store(self.out, self.manifest))
            check_writable(self.out / "report" / "index.html", "--out")
            code = self._plugin_code()
            for bundle in code.values():
                store.add_plugin(bundle)
            schedule, earlier = self.schedule(), Manifest.read(self.out)
            self.manifest.follow(earlier, command)
            if schedule.used:
                self.manifest.credit(earlier, alone=schedule.finished and not widen)

            def complete(schedule: Schedule) -> Schedule:
                ledger = self._ledger(store, schedule, deadline)
                print(status(schedule), file=sys.stderr)
                if schedule.finished:
                    return schedule
                scratch, capacity = cluster()
                self.manifest.hardware |= {
                    f"cluster_{kind.lower()}s": int(capacity.present.get(kind, 0))
                    for kind in ("CPU", "GPU")
                }
                # This imports Ray, which `connect` had to prepare.
                from sweep.execution.tuning import run_trials

                try:
                    with ledger.running():
                        sources = self.sources
                        run_trials(
                            schedule, sources, ledger, machines, capacity, scratch, code, trackers
                        )
                finally:
                    self._stored = (self._stored or {}) | schedule.used
                    if not schedule.finished:
                        print(f"{status(schedule)}. The same command continues.", file=sys.stderr)
                return schedule

            def in_time(schedule: Schedule) -> Schedule:
                if not deadline:
                    return complete(schedule)
                grid = largest_in_time(schedule.grid, deadline, self.schedule, complete)
                self._ledger(store, schedule := self.schedule(grid))
                return schedule

            schedule = in_time(schedule)
            if widen and schedule.finished and not (schedule.grid.effort or self._grid.narrow):
                schedule = in_time(self.schedule(self._widened(schedule)))
        return schedule

    def _ledger(self, store: Store, schedule: Schedule, deadline: Deadline | None = None) -> Ledger:
        """The folder's manifest is then that of this schedule."""
        self.manifest.grid = schedule.grid
        return Ledger(store, self.manifest, schedule, deadline)

    def _widened(self, finished: Schedule) -> Grid:
        grid = widened_grid(finished.grid, finished.doubts())
        for cell in grid.cells:
            for settings in cell.corners():
                self._settled(settings)
        wider = [f"{name} {in_words(grid.search[name])}" for name in grid.narrow]
        nothing = "No winner lies at the edge of a range and no search is flat, so none is widened."
        print(f"The search goes on with {listed(wider)}." if wider else nothing, file=sys.stderr)
        return grid

    def _plugin_code(self) -> dict[str, Bundle]:
        if not self._grid.plugins:
            return {}
        from cgl.plugins.loading import bundle_of  # imports torch

        return {each.digest: bundle_of(each) for each in self._grid.plugins}

    def _fingerprint(self, settings: Settings) -> str:
        return self.sources[settings.benchmark.dataset].at(settings).entry.fingerprint

    def _settled(self, settings: Settings) -> Settings:
        return placed(settings, self.manifest.gpu_use or "none")

    def _try_datasets(self) -> list[str]:
        """Try each kind of stage dataset once, which refuses unusable stages."""
        corners = (each for cell in self._grid.cells for each in cell.corners())
        notes = []
        for each in {dataset_key(self._fingerprint(s), s, 0): s for s in corners}.values():
            prefix = f"{each.benchmark.dataset}: " * (len(self.sources) > 1)
            try:
                notes += [
                    prefix + note for note in self.sources[each.benchmark.dataset].notes(each)
                ]
            except InputError as error:
                raise InputError(f"{prefix}{error}") from None
        return list(dict.fromkeys(notes))


def status(schedule: Schedule) -> str:
    """One line on the size of the job."""
    stored, racing = len(schedule.used), any(run.may_race for run in schedule.unfinished)
    return (
        f"{len(schedule.runs)} cells, {'up to ' * racing}{stored + schedule.left} trials: "
        f"{stored} stored, {schedule.left} to run"
    )


def _await_capacity(machines: Machines, deadline: Deadline | None) -> "Capacity":
    from sweep.execution.capacity import Capacity

    capacity = Capacity(machines)
    while capacity.slots(Needs(cpu=False, gpu=machines.needs_gpus)) is None:
        if deadline and deadline.has_passed:
            raise InputError("--time-limit: ended before the cluster had a usable node")
        time.sleep(0.2)
    return capacity


def _may_have_gpus() -> bool:
    """On Linux, any GPU that torch can use has a device file. Asking torch takes seconds."""
    if sys.platform != "linux" or shutil.which("nvidia-smi"):
        return True
    return any(any(Path("/dev").glob(name)) for name in ("nvidia*", "nvmap", "kfd", "dxg"))


def _local_gpus(machines: Machines, warn: bool = False) -> int:
    """How many a local Ray gets. Raises `InputError` if the user asks for one in vain."""
    if not (machines.needs_gpus or (machines.share and _may_have_gpus())):
        return 0
    from sweep.execution.devices import local_gpus  # imports torch

    count, faults = local_gpus()
    if lack := machines.lack(machines.slots(1, count), Needs(False, machines.needs_gpus)):
        raise InputError(". ".join([lack, *faults]))
    for fault in faults if warn else ():
        print(f"Warning: this machine has a GPU that torch cannot use. {fault}", file=sys.stderr)
    return count
