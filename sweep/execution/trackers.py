"""The experiment trackers of `--track`. Each is told to contact nothing but what was named."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from cgl.errors import InputError, unknown

_PACKAGES = {"tensorboard": "tensorboardX", "mlflow": "mlflow", "wandb": "wandb"}
_NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "WANDB_ERROR_REPORTING": "false",
}


class Logger(NamedTuple):
    """One of Tune's logger callbacks, and the folder for its files."""

    callback: Any
    home: Path
    needs_trial_folders: bool = False


@dataclass(frozen=True)
class Tracker:
    """`place` is TensorBoard's folder, MLflow's tracking URI or the project at Weights & Biases."""

    kind: str
    place: str

    def logger(self, out: Path) -> Logger:
        """For a sweep in the folder `out`."""
        home = (out / self.kind).resolve()
        if self.kind == "tensorboard":
            from ray.tune.logger import TBXLoggerCallback

            return Logger(TBXLoggerCallback(), Path(self.place).resolve() if self.place else home)
        home.mkdir(exist_ok=True)
        if self.kind == "mlflow":
            from ray.air.integrations.mlflow import MLflowLoggerCallback

            uri = self.place or f"sqlite:///{quote((home / 'mlflow.db').as_posix())}"
            name = out.resolve().name
            return Logger(MLflowLoggerCallback(uri, registry_uri=uri, experiment_name=name), home)
        from ray.air.integrations.wandb import WandbLoggerCallback

        project, group = self.place or "cgl-sweep", out.resolve().name
        callback = WandbLoggerCallback(project, group, dir=str(home))
        return Logger(callback, home, needs_trial_folders=True)


def trackers_of(arguments: Sequence[str]) -> list[Tracker]:
    """From `KIND` or `KIND=PLACE`. Call it before Ray starts, whose workers need the variables."""
    trackers = []
    for argument in dict.fromkeys(arguments):
        kind, _, place = (part.strip() for part in argument.partition("="))
        if kind not in _PACKAGES:
            raise InputError(f"--track: {unknown('tracker', kind, _PACKAGES)}")
        if not find_spec(_PACKAGES[kind]):
            raise InputError(f"--track {kind} needs an extra: pip install 'cgl-sweep[{kind}]'")
        if kind == "tensorboard" and Path(place).is_file():
            raise InputError(f"--track {argument}: is a file; name a folder")
        os.environ.update(_NO_TELEMETRY)
        trackers.append(Tracker(kind, place))
    return trackers
