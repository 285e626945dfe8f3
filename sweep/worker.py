"""What a Ray worker does with a trial."""

import pickle
import socket
import tempfile
import time
from pathlib import Path
from typing import Any

import ray
import torch
from ray import tune

from cgl.identity import behaviour
from cgl.plugins import registry
from cgl.plugins.bundle import Bundle
from cgl.settings import Settings
from sweep.manifest import hardware
from sweep.perform import perform
from sweep.shelf import CATALOGUE
from sweep.trial import Record, Trial


def config_for(trial: Trial, gpus: float) -> dict[str, Any]:
    """Tune copies and inspects a config many times, so the trial goes as bytes."""
    order = pickle.dumps((trial, behaviour(Settings)))
    return {"name": trial.name, "order": order, "gpus": gpus}


class Sequence(tune.Trainable):
    """A whole sequence in one Tune step. Actors are reused, and keep nothing between trials."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> Any:
        # With a CPU in its request, a GPU's trial could wait behind those that need no GPU.
        return tune.PlacementGroupFactory(
            [{"GPU": config["gpus"]} if config["gpus"] else {"CPU": 1}]
        )

    def setup(self, config: dict[str, Any]) -> None:
        self._catalogue = ray.get_actor(CATALOGUE)
        self._cpu = hardware()["cpu"]

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, Any]:
        start = time.perf_counter()
        trial, versions = pickle.loads(self.config["order"])
        # A failure to fetch is no fault of the trial's. It ends the actor, for a retry.
        dataset, bundles = ray.get(ray.get(self._catalogue.get.remote(trial.dataset_key)))
        cuda = bool(self.config["gpus"]) and torch.cuda.is_available()
        if versions == behaviour(Settings):
            record = _attempt(trial, dataset, bundles, "cuda" if cuda else "cpu")
        else:
            record = trial.failure("its node has another release of cgl-sweep than the driver")
        record.row["host"] = f"{socket.gethostname()} ({ray.util.get_node_ip_address()})"
        record.row["processor"] = torch.cuda.get_device_name() if cuda else self._cpu
        return {"done": True, "record": record, "seconds": time.perf_counter() - start}


def _attempt(trial: Trial, dataset: Any, bundles: dict[str, Bundle], device: str) -> Record:
    def announce(stage: int) -> None:  # the dashboard lists a worker under its process's title
        ray._raylet.setproctitle(f"ray::{trial.name} stage {stage}/{len(dataset)}")

    plugged = [each for each in trial.settings.plugged().values() if each.kind != "reader"]
    own: list[Bundle] = []
    with tempfile.TemporaryDirectory(prefix="sweep-code-") as folder:
        try:
            own += [
                bundles[digest].unpacked(Path(folder)) for digest in {p.digest for p in plugged}
            ]
            for bundle in own:
                registry.load(bundle)
            return perform(trial, dataset, device, announce)
        except Exception as error:  # one broken trial must not stop the sweep
            causes = [f"{type(error).__name__}: {error}", *(each.explain(error) for each in own)]
            return trial.failure(max(causes, key=len))
        finally:
            for bundle in own:
                bundle.forget()
