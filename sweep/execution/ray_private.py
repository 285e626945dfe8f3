"""The three things that Ray's public API cannot do. No other module touches its private names.

`pyproject.toml` holds Ray to the release on which they were checked.
"""

import ray
from ray._private import ray_constants
from ray._private.state import state


def keep_to_loopback() -> None:
    """Ray reads the variable for this when it is imported, which a user's program may have done."""
    ray_constants.ENABLE_RAY_CLUSTER = False


def autoscaler_limits() -> dict[str, int]:
    """The most of each resource that the cluster may grow to. Empty if it has no autoscaler."""
    return state.get_max_resources_from_cluster_config() or {}


def set_worker_title(title: str) -> None:
    """The dashboard lists a worker under this. The package setproctitle has no effect in one."""
    ray._raylet.setproctitle(f"ray::{title}")
