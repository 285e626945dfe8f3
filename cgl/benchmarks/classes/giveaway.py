"""The leak of `edges = "drop"`: each stage is tested on a graph that holds its classes alone.

TPP (Niu et al., 2024) finds the stage of such a graph from its mean smoothed features, which turns
the class scenario into the easier task scenario.
"""

import numpy as np
from scipy.sparse import csr_array, issparse
from scipy.spatial.distance import cdist

from cgl.graphs.node_graph import NodeGraph
from cgl.tasks.dataset import SPLITS


def stages_given_away(graph: NodeGraph, stage: np.ndarray, part: np.ndarray) -> float:
    """The share of stages whose test nodes' mean of Â²X is nearest their own training nodes'."""

    def means(split: str) -> np.ndarray:
        nodes = np.flatnonzero(part == SPLITS.index(split))
        shares = (1 / np.bincount(stage[nodes])[stage[nodes]]).astype(np.float32)
        weights = np.zeros(len(graph), np.float32)
        weights[nodes] = shares
        # No edge joins two stages, so one vector carries the weights of all of them.
        weights = graph.adjacency @ (graph.adjacency @ weights)
        found = csr_array((weights, (stage, np.arange(len(graph))))) @ graph.x
        return found.toarray() if issparse(found) else found

    nearest = cdist(means("test"), means("train")).argmin(axis=1)
    return float(np.mean(nearest == np.arange(len(nearest))))
