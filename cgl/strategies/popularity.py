"""A reference row for links that prefers the nodes which were busy of late."""

import numpy as np

from cgl import api
from cgl.strategies._pair_rules import PairRule


class Popularity(PairRule):
    """A pair scores the number of edges of the stage before that touch its target.

    An edge counts as often as it occurs, and the source plays no part.
    """

    name = "popularity"
    display_name = "Recent popularity"

    def scores(self, graph: api.NodeGraph, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        assert graph.activity is not None
        return graph.activity[targets]
