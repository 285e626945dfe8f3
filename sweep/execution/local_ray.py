"""A Ray of the sweep's own, which stays on this machine and leaves no process behind."""

import logging
import os
import secrets
import site
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import joblib
import psutil
import ray

from cgl.common.errors import InputError
from sweep.execution.ray_private import init, keep_to_loopback
from sweep.execution.signals import deferred

_ATTEMPTS = 3  # Ray gives each of its processes a fixed time to start, which a busy machine exceeds
_HOME = "USERPROFILE" if sys.platform == "win32" else "HOME"


@contextmanager
def local_ray(scratch: Path, workers: int | None, gpus: int) -> Iterator[None]:
    """Ray for the length of the block. Raises `InputError` if it fails to start several times."""
    keep_to_loopback()
    token = scratch / "token"
    token.write_text(_token())
    os.environ.pop("RAY_AUTH_TOKEN", None)  # it belongs to some other cluster
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN_PATH=str(token))
    cpus = max(joblib.cpu_count(), workers or 0)  # heeds a container's limit
    with ExitStack() as stack:
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                context = stack.enter_context(_running(scratch, cpus, gpus))
                break
            except Exception as error:  # Ray raises this very class when it times out
                cause = " ".join(str(error).split())
                if attempt == _ATTEMPTS:
                    raise InputError(
                        f"Ray did not start in {_ATTEMPTS} attempts. Is this machine overloaded, "
                        f"or its temporary folder full? Ray said: {cause}"
                    ) from None
                print(f"Ray did not start, and is started again: {cause}", file=sys.stderr)
        if context.dashboard_url:
            print(f"Ray dashboard: http://{context.dashboard_url}", file=sys.stderr)
            print(f"  It asks for a token: paste the content of {token}", file=sys.stderr)
            print("  Running trials: under the tab Cluster", file=sys.stderr)
        else:
            print("Ray's dashboard did not start, so the sweep runs without it.", file=sys.stderr)
        yield


@cache
def _token() -> str:
    """One token for the process, since Ray reads it only once."""
    return secrets.token_hex(32)


@contextmanager
def _running(scratch: Path, cpus: int, gpus: int) -> Iterator[Any]:
    """One attempt. `ray.shutdown` misses the processes whose start failed or was cut short."""
    driver = psutil.Process()
    others, started = set(driver.children()), set()
    try:
        try:
            context = _start(scratch, cpus, gpus)
        finally:
            started = set(driver.children()) - others
        yield context
    finally:
        with deferred():
            ray.shutdown()
            for process in started:
                _kill_with_descendants(process)


def _start(scratch: Path, cpus: int, gpus: int) -> Any:
    """Start Ray with `scratch` as its home, while trials keep the real one.

    Even with usage reports off, Ray's dashboard asks three cloud-metadata addresses where it
    runs, unless it finds this file in its home.
    """
    (scratch / "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
    home = str(Path.home())
    os.environ[_HOME] = str(scratch)
    try:
        return init(
            address="local",
            num_cpus=cpus,
            num_gpus=gpus,
            include_dashboard=None,  # it starts, and unlike with True, Ray goes on if that fails
            dashboard_host="127.0.0.1",
            logging_level=logging.CRITICAL,
            log_to_driver=False,
            runtime_env={"env_vars": {_HOME: home}},
        )
    finally:
        os.environ[_HOME] = home


def _kill_with_descendants(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        process.suspend()  # so that it starts no more
        for child in process.children():
            _kill_with_descendants(child)
        process.kill()
