"""How many trials a running Ray can hold, as its nodes come and go."""

import time
from collections.abc import Callable

import ray

from cgl.common.errors import InputError
from sweep.config.machines import NO_SLOTS, Machines, Needs, Slots
from sweep.execution.autoscaling import NodeRequests
from sweep.execution.cluster import address_of
from sweep.execution.health import Health
from sweep.execution.progress import say
from sweep.execution.ray_private import nodes_are_starting

_LOOK_SECONDS = 1
_RETURN_SECONDS = 300  # for the last usable node of a running sweep to be replaced
_ANSWER_SECONDS = 30  # for an autoscaler to begin a node. It looks every five seconds
_ON_CPUS = (
    "With --gpus-per-trial 0 the sweep runs on CPUs. It then repeats the trials that a GPU has "
    "run, so that no cell mixes the two"
)


class Capacity:
    """Counts the slots of the present nodes, and asks a cluster that was joined for more."""

    def __init__(self, machines: Machines) -> None:
        self._machines, self._patience = machines, machines.wait_for_nodes
        self._requests = NodeRequests(machines) if address_of(machines) else None
        self._possible, self._nodes = [0.0, 0.0], set[str]()
        self._looked = self._asked = -float("inf")
        self._lacking_since: float | None = None
        self._awaits_autoscaler = False
        self.present: dict[str, float] = {}
        self.health = Health()

    def possible(self) -> list[float]:
        """How many of the cluster's CPUs and GPUs trials can use."""
        if (now := time.monotonic()) - self._looked > _LOOK_SECONDS:
            nodes = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
            cpus, gpus = ([node.get(kind, 0) for node in nodes.values()] for kind in ("CPU", "GPU"))
            each = self._machines.cpus_per_trial  # a trial's cores are on one node
            self._possible = [sum(count // each * each for count in cpus), sum(gpus)]
            self.present = {"CPU": sum(cpus), "GPU": sum(gpus)}
            self._looked, self._nodes = now, set(nodes)
        return self._possible

    def ask_for(self, wanted: Callable[[], Slots]) -> None:
        """Have an autoscaler add nodes for so many more trials. It counts them once a second."""
        if self._requests and self._asked < self._looked:
            self._asked = self._looked
            self._requests.update(wanted(), self._nodes)

    def slots(self, needs: Needs, blocked: Slots = NO_SLOTS) -> Slots | None:
        """None while nodes are awaited. Raises `InputError` once that is in vain.

        While an autoscaler is starting a node, the slots are returned even if they are too few.
        `blocked` counts the slots that are held by the workers of devices that were taken out.
        """
        machines, now = self._machines, time.monotonic()
        cpus, gpus = self.possible()
        if not needs.gpu:  # so no core is set aside for them
            gpus = 0
        slots = machines.slots(cpus, gpus, blocked)
        if not (lack := machines.lack(slots, needs)):
            self._lacking_since, self._awaits_autoscaler = None, False
            self._patience = max(self._patience, _RETURN_SECONDS)
            return slots

        # New nodes would most likely have the fault for which all present ones were taken out.
        broken = not machines.lack(machines.slots(cpus, gpus), needs)
        patience = machines.wait_for_nodes if broken else self._patience
        if self._requests and not broken:
            if nodes_are_starting():
                if not self._awaits_autoscaler:
                    say(f"Waiting for Ray's autoscaler to add a node ({lack})")
                self._lacking_since, self._awaits_autoscaler = now, True
                return slots
            on_gpu = needs.gpu and not slots.gpu
            self.ask_for(lambda: Slots(cpu=int(not on_gpu), gpu=int(on_gpu)))
            patience = max(patience, _ANSWER_SECONDS)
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
