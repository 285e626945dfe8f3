"""Stage datasets in Ray's object store: built in threads, shared by trials, dropped after them.

Tune copies and saves a trial's config, and a reference in one would pin its dataset. So a config
holds only a key, which workers look up with a small actor.
"""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sweep.config.sources import Source, build
from sweep.execution.shared_training import SharedTrainings
from sweep.storage.trial import Trial
from sweep.storage.writer import Store

CATALOGUE = "sweep-catalogue"  # the actor's name, in this job's own namespace
THREADS = min(os.cpu_count() or 1, 8)


def _start_catalogue() -> Any:
    class Catalogue:  # defined here, so that it travels by value and its process imports nothing
        def __init__(self) -> None:
            self._references: dict[str, list[Any]] = {}

        def put(self, key: str, references: list[Any]) -> None:
            self._references[key] = references

        def get(self, key: str) -> list[Any] | None:
            return self._references.get(key)

        def drop(self, key: str) -> None:
            self._references.pop(key, None)

    with suppress(ValueError):  # a command that widens or has a time limit runs several schedules
        ray.kill(ray.get_actor(CATALOGUE))
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options = {"num_cpus": 0, "max_restarts": -1, "max_task_retries": -1}
    return (
        ray.remote(Catalogue).options(name=CATALOGUE, scheduling_strategy=here, **options).remote()
    )


class DatasetCache:
    """The driver owns all objects, so no lost worker or node takes one with it."""

    def __init__(self, sources: dict[str, Source], store: Store, code: object) -> None:
        self._catalogue = _start_catalogue()
        self.trainings = SharedTrainings(self._catalogue)
        self._sources, self._store, self._code = sources, store, ray.put(code)
        self._pool = ThreadPoolExecutor(THREADS)
        self._datasets: dict[str, Future[Any]] = {}

    def order(self, trial: Trial) -> Future[Any]:
        """Begin to build the trial's dataset, unless that has been done."""
        if trial.dataset_key not in self._datasets:
            benchmark = self._sources[trial.settings.benchmark.dataset].at(trial.settings).benchmark
            self._datasets[trial.dataset_key] = self._pool.submit(self._build, benchmark, trial)
        return self._datasets[trial.dataset_key]

    def offer(self, trial: Trial) -> None:
        """List its dataset and the plug-ins' code, for every trial, as the actor may be new."""
        references = [self.order(trial).result(), self._code]
        ray.get(self._catalogue.put.remote(trial.dataset_key, references))

    def release(self, needed: Callable[[str], bool]) -> None:
        """Free the datasets that are not `needed`."""
        for key in [key for key in self._datasets if not needed(key)]:
            del self._datasets[key]
            self._catalogue.drop.remote(key)

    def close(self) -> None:
        """Wait for the builds that have begun, and begin no more."""
        self._pool.shutdown(cancel_futures=True)

    def _build(self, benchmark: Any, trial: Trial) -> Any:
        dataset = build(benchmark, trial.settings, trial.seed)
        self._store.add_samples(trial.dataset_key, dataset.members())
        return ray.put(dataset)
