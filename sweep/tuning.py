"""Run a schedule as one Ray Tune experiment."""

import time
from contextlib import closing
from typing import Any

import ray
from ray import tune

from sweep.cluster import Cluster
from sweep.manifest import Manifest
from sweep.progress import Progress
from sweep.schedule import Schedule
from sweep.sources import Source
from sweep.store import Store
from sweep.trial import Trial
from sweep.worker import Sequence

_RETRIES = 2  # for a trial whose worker died
_MANIFEST_SECONDS = 5


class _Dispatcher(tune.search.Searcher):
    """Gives Tune the schedule's trials, and stores each result as it comes."""

    def __init__(
        self,
        schedule: Schedule,
        sources: dict[str, Source],
        store: Store,
        manifest: Manifest,
        gpus: float,
    ) -> None:
        super().__init__(metric="seconds", mode="min")  # Tune asks for one, and does not use it
        self._schedule, self._sources, self._gpus = schedule, sources, gpus
        self._store, self._manifest, self._written = store, manifest, time.monotonic()
        self._datasets: dict[str, Any] = {}
        self._running: dict[str, Trial] = {}
        self.progress = Progress(schedule)

    def suggest(self, trial_id: str) -> Any:
        if self._schedule.finished:
            return self.FINISHED
        if (trial := self._schedule.take()) is None:
            return None
        self._running[trial_id] = trial
        gpus = self._gpus if trial.settings.engine == "torch" else 0
        return {"trial": trial, "dataset": self._dataset(trial), "gpus": gpus}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        trial = self._running.pop(trial_id)
        if error:
            result = {"record": trial.failure("its worker died, or could not start"), "seconds": 0}
        record = result["record"]
        self._store.add(record)
        record.tables.clear()  # Tune keeps every result until the end
        served = self._schedule.finish(record.row)
        self.progress.update(served, trial.settings.epochs, result["seconds"])
        if time.monotonic() - self._written > _MANIFEST_SECONDS:
            self._store.write_manifest(self._manifest)
            self._written = time.monotonic()

    def save(self, checkpoint_path: str) -> None:
        """Nothing: a sweep continues from its store."""

    def _dataset(self, trial: Trial) -> Any:
        """The dataset's place in the object store. It is built when a trial first needs it."""
        if trial.dataset_key not in self._datasets:
            settings, benchmark = trial.settings, self._sources[trial.settings.dataset].benchmark
            dataset = benchmark.build(settings, settings.method.centres, trial.seed)
            self._store.add_samples(trial.dataset_key, dataset.members())
            self._datasets[trial.dataset_key] = ray.put(dataset)
        return self._datasets[trial.dataset_key]


def run_trials(
    schedule: Schedule,
    sources: dict[str, Source],
    store: Store,
    manifest: Manifest,
    cluster: Cluster,
    gpus: float,
    workers: int,
) -> None:
    """Run until the schedule is finished. A `torch` trial takes `gpus` GPUs."""
    dispatcher = _Dispatcher(schedule, sources, store, manifest, gpus)
    with closing(dispatcher.progress):
        tune.run(
            Sequence,
            name="sweep",
            search_alg=dispatcher,
            num_samples=-1,
            max_concurrent_trials=workers,
            reuse_actors=True,
            max_failures=_RETRIES,
            raise_on_failed_trial=False,
            storage_path=str(cluster.scratch),
            trial_name_creator=lambda each: each.config["trial"].name,
            trial_dirname_creator=lambda each: each.trial_id,
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            verbose=0,
        )
