"""Start a Ray that stays on this machine, or join the one that the user named."""

import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cgl.errors import InputError

_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "RAY_AIR_NEW_OUTPUT": "0",  # the new one prints a banner even when told to be silent
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",  # the store is the truth; Tune's own state is unused
    "TUNE_WARN_THRESHOLD_S": "1000000",
}


@dataclass(frozen=True)
class Cluster:
    """A running Ray."""

    scratch: Path  # a private folder that lasts as long as the connection
    cpus: int
    gpus: int


@contextmanager
def connect(address: str | None) -> Iterator[Cluster]:
    """Ray for the length of the block. Call this before anything imports `ray`."""
    os.environ.update(_QUIET)
    if address is None:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on Linux too: loopback only
    with tempfile.TemporaryDirectory(prefix="sweep-") as scratch:
        import ray

        try:
            if address is None:
                _start_local(Path(scratch))
            else:
                _join(address)
            resources = ray.cluster_resources()
            yield Cluster(Path(scratch), int(resources.get("CPU", 0)), int(resources.get("GPU", 0)))
        finally:
            ray.shutdown()


def _start_local(scratch: Path) -> None:
    """Start Ray with `scratch` as its home, while trials keep the real one.

    Even with usage reports off, Ray's dashboard asks three cloud-metadata addresses where it
    runs, unless it finds this file in its home. Its token must not land in the real home either.
    """
    import ray

    (scratch / "ray_bootstrap_config.yaml").write_text("{}\n")
    token = scratch / "token"
    token.write_text(secrets.token_hex(32))
    os.environ.pop("RAY_AUTH_TOKEN", None)  # it belongs to some other cluster
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN_PATH=str(token))
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
    home = str(Path.home())
    os.environ["HOME"] = str(scratch)
    try:
        context = ray.init(
            address="local",
            include_dashboard=True,
            dashboard_host="127.0.0.1",
            logging_level=logging.ERROR,
            log_to_driver=False,
            runtime_env={"env_vars": {"HOME": home}},
        )
    finally:
        os.environ["HOME"] = home
    print(f"Ray dashboard: http://{context.dashboard_url}", file=sys.stderr)
    print(f"  It asks for a token: paste the content of {token}", file=sys.stderr)


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"--address {address}: {error}") from None
