"""Ask Ray's autoscaler for the nodes that waiting trials could use.

Ray does not tell whether a cluster has an autoscaler, nor how far it may grow. So every cluster is
asked, by placement groups that no present node may hold. These take nothing from running trials,
and they end with the driver, whereas `request_resources` would keep a killed sweep's nodes.
"""

from typing import Any

import ray

from sweep.config.machines import Machines, Slots

MOST_ASKED = 64  # slots of each kind at a time. The next are asked for as these arrive


class NodeRequests:
    """One placement group for each trial that has no slot."""

    def __init__(self, machines: Machines) -> None:
        self._bundles = {"CPU": machines.cpus_per_trial}, {"GPU": machines.share}
        self._groups: tuple[list[Any], list[Any]] = [], []
        self._nodes: set[str] = set()

    def update(self, wanted: Slots, nodes: set[str]) -> None:
        """Ask for so many slots besides those of the nodes with these ids."""
        selector = {"ray.io/node-id": f"!in({','.join(sorted(nodes))})"}
        for bundle, groups, count in zip(self._bundles, self._groups, wanted, strict=True):
            # A new node may hold some of the groups, and must be free for the trials.
            kept = count if nodes == self._nodes else 0
            while len(groups) > kept:
                ray.util.remove_placement_group(groups.pop())
            while len(groups) < count:
                groups.append(ray.util.placement_group([bundle], bundle_label_selector=[selector]))
        self._nodes = nodes
