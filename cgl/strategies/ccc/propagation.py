"""The feature space in which nodes are condensed and matched."""

from functools import cached_property

import numpy as np

from cgl.api import Features, NodeGraph

_ORDINARY = 12  # features whose largest size is within 2 to the power of ± this need no rescaling


def ordinary_scale(x: np.ndarray) -> float:
    """A factor that keeps powers of `x` within single precision, such as for Unix times.

    It is a power of two, so multiplying by it rounds nothing.
    """
    exponent = int(np.frexp(np.abs(x).max(initial=0))[1])
    return 1.0 if abs(exponent) <= _ORDINARY else 2.0 ** -max(exponent, -126)


class Propagated:
    """Rows of ÂˡX. Sparse features stay sparse, except in the rows that are asked for."""

    def __init__(self, graph: NodeGraph) -> None:
        self._adjacency, self._x = graph.adjacency, graph.x[: graph.adjacency.shape[0]]

    @cached_property
    def _once(self) -> Features:
        return self._adjacency @ self._x

    def rows(self, depth: int, nodes: np.ndarray) -> np.ndarray:
        """The nodes' rows of ÂˡX, for l = `depth` of 0, 1 or 2."""
        if depth == 2:
            rows = self._adjacency[nodes] @ self._once
        else:
            rows = (self._once if depth else self._x)[nodes]
        return rows if isinstance(rows, np.ndarray) else rows.toarray()
