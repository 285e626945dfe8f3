"""Start a Ray that stays on this machine, or join the one that the user named."""

import logging
import os
import secrets
import site
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from cgl.errors import InputError
from sweep.config.machines import Machines
from sweep.execution.signals import deferred, handled

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new one prints a banner even when told to be silent
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # the store is the truth; Tune's own state is unused
    "TUNE_MAX_PENDING_TRIALS_PG": "1000000",  # the sweep counts the free slots itself
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S": "1000000",  # and explains what is lacking
    "TUNE_WARN_INSUFFICENT_RESOURCE_THRESHOLD_S_AUTOSCALER": "1000000",
    "TUNE_WARN_THRESHOLD_S": "1000000",
}
#: A local Ray is spared the work whose results nothing reads.
_LEAN = {
    "RAY_enable_metrics_collection": "0",  # for Prometheus
    "RAY_enable_worker_prestart": "0",  # those workers would lack the job's variables
    "RAY_prestart_worker_first_driver": "0",
    "RAY_task_events_report_interval_ms": "0",  # a record of every call, which grows with the sweep
}
_IN_A_JOB = "RAY_JOB_CONFIG_JSON_ENV_VAR"  # set by `ray job submit`
_TRACKER_VARIABLES = ("WANDB_MODE", "WANDB_ERROR_REPORTING")
_JOIN_SECONDS = 5
_HOME = "USERPROFILE" if sys.platform == "win32" else "HOME"


def address_of(machines: Machines) -> str | None:
    """The cluster to join, if any: the one that is named, or the one that runs this job."""
    return machines.address or ("auto" if _IN_A_JOB in os.environ else None)


def check_out(out: Path) -> None:
    """Refuse a results folder that Ray would delete."""
    if _IN_A_JOB in os.environ and "runtime_resources" in out.resolve().parts:
        raise InputError(
            f"{out} lies in the job's working folder, which Ray deletes; give --out a full path"
        )


@contextmanager
def connect(address: str | None, workers: int | None = None, gpus: int = 0) -> Iterator[Path]:
    """Ray for the length of the block. Yields a private folder that lasts as long.

    `workers` and `gpus` are for a local Ray, which is started if there is no `address`.
    """
    os.environ.update(_QUIET)
    if address is None:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on Linux too: loopback only
        for name, value in _LEAN.items():
            os.environ.setdefault(name, value)
    with tempfile.TemporaryDirectory(prefix="sweep-") as scratch:
        import ray

        if ray.is_initialized():
            raise InputError(
                "this process is connected to Ray already; call ray.shutdown(), "
                "and name a cluster that should serve with `address`"
            )
        try:
            with handled():  # Ray would put its own handler in place of ours
                if address is None:
                    _start_local(Path(scratch), workers, gpus)
                else:
                    _join(address)
            logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures are stored
            yield Path(scratch)
        finally:
            with deferred():
                ray.shutdown()


@cache
def _token() -> str:
    """One for the process, since Ray reads it only once."""
    return secrets.token_hex(32)


def _start_local(scratch: Path, workers: int | None, gpus: int) -> None:
    """Start Ray with `scratch` as its home, while trials keep the real one.

    Even with usage reports off, Ray's dashboard asks three cloud-metadata addresses where it
    runs, unless it finds this file in its home. Its token must not land in the real home either.
    """
    import joblib
    import ray

    from sweep.execution.ray_private import keep_to_loopback

    keep_to_loopback()
    (scratch / "ray_bootstrap_config.yaml").write_text("{}\n")
    token = scratch / "token"
    token.write_text(_token())
    os.environ.pop("RAY_AUTH_TOKEN", None)  # it belongs to some other cluster
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN_PATH=str(token))
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
    home = str(Path.home())
    os.environ[_HOME] = str(scratch)
    try:
        context = ray.init(
            address="local",
            num_cpus=max(joblib.cpu_count(), workers or 0),  # heeds a container's limit
            num_gpus=gpus,
            include_dashboard=True,
            dashboard_host="127.0.0.1",
            logging_level=logging.ERROR,
            log_to_driver=False,
            runtime_env={"env_vars": {_HOME: home}},
        )
    finally:
        os.environ[_HOME] = home
    print(f"Ray dashboard: http://{context.dashboard_url}", file=sys.stderr)
    print(f"  It asks for a token: paste the content of {token}", file=sys.stderr)
    print("  Running trials: under the tab Cluster", file=sys.stderr)


def _join(address: str) -> None:
    import ray

    if "://" in address:
        raise InputError(
            f"--address {address}: give the head's HOST:PORT from a node of the cluster, "
            "or use `ray job submit` from elsewhere"
        )
    try:
        if address != "auto":  # Ray itself would go on trying for many minutes
            host, _, port = address.rpartition(":")
            if not (host and port.isdecimal()):
                raise ValueError("expected HOST:PORT, or auto")
            socket.create_connection((host.strip("[]"), int(port)), _JOIN_SECONDS).close()
        # Weights & Biases logs from a worker, which must know what it may contact.
        variables = {n: value for n, value in os.environ.items() if n in _TRACKER_VARIABLES}
        context = ray.init(
            address=address,
            logging_level=logging.ERROR,
            log_to_driver=False,
            runtime_env={"env_vars": variables} if variables else None,
        )
    except (OSError, ValueError, OverflowError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"--address {address}: {error}") from None
    if context.dashboard_url:
        print(f"Ray dashboard, on the head: http://{context.dashboard_url}", file=sys.stderr)
