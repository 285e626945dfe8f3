"""How many trials a running Ray can hold, as its nodes come and go."""

import sys
import time

import ray
from ray._private.state import state

from cgl.errors import InputError
from sweep.machines import Machines, Slots

_LOOK_SECONDS = 1
_RETURN_SECONDS = 300  # for the last usable node of a running sweep to be replaced
_MOST = 1000  # an autoscaler may have no limit


class Capacity:
    """Counts the nodes that an autoscaler could add, since only waiting trials make it add them."""

    def __init__(self, machines: Machines) -> None:
        self._machines, self._patience = machines, machines.wait_for_nodes
        self._slots, self._looked = Slots(0, 0), -float("inf")
        self._lacking_since: float | None = None
        self.present: dict[str, float] = {}

    def slots(self, needs_cpu: bool) -> Slots | None:
        """None while nodes are awaited. Raises `InputError` once that is in vain."""
        now = time.monotonic()
        if now - self._looked > _LOOK_SECONDS:
            self._looked, self.present = now, ray.cluster_resources()
            most = state.get_max_resources_from_cluster_config() or {}
            counts = (
                max(self.present.get(k, 0), min(most.get(k, 0), _MOST)) for k in ("CPU", "GPU")
            )
            self._slots = self._machines.slots(*counts)
        if not (lack := self._machines.lack(self._slots, needs_cpu)):
            self._lacking_since = None
            self._patience = max(self._patience, _RETURN_SECONDS)
            return self._slots
        if self._lacking_since is None:
            self._lacking_since = now
            if self._patience:
                print(f"Waiting up to {self._patience:g} s for nodes ({lack})", file=sys.stderr)
        if now - self._lacking_since >= self._patience:
            raise InputError(
                f"{lack}, and Ray's autoscaler can add none. If nodes are still to join, "
                "allow for that with --wait-for-nodes SECONDS"
            )
        return None
