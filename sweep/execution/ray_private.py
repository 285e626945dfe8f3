"""The things that Ray's public API cannot do. No other module touches its private names.

`pyproject.toml` holds Ray to the release on which they were checked.
"""

import json
from collections.abc import Callable
from typing import Any

import ray
from ray._private import ray_constants, utils

from sweep.execution.signals import interruptible

_ANY_NUMBER = 10**9


def keep_to_loopback() -> None:
    """Ray reads the variable for this when it is imported, which a user's program may have done."""
    ray_constants.ENABLE_RAY_CLUSTER = False


def init(**options: Any) -> Any:
    """`ray.init`, which left to itself would answer SIGTERM by ending with the status 15."""
    theirs, utils.set_sigterm_handler = utils.set_sigterm_handler, lambda handler: None
    try:
        with interruptible():
            return ray.init(**options)
    finally:
        utils.set_sigterm_handler = theirs


def nodes_are_starting() -> bool:
    """Whether an autoscaler is starting any, as `ray status` shows for either of its versions."""
    from ray.autoscaler.v2.sdk import get_cluster_status
    from ray.autoscaler.v2.utils import is_autoscaler_v2
    from ray.experimental.internal_kv import _internal_kv_get

    if is_autoscaler_v2(fetch_from_server=True):
        status = get_cluster_status(ray.get_runtime_context().gcs_address)
        return bool(status.pending_launches or status.pending_nodes)
    status = json.loads(_internal_kv_get(ray_constants.DEBUG_AUTOSCALING_STATUS) or "{}")
    report = status.get("autoscaler_report", {})
    return bool(report.get("pending_launches") or report.get("pending_nodes"))


def wandb_callback(variables: Callable[[], dict[str, str]], **options: Any) -> Any:
    """Tune's callback, whose logging processes get these variables and whose failures are raised.

    Tune's own passes on the API key alone, and never looks at how a logging process has ended.
    """
    from ray.air.integrations.wandb import WandbLoggerCallback
    from ray.air.util.node import _force_on_current_node

    class Callback(WandbLoggerCallback):
        def setup(self, **info: Any) -> None:
            super().setup(**info)
            self._remote_logger_class = ray.remote(
                num_cpus=0, runtime_env={"env_vars": variables()}, **_force_on_current_node()
            )(self._logger_actor_cls)

        def _cleanup_logging_actor(self, trial: Any) -> None:
            ended, _ = ray.wait([self._trial_logging_futures[trial]], timeout=0)
            try:
                ray.get(ended)
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None
            finally:
                super()._cleanup_logging_actor(trial)

    return Callback(**options)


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
