"""A worker as Tune sees it. The driver imports this module, so it loads without torch."""

import os
import threading
import time
from typing import Any

from ray import tune

from sweep.execution.memory import long_lived
from sweep.execution.orders import Metrics, Reply

_STEP_SECONDS = 1  # a step's way to the driver and back takes as long as a small stage


class SequenceTrial(tune.Trainable):
    """Each step trains whole stages, until a second has passed. Tune reuses the actors."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> Any:
        # With a CPU in its request, a GPU's trial could wait behind those that need no GPU.
        bundle = {"GPU": config["gpus"]} if config["gpus"] else {"CPU": config["cpus"]}
        return tune.PlacementGroupFactory([bundle])

    def setup(self, config: dict[str, Any]) -> None:
        if not config["gpus"]:  # or torch's Adam would open a context on the first, and take memory
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        with long_lived():
            from sweep.execution.worker import Worker

        self._worker, self._then = Worker(config["gpus"], config["cpus"]), "go on"
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._stages, self._seconds = self._worker.serve(new_config), 0.0
        return True

    def step(self) -> dict[str, Any]:
        if self._then == "end":
            raise RuntimeError("this worker has met a device error")
        if self._then == "wait":
            threading.Event().wait()
        start = time.perf_counter()
        stages: list[Metrics] = []
        reply: Reply | None = None
        try:
            while not stages or time.perf_counter() - start < _STEP_SECONDS:
                stages.append(next(self._stages))
        except StopIteration as end:
            reply, self._then = end.value, end.value.then
        self._seconds += time.perf_counter() - start
        done = reply is not None and reply.then == "go on"
        return {"done": done, "reply": reply, "seconds": self._seconds, "stages": stages}
