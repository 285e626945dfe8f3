"""Ray and the open results folder, for as long as one command runs."""

import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from cgl.common.errors import InputError
from cgl.common.writing import check_writable
from cgl.plugins.bundle import Bundle
from sweep.config.machines import GpuUse, Machines, Needs
from sweep.config.sources import Source
from sweep.execution.cluster import address_of, connect
from sweep.execution.progress import status
from sweep.execution.recorder import Recorder
from sweep.execution.time_limit import Deadline
from sweep.execution.trackers import Tracker
from sweep.search.schedule import Schedule
from sweep.storage.manifest import Manifest
from sweep.storage.writer import open_store

if TYPE_CHECKING:
    from sweep.execution.capacity import Capacity


class Executor:
    """Runs schedules. Ray starts when it is first needed, and `stack` ends it and frees the folder.

    Making one decides the manifest's `gpu_use`. It refuses machines that cannot serve before it
    writes anything.
    """

    def __init__(
        self,
        stack: ExitStack,
        out: Path,
        manifest: Manifest,
        sources: dict[str, Source],
        machines: Machines,
        trackers: Sequence[Tracker],
        deadline: Deadline | None,
    ) -> None:
        self._stack, self._manifest, self._sources = stack, manifest, sources
        self._machines, self._trackers, self.deadline = machines, trackers, deadline
        manifest.gpu_use = self._gpu_use()
        self._store = stack.enter_context(open_store(out, manifest))
        check_writable(out / "report" / "index.html", "--out")
        self._code = _plugin_code(manifest)
        for bundle in self._code.values():
            self._store.add_plugin(bundle)

    def record(self, schedule: Schedule) -> Recorder:
        """Make the folder's manifest that of this schedule."""
        self._manifest.grid = schedule.grid
        return Recorder(self._store, self._manifest, schedule, self.deadline)

    def run(self, schedule: Schedule) -> None:
        """Run its missing trials. Raises `OutOfTimeError` at the deadline."""
        recorder = self.record(schedule)
        print(status(schedule), file=sys.stderr)
        if schedule.finished:
            return
        scratch, capacity = self._ray
        for kind in ("CPU", "GPU"):
            self._manifest.hardware[f"cluster_{kind.lower()}s"] = int(capacity.present.get(kind, 0))
        from sweep.execution.tuning import run_trials  # imports Ray, which `connect` has prepared

        sources, machines, trackers = self._sources, self._machines, self._trackers
        try:
            with recorder.running():
                run_trials(
                    schedule, sources, recorder, machines, capacity, scratch, self._code, trackers
                )
        finally:
            if not schedule.finished:
                print(f"{status(schedule)}. The same command continues.", file=sys.stderr)

    def _gpu_use(self) -> GpuUse:
        """What the user asks for, else what the folder began with, else what the machines allow."""
        decided = self._machines.gpu_use or self._manifest.gpu_use
        if address_of(self._machines):
            _, capacity = self._ray
            _, gpus = capacity.possible()
        else:
            gpus = _local_gpus(self._machines) if self._machines.needs_gpus or not decided else 0
        return decided or ("torch" if gpus else "none")

    @cached_property
    def _ray(self) -> tuple[Path, "Capacity"]:
        """Ray's scratch folder and its capacity, once it has a usable node."""
        machines = self._machines
        if address := address_of(machines):
            connection = connect(address)
        else:
            cpus = machines.workers and machines.workers * machines.cpus_per_trial
            connection = connect(None, cpus, _local_gpus(machines, warn=True))
        scratch = self._stack.enter_context(connection)
        from sweep.execution.capacity import Capacity  # imports Ray too

        capacity = Capacity(machines)
        while capacity.slots(Needs(cpu=False, gpu=machines.needs_gpus)) is None:
            if self.deadline and self.deadline.has_passed:
                raise InputError("--time-limit: ended before the cluster had a usable node")
            time.sleep(0.2)
        return scratch, capacity


def _plugin_code(manifest: Manifest) -> dict[str, Bundle]:
    if not manifest.grid.plugins:
        return {}
    from cgl.plugins.loading import bundle_of  # imports torch

    return {each.digest: bundle_of(each) for each in manifest.grid.plugins}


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
