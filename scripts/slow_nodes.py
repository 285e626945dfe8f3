"""Ray's provider of local nodes, with a first node that takes as long to come as a cloud's."""

import time
from typing import Any

from ray.autoscaler._private.fake_multi_node.node_provider import FakeMultiNodeProvider

_SECONDS = 45  # longer than a sweep waits for an autoscaler that begins no node


class SlowProvider(FakeMultiNodeProvider):
    """For `AutoscalingCluster` in private_cluster.py."""

    def create_node_with_resources_and_labels(self, *arguments: Any) -> None:
        if len(self.non_terminated_nodes({})) == 1:
            time.sleep(_SECONDS)
        super().create_node_with_resources_and_labels(*arguments)
