"""The default graph: seeded and synthetic. It models no real one.

Its 20 classes give ten stages.
"""

from dataclasses import replace

import numpy as np

from cgl.common.randomness import stream
from cgl.io.static.graph import StaticGraph

_SAME_CLASS = 0.7  # the share of edges that join two nodes of one class


def synthetic_graph(
    seed: int = 0, nodes: int = 2000, edges: int = 6000, features: int = 32, classes: int = 20
) -> StaticGraph:
    """Each node's features are noise around its class's centre. Class sizes differ threefold."""
    rng = stream(seed, "synthetic graph")
    shares = rng.uniform(1, 3, classes)
    y = np.sort(rng.choice(classes, nodes, p=shares / shares.sum()))
    centres = rng.normal(0, 2 / np.sqrt(features), (classes, features)).astype(np.float32)
    x = rng.standard_normal((nodes, features), np.float32)
    x += centres[y]
    source = rng.integers(nodes, size=edges, dtype=np.int32)
    starts = np.searchsorted(y, np.arange(classes + 1)).astype(np.int32)
    own, target = y[source], rng.integers(nodes, size=edges, dtype=np.int32)
    within = rng.random(edges, np.float32) < _SAME_CLASS
    target[within] = (starts[own] + target % np.diff(starts)[own])[within]
    return replace(StaticGraph.of(x, (source, target), y), synthetic=True)
