"""Which graphs of a collection are the same one, and so must not lie in two splits.

Two graphs are the same if 16 rounds of the Weisfeiler-Lehman test, on the features of their nodes
and edges, cannot tell them apart. That holds for all graphs that differ only in the order of their
nodes, and for the few others that look alike to message passing, such as two regular graphs of one
size and degree with no features. Each copy stays a graph of its own, with its own labels.
"""

import numpy as np
from pandas.util import hash_array

_ROUNDS = 16


def first_copies(
    x: np.ndarray, edges: np.ndarray, edge_x: np.ndarray, node_ptr: np.ndarray
) -> np.ndarray:
    """For each graph, the number of the first one that is the same."""
    source, target = edges
    colour, edge_colour = _hash_rows(x), _hash_rows(edge_x)
    for _ in range(_ROUNDS):
        messages = hash_array(colour[source] + edge_colour)
        colour = hash_array(~colour)  # so that a node's own colour differs from any message
        np.add.at(colour, target, messages)
    of_graph = np.add.reduceat(hash_array(colour), node_ptr[:-1])
    _, first, group = np.unique(of_graph, return_index=True, return_inverse=True)
    return first[group]


def _hash_rows(features: np.ndarray) -> np.ndarray:
    hashes = np.ones(len(features), np.uint64)
    for column in features.T:
        bits = (column + np.float32(0)).view(np.uint32)  # the sum turns −0.0 into 0.0
        hashes = hash_array(hashes + bits + np.uint64(1))
    return hashes
