"""A whole sweep: check everything, then run what is not stored yet."""

import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from cgl import strategies
from cgl.errors import InputError
from cgl.identity import BEHAVIOUR, dataset_key
from sweep.cluster import Cluster, connect
from sweep.grid import Grid
from sweep.manifest import Manifest, as_a_whole, hardware, versions
from sweep.schedule import Row, Schedule
from sweep.sources import Source, bind
from sweep.store import check_folder, finished_rows, open_store


@dataclass(frozen=True)
class Machines:
    """Where trials run. None leaves the choice to the sweep."""

    address: str | None = None
    gpus_per_trial: float | None = None
    workers: int | None = None

    def gpus(self, available: int) -> float:
        """The GPUs of one `torch` trial, where `available` exist."""
        if self.gpus_per_trial is None:
            return min(available, 1)
        if self.gpus_per_trial > available:
            raise InputError(
                f"--gpus-per-trial {self.gpus_per_trial:g}: {available} GPUs are usable"
            )
        return self.gpus_per_trial


class Study:
    """A grid on its data, bound for one folder. Making one checks all input and writes nothing."""

    def __init__(
        self, grid_name: str, grid: Grid, sources: dict[str, Source], out: Path | None
    ) -> None:
        self._grid, self._sources = bind(grid, sources)
        data = as_a_whole({value: each.entry for value, each in self._sources.items()})
        suffix = "synthetic" if data["synthetic"] else data["data_fingerprint"][:8]
        self.out = out or Path("results", "runs", f"{grid_name}-{suffix}")
        check_folder(self.out, data["datasets"])
        own = {name: each.version for name, each in strategies.known().items()}
        self.manifest = Manifest(
            grid_name=grid_name,
            grid=self._grid,
            **data,
            notes=self._try_datasets(),
            behaviour=BEHAVIOUR | own,
            versions=versions(),
            hardware=hardware(),
        )

    def schedule(self, gpus: float) -> Schedule:
        """What is left to do, given the trials that the folder holds."""
        fingerprints = {value: each.fingerprint for value, each in self.manifest.datasets.items()}
        return Schedule(self._grid, fingerprints, gpus > 0, finished_rows(self.out))

    def run(self, machines: Machines) -> list[Row]:
        """Run the missing trials. Returns the rows of all trials that the tables rest on."""
        with ExitStack() as stack:
            cluster: Cluster | None = None
            if machines.address:
                cluster = stack.enter_context(connect(machines.address))
            gpus = machines.gpus(cluster.gpus if cluster else local_gpus())
            store = stack.enter_context(open_store(self.out, self.manifest))
            schedule = self.schedule(gpus)
            if schedule.used:
                self.manifest.credit(Manifest.read(self.out), alone=schedule.finished)
            self.manifest.cells = [run.entry for run in schedule.runs]  # these fill in as it runs
            store.write_manifest(self.manifest)
            stack.callback(store.write_manifest, self.manifest)
            print(status(schedule), file=sys.stderr)
            if not schedule.finished:
                cluster = cluster or stack.enter_context(connect(None))
                self.manifest.hardware |= {
                    "cluster_cpus": cluster.cpus,
                    "cluster_gpus": cluster.gpus,
                }
                from sweep.tuning import run_trials  # imports Ray, which `connect` had to prepare

                workers = machines.workers or max(cluster.cpus, 1)
                run_trials(schedule, self._sources, store, self.manifest, cluster, gpus, workers)
        return list(schedule.used.values())

    def _try_datasets(self) -> list[str]:
        """Try each kind of stage dataset once, which refuses unusable stages."""
        corners = (each for cell in self._grid.cells for each in cell.corners())
        notes = []
        for settings in {dataset_key(each.dataset, each, 0): each for each in corners}.values():
            source = self._sources[settings.dataset]
            prefix = f"{settings.dataset}: " * (len(self._sources) > 1)
            try:
                notes += [
                    prefix + n for n in source.benchmark.notes(settings, settings.method.centres)
                ]
            except InputError as error:
                raise InputError(f"{prefix}{error}") from None
        return list(dict.fromkeys(notes))


def status(schedule: Schedule) -> str:
    """One line on the size of the job."""
    stored = len(schedule.used)
    return (
        f"{len(schedule.runs)} cells, {stored + schedule.left} trials: "
        f"{stored} stored, {schedule.left} to run"
    )


def local_gpus() -> int:
    """The GPUs that this machine's torch can use."""
    import torch

    return torch.cuda.device_count()
