"""What the user asks of the machines, and how many trials they can then hold."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from cgl.common.errors import InputError

if TYPE_CHECKING:
    from cgl.settings import Settings

#: Which trials run on GPUs: none, those that only torch can train, or all that a GPU can.
GpuUse = Literal["none", "torch", "all"]


def placed(settings: "Settings", gpu_use: GpuUse) -> "Settings":
    """Decide a trial's engine and kind of device. Neither depends on which worker is free."""
    on_cpu = settings.settled(gpu=False)
    on_gpu = gpu_use == "all" or (gpu_use == "torch" and on_cpu.on_torch)
    return settings.settled(gpu=True) if on_gpu else on_cpu


class Slots(NamedTuple):
    """How many trials can run at once on each kind of device."""

    cpu: int
    gpu: int


NO_SLOTS = Slots(0, 0)


class Needs(NamedTuple):
    """The kinds of device that unfinished trials are bound to."""

    cpu: bool
    gpu: bool


@dataclass(frozen=True)
class Machines:
    """Where trials run. None leaves the choice to the sweep."""

    address: str | None = None
    gpus_per_trial: float | None = None
    workers: int | None = None
    gpus_only: bool = False
    wait_for_nodes: float = 0  # seconds
    trial_timeout: float | None = None  # seconds
    cpus_per_trial: int = 1

    def __post_init__(self) -> None:
        if self.workers is not None and not 1 <= self.workers <= 10_000:
            raise InputError("--workers must be from 1 to 10,000")
        if not (isinstance(self.cpus_per_trial, int) and 1 <= self.cpus_per_trial <= 256):
            raise InputError("--cpus-per-trial must be a whole number from 1 to 256")
        if not (self.share == 0 or 1e-4 <= self.share <= 1):
            raise InputError(
                "--gpus-per-trial must be 0, 1 or a share between: a trial uses one device"
            )
        if self.gpus_only and not self.share:
            raise InputError("--gpus-only contradicts --gpus-per-trial 0")
        if not self.wait_for_nodes >= 0:
            raise InputError("--wait-for-nodes must be 0 seconds or more")
        if self.trial_timeout is not None and not 0 < self.trial_timeout <= 1e8:
            raise InputError("--trial-timeout must be above 0 and at most 100,000,000 seconds")

    @property
    def share(self) -> float:
        """The share of one GPU that a trial gets, if it runs on one."""
        return 1 if self.gpus_per_trial is None else self.gpus_per_trial

    @property
    def needs_gpus(self) -> bool:
        """Whether the user has asked for GPUs, so that CPUs alone will not do."""
        return bool(self.gpus_only or self.gpus_per_trial)

    @property
    def gpu_use(self) -> GpuUse | None:
        """Which trials the user wants on GPUs, or None if that is left to the sweep."""
        if not self.share:
            return "none"
        return "all" if self.needs_gpus else None

    def slots(self, cpus: float, gpus: float, blocked: Slots = NO_SLOTS) -> Slots:
        """How many trials can run at once on these CPUs and GPUs.

        A trial on a GPU keeps a core busy too, but one slot always remains for trials on CPUs.
        """
        on_gpus = int(gpus) * math.floor(1 / self.share + 1e-6) if self.share else 0
        each = self.cpus_per_trial
        cpus, on_gpus = max(cpus - blocked.cpu * each, 0), max(on_gpus - blocked.gpu, 0)
        return Slots(int(max(cpus - on_gpus, min(cpus, each)) // each), on_gpus)

    def lack(self, slots: Slots, needs: Needs) -> str:
        """Why these slots cannot serve, or nothing if they can."""
        if not slots.gpu and needs.gpu and self.needs_gpus:
            flag = "--gpus-only" if self.gpus_only else f"--gpus-per-trial {self.share:g}"
            return f"{flag}: 0 GPUs are usable"
        if not slots.gpu and needs.gpu:
            return "trials are waiting for a GPU, and 0 GPUs are usable"
        if not slots.cpu and (needs.cpu or not slots.gpu):
            if self.cpus_per_trial > 1:
                return f"--cpus-per-trial {self.cpus_per_trial}: no node has so many CPUs free"
            return "the cluster has no CPU for trials"
        return ""
