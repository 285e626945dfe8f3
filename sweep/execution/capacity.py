"""How many trials a running Ray can hold, as its nodes come and go."""

import time

import ray

from cgl.errors import InputError
from sweep.config.machines import NO_SLOTS, Machines, Needs, Slots
from sweep.execution.health import Health
from sweep.execution.progress import say
from sweep.execution.ray_private import autoscaler_limits

_LOOK_SECONDS = 1
_RETURN_SECONDS = 300  # for the last usable node of a running sweep to be replaced
_MOST = 1000  # an autoscaler may have no limit
_ON_CPUS = (
    "With --gpus-per-trial 0 the sweep runs on CPUs. It then repeats the trials that a GPU has "
    "run, so that no cell mixes the two"
)


class Capacity:
    """Counts the nodes that an autoscaler could add, since only waiting trials make it add them."""

    def __init__(self, machines: Machines) -> None:
        self._machines, self._patience = machines, machines.wait_for_nodes
        self._possible, self._looked = [0.0, 0.0], -float("inf")
        self._lacking_since: float | None = None
        self._awaits_autoscaler = False
        self.present: dict[str, float] = {}
        self.health = Health()

    def possible(self) -> list[float]:
        """How many CPUs and GPUs the cluster has, or may grow to."""
        if (now := time.monotonic()) - self._looked > _LOOK_SECONDS:
            self._looked, self.present = now, ray.cluster_resources()
            most, usable = autoscaler_limits(), dict(self.present)
            if (each := self._machines.cpus_per_trial) > 1:  # a trial's cores are on one node
                nodes = (node["Resources"] for node in ray.nodes() if node["Alive"])
                usable["CPU"] = sum(node.get("CPU", 0) // each * each for node in nodes)
            self._possible = [
                max(usable.get(k, 0), min(most.get(k, 0), _MOST)) for k in ("CPU", "GPU")
            ]
        return self._possible

    def slots(self, needs: Needs, blocked: Slots = NO_SLOTS) -> Slots | None:
        """None while nodes are awaited. Raises `InputError` once that is in vain.

        `blocked` counts the slots that are held by the workers of devices that were taken out.
        """
        machines, now = self._machines, time.monotonic()
        cpus, gpus = self.possible()
        if not needs.gpu:  # so no core is set aside for them
            gpus = 0
        slots = machines.slots(cpus, gpus, blocked)
        if not (lack := machines.lack(slots, needs)):
            self._lacking_since = None
            self._patience = max(self._patience, _RETURN_SECONDS)
            self._note_autoscaler(needs, blocked)
            return slots

        broken = not machines.lack(machines.slots(cpus, gpus), needs)
        patience = machines.wait_for_nodes if broken else self._patience
        if self._lacking_since is None:
            self._lacking_since = now
            if patience:
                say(f"Waiting up to {patience:g} s for nodes ({lack})")
        if now - self._lacking_since < patience:
            return None
        on_cpus = f"\n{_ON_CPUS}" if needs.gpu and not slots.gpu and not machines.needs_gpus else ""
        if broken:
            raise InputError(f"{lack}, since these were taken out:{self.health.summary()}{on_cpus}")
        raise InputError(
            f"{lack}, and Ray's autoscaler can add none. If nodes are still to join, "
            f"allow for that with --wait-for-nodes SECONDS{on_cpus}"
        )

    def _note_autoscaler(self, needs: Needs, blocked: Slots) -> None:
        cpus, gpus = (self.present.get(kind, 0) for kind in ("CPU", "GPU"))
        present = self._machines.slots(cpus, gpus, blocked)
        lack = self._machines.lack(present, needs)
        if lack and not self._awaits_autoscaler:
            say(f"Waiting for Ray's autoscaler to add a node ({lack})")
        self._awaits_autoscaler = bool(lack)
