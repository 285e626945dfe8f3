"""A made-up stream of timed edges, for when no data are named."""

from dataclasses import replace

import numpy as np

from cgl.common.randomness import stream
from cgl.io.edge_lists import EdgeList

_COMMUNITIES = 8
_ACROSS, _REPEATED = 0.1, 0.3  # the shares of the edges that leave a community, and that recur


def synthetic_edges(nodes: int = 600, edges: int = 12_000, seed: int = 0) -> EdgeList:
    """Nodes arrive steadily. Early ones are chosen most, and mostly within their community."""
    random = stream(seed, "synthetic edges")
    present = np.linspace(0.3, 1, edges) * (nodes // _COMMUNITIES)  # in each community
    member = (present * random.random((2, edges)) ** 2).astype(np.int64)
    community = random.integers(_COMMUNITIES, size=(2, edges))
    community[1] = np.where(random.random(edges) < _ACROSS, community[1], community[0])
    ends = member * _COMMUNITIES + community
    again = np.flatnonzero(random.random(edges) < _REPEATED)
    ends[:, again] = ends[:, (again * np.sqrt(random.random(len(again)))).astype(np.int64)]
    found = EdgeList.of("the synthetic stream", np.arange(nodes), ends, np.arange(float(edges)))
    return replace(found, synthetic=True, inputs=())
