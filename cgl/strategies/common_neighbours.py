"""A reference row for links that closes triangles."""

import numpy as np
from scipy import sparse

from cgl import api
from cgl.strategies._pair_rules import PairRule

_AT_ONCE = 2**23  # paths of two edges


class CommonNeighbours(PairRule):
    """A pair scores the number of nodes that have an edge to both of its ends."""

    name = "common_neighbours"
    display_name = "Common neighbours"

    def scores(self, graph: api.NodeGraph, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        links = (graph.adjacency != 0).astype(np.int32) - sparse.eye_array(
            len(graph), dtype=np.int32
        )
        distinct, row = np.unique(sources, return_inverse=True)
        piece = np.cumsum(links[distinct] @ np.diff(links.indptr).astype(np.int64)) // _AT_ONCE
        counts, order = np.empty(len(sources)), np.argsort(row, kind="stable")
        firsts = np.flatnonzero(np.diff(piece, prepend=-1))
        pairs = np.split(order, np.searchsorted(row[order], firsts[1:]))
        for first, own, at in zip(firsts, np.split(distinct, firsts[1:]), pairs, strict=True):
            paths = links[own] @ links
            paths.sort_indices()  # which lets the look-up bisect
            counts[at] = paths[row[at] - first, targets[at]]
        return counts
