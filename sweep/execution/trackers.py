"""The experiment trackers of `--track`. Each is told to contact nothing but what was named."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from cgl.common.errors import InputError, unknown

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
        """Tune's callback for this tracker, for a sweep in the folder `out`."""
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
        from sweep.execution.ray_private import wandb_callback

        project, group = self.place or "cgl-sweep", out.resolve().name
        callback = wandb_callback(_wandb_variables, project=project, group=group, dir=str(home))
        return Logger(callback, home, needs_trial_folders=True)


def _wandb_variables() -> dict[str, str]:
    """The driver's server, login and other settings, for the processes that log.

    Ray starts those on the driver's node, but with that node's variables and home folder.
    """
    from wandb.sdk.wandb_setup import singleton  # `wandb.setup` would also start a process

    settings = singleton().settings
    in_files = settings.read_system_settings().all()
    # The node's own key must not go to the driver's server, nor the driver's key to the node's.
    variables = {"WANDB_API_KEY": "", "WANDB_BASE_URL": settings.base_url}
    variables |= {"WANDB_MODE": settings.mode, "WANDB_ENTITY": settings.entity or ""}
    variables |= {f"WANDB_{name.upper()}": value for name, value in in_files.items()}
    variables |= {name: value for name, value in os.environ.items() if name.startswith("WANDB_")}
    variables.pop("WANDB_SERVICE", None)  # the driver's own connection, if it has used wandb
    if (logins := Path(os.environ.get("NETRC", "~/.netrc")).expanduser()).exists():
        variables["NETRC"] = str(logins.resolve())
    return variables


def trackers_of(arguments: Sequence[str]) -> list[Tracker]:
    """From `KIND` or `KIND=PLACE`. It also switches their telemetry off."""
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
