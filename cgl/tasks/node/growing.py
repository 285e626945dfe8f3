"""The steps of a graph that only grows, cut from its final form when they are asked for.

Holding every step of a large graph would take many times the graph's own memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from cgl.graphs.node_graph import NodeGraph, Step, normalised_pattern


@dataclass(frozen=True, eq=False)
class GrowingSteps(Sequence[Step]):
    """Nodes are in order of arrival, so each step's graph is a leading block of the whole one."""

    whole: NodeGraph
    starts: np.ndarray  # [stages + 1] the first node of each stage, and the number of nodes
    label: np.ndarray  # of the training nodes alone

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        first, size = self.starts[index : index + 2].tolist()
        adjacency = _leading(self.whole.adjacency, size)
        touched = np.zeros(size, bool)
        touched[adjacency.indices[adjacency.indptr[first] :]] = True  # self-loops mark the new ones
        graph = NodeGraph(self.whole.x, adjacency)
        return Step(graph, self.label[:size], np.flatnonzero(touched), first)


def _leading(whole: csr_array, size: int) -> csr_array:
    """Â of the first `size` nodes alone. It is a view if no edge leads from them to a later one."""
    ptr = whole.indptr[: size + 1]
    columns, inside = whole.indices[: ptr[-1]], whole.indices[: ptr[-1]] < size
    if inside.all():
        return csr_array((whole.data[: ptr[-1]], columns, ptr), (size, size))
    degrees = np.add.reduceat(inside, ptr[:-1], dtype=ptr.dtype)
    columns, ptr = columns[inside], np.append(0, np.cumsum(degrees)).astype(ptr.dtype)
    return normalised_pattern(csr_array((np.ones(len(columns), bool), columns, ptr), (size, size)))
