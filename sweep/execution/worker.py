"""What a Ray worker does with a trial."""

import faulthandler
import pickle
import socket
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
import torch
from ray.exceptions import RayError

from cgl.learners.reuse import keep_results
from cgl.plugins import loading
from cgl.plugins.bundle import Bundle
from cgl.settings import schema_of
from cgl.settings.identity import behaviour
from sweep.execution.dataset_cache import CATALOGUE
from sweep.execution.devices import blame, first_line, why_unusable
from sweep.execution.orders import Metrics, Order, Reply
from sweep.execution.ray_private import set_worker_title
from sweep.execution.run_trial import stages_of
from sweep.execution.shared_training import WorkerStore
from sweep.storage.manifest import hardware
from sweep.storage.trial import Trial

_RUN_HERE = ("strategy", "gnn", "benchmark")  # a benchmark has metrics, and can have a task


class Worker:
    """One process, with one device. Between trials it keeps only what strategies call `reused`."""

    def __init__(self, gpus: float, cpus: int) -> None:
        self._gpus, self._cpus, self._catalogue = gpus, cpus, ray.get_actor(CATALOGUE)
        self._cpu = hardware()["cpu"]
        self._host = f"{socket.gethostname()} ({ray.util.get_node_ip_address()})"
        kind = f"GPU {ray.get_gpu_ids()[0]}" if gpus else "the CPU"
        self._device = f"{kind} of {self._host}"
        self._unusable = why_unusable() if gpus else ""
        keep_results()

    def serve(self, config: dict[str, Any]) -> Generator[Metrics, None, Reply]:
        """Run the trial of this config. Yields the metrics of each stage but the last."""
        if pickle.loads(config["behaviour"]) != behaviour(schema_of()):
            fault = "its node has another release of cgl-sweep than the driver"
            return Reply(self._device, fault=fault, then="wait")
        order: Order = pickle.loads(config["order"])
        if self._device in order.out:
            return Reply(self._device, fault=order.out[self._device], then="wait")
        if self._unusable:
            return Reply(self._device, fault=self._unusable, then="wait")

        cuda = bool(self._gpus)
        processor = torch.cuda.get_device_name() if cuda else self._cpu
        family = order.trial.family
        store = WorkerStore(self._catalogue, family, processor) if family else None
        with _time_limit(order.timeout):
            reply = yield from self._attempt(order.trial, "cuda" if cuda else "cpu", store)
        if store:
            reply.shared = store.contribution
        if reply.record:
            reply.record.row["host"] = self._host
            reply.record.row["processor"] = processor
        return reply

    def _attempt(
        self, trial: Trial, device: str, store: WorkerStore | None
    ) -> Generator[Metrics, None, Reply]:
        # A failure to fetch is no fault of the trial's. It ends the actor, for a retry.
        stored, code = ray.get(self._catalogue.get.remote(trial.dataset_key))
        bundles = ray.get(code)

        def announce(stage: int) -> None:
            set_worker_title(f"{trial.name} stage {stage}/{len(dataset)}")

        plugged = [each for each in trial.settings.plugins.values() if each.kind in _RUN_HERE]
        own: list[Bundle] = []
        with tempfile.TemporaryDirectory(prefix="sweep-code-") as folder:
            try:
                own += [
                    bundles[digest].unpacked(Path(folder)) for digest in {p.digest for p in plugged}
                ]
                for bundle in own:
                    loading.load(bundle)
                dataset = ray.get(stored)  # it can be of a class of that code
                reports = stages_of(trial, dataset, device, announce, store, self._cpus)
                while not (report := next(reports)).record:
                    yield report.metrics
                return Reply(self._device, report.record, metrics=report.metrics)
            except RayError:
                raise
            except Exception as error:  # one broken trial must not stop the sweep
                if (culprit := blame(error, self._gpus)) == "device":
                    return Reply(self._device, fault=first_line(error), then="end")
                causes = [f"{type(error).__name__}: {error}", *(b.explain(error) for b in own)]
                record = trial.failure(max(causes, key=len))
                return Reply(self._device, record, then="end" if culprit else "go on")
            finally:
                for bundle in own:
                    bundle.forget()


@contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    """End the process if the block takes longer, even within compiled code that holds the GIL."""
    if seconds:
        faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()
