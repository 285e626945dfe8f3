"""The things that Ray's public API cannot do. No other module touches its private names.

`pyproject.toml` holds Ray to the release on which they were checked.
"""

from typing import Any

import ray
from ray._private import ray_constants
from ray._private.state import state

_ANY_NUMBER = 10**9


def keep_to_loopback() -> None:
    """Ray reads the variable for this when it is imported, which a user's program may have done."""
    ray_constants.ENABLE_RAY_CLUSTER = False


def autoscaler_limits() -> dict[str, int]:
    """The most of each resource that the cluster may grow to. Empty if it has no autoscaler."""
    return state.get_max_resources_from_cluster_config() or {}


def set_worker_title(title: str) -> None:
    """The dashboard lists a worker under this. The package setproctitle has no effect in one."""
    ray._raylet.setproctitle(f"ray::{title}")


def forget_finished_trials(wrapper: Any) -> None:
    """Tune would keep each with its last result, scan them at its steps, and save them at its end.

    `wrapper` is what Tune hands to a scheduler.
    """
    controller = wrapper._tune_controller
    finished = controller._stopped_trials
    controller._trials[:] = [each for each in controller._trials if each not in finished]
    controller._trials_to_cache -= finished
    finished.clear()


def keep_idle_actors(wrapper: Any, resources: Any) -> None:
    """Tune would end all but one of them whenever no trial is pending, if only for a moment."""
    cache = wrapper._tune_controller._actor_cache
    cache.increase_max(resources, by=_ANY_NUMBER - cache._max_num_objects[resources])
