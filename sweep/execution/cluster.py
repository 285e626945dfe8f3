"""Start a Ray that stays on this machine, or join the one that the user named."""

import logging
import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cgl.common.errors import InputError
from sweep.config.machines import Machines
from sweep.execution.signals import deferred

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
_JOIN_SECONDS = 5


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
    with deferred():  # an import that is cut short can end in any error
        import ray

        from sweep.execution.local_ray import local_ray

    if ray.is_initialized():
        raise InputError(
            "this process is connected to Ray already; call ray.shutdown(), "
            "and name a cluster that should serve with `address`"
        )
    with (
        tempfile.TemporaryDirectory(prefix="sweep-") as scratch,
        local_ray(Path(scratch), workers, gpus) if address is None else _joined(address),
    ):
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures are stored
        yield Path(scratch)


@contextmanager
def _joined(address: str) -> Iterator[None]:
    import ray

    try:
        _join(address)
        yield
    finally:
        with deferred():
            ray.shutdown()


def _join(address: str) -> None:
    from sweep.execution.ray_private import init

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
        context = init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except Exception as error:  # Ray has no one class for a head that is slow or refuses
        raise InputError(f"--address {address}: {error}") from None
    if context.dashboard_url:
        print(f"Ray dashboard, on the head: http://{context.dashboard_url}", file=sys.stderr)
