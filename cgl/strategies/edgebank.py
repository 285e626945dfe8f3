"""A reference row for links that remembers every edge."""

import numpy as np

from cgl import api
from cgl.strategies._pair_rules import PairRule


class EdgeBank(PairRule):
    """From "Towards better evaluation for dynamic link prediction" (Poursafaei et al., 2022).

    A pair scores 1 if the graph has its edge, in either direction, and else 0.
    """

    name = "edgebank"
    display_name = "EdgeBank"

    def scores(self, graph: api.NodeGraph, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return graph.adjacency[sources, targets] != 0
