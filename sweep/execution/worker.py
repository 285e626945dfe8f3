"""What a Ray worker does with a trial."""

import faulthandler
import os
import pickle
import socket
import tempfile
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import ray
import torch
from ray import tune

from cgl.plugins import loading
from cgl.plugins.bundle import Bundle
from cgl.settings import schema_of
from cgl.settings.identity import behaviour
from sweep.config.machines import Machines
from sweep.execution.dataset_cache import CATALOGUE
from sweep.execution.devices import blame, first_line, why_unusable
from sweep.execution.ray_private import set_worker_title
from sweep.execution.run_trial import stages_of
from sweep.execution.shared_training import Contribution, WorkerStore
from sweep.storage.manifest import hardware
from sweep.storage.trial import Record, Trial

_RUN_HERE = ("strategy", "gnn")  # the driver has run the reader and the benchmark
Metrics = dict[str, float]


class _Order(NamedTuple):
    trial: Trial
    timeout: float | None
    out: dict[str, str]  # as in `Health`


@dataclass
class Reply:
    """What came of an order. A trial that has no record is to run again."""

    device: str
    record: Record | None = None
    fault: str = ""  # why it has none
    #: An error from CUDA can spoil its process for good, so that worker ends. A worker whose
    #: device is taken out waits for ever, since Ray would give a free device to the next trial.
    then: Literal["go on", "end", "wait"] = "go on"
    metrics: Metrics = field(default_factory=dict)  # of the last stage
    shared: Contribution = field(default_factory=Contribution)


def config_for(trial: Trial, gpu: bool, machines: Machines, out: dict[str, str]) -> dict[str, Any]:
    """Tune copies and inspects a config many times, so the order goes as bytes."""
    order = pickle.dumps(_Order(trial, machines.trial_timeout, out))
    return {
        "name": trial.name,
        "order": order,
        "behaviour": pickle.dumps(behaviour(schema_of())),
        "gpus": machines.share * gpu,
    }


class SequenceTrial(tune.Trainable):
    """One stage in each Tune step. Actors are reused, and keep nothing between trials."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> Any:
        # With a CPU in its request, a GPU's trial could wait behind those that need no GPU.
        return tune.PlacementGroupFactory(
            [{"GPU": config["gpus"]} if config["gpus"] else {"CPU": 1}]
        )

    def setup(self, config: dict[str, Any]) -> None:
        if not config[
            "gpus"
        ]:  # or torch's Adam would open a context, and take memory, on the first
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._catalogue = ray.get_actor(CATALOGUE)
        self._cpu = hardware()["cpu"]
        self._host = f"{socket.gethostname()} ({ray.util.get_node_ip_address()})"
        kind = f"GPU {ray.get_gpu_ids()[0]}" if config["gpus"] else "the CPU"
        self._device = f"{kind} of {self._host}"
        self._unusable = why_unusable() if config["gpus"] else ""
        self._then = "go on"
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._stages, self._seconds = self._serve(), 0.0
        return True

    def step(self) -> dict[str, Any]:
        if self._then == "end":
            raise RuntimeError("this worker has met a device error")
        if self._then == "wait":
            threading.Event().wait()
        start = time.perf_counter()
        try:
            metrics, reply = next(self._stages), None
        except StopIteration as end:
            metrics, reply = end.value.metrics, end.value
            self._then = reply.then
        self._seconds += time.perf_counter() - start
        done = reply is not None and reply.then == "go on"
        return {"done": done, "reply": reply, "seconds": self._seconds, "metrics": metrics}

    def _serve(self) -> Generator[Metrics, None, Reply]:
        """Yields after each stage but the last."""
        if pickle.loads(self.config["behaviour"]) != behaviour(schema_of()):
            fault = "its node has another release of cgl-sweep than the driver"
            return Reply(self._device, fault=fault, then="wait")
        order: _Order = pickle.loads(self.config["order"])
        if self._device in order.out:
            return Reply(self._device, fault=order.out[self._device], then="wait")
        if self._unusable:
            return Reply(self._device, fault=self._unusable, then="wait")

        cuda = bool(self.config["gpus"])
        processor = torch.cuda.get_device_name() if cuda else self._cpu
        relatives = order.trial.relatives
        store = WorkerStore(self._catalogue, relatives, processor) if relatives else None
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
        dataset, bundles = ray.get(ray.get(self._catalogue.get.remote(trial.dataset_key)))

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
                reports = stages_of(trial, dataset, device, announce, store)
                while not (report := next(reports)).record:
                    yield report.metrics
                return Reply(self._device, report.record, metrics=report.metrics)
            except Exception as error:  # one broken trial must not stop the sweep
                if (culprit := blame(error, self.config["gpus"])) == "device":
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
