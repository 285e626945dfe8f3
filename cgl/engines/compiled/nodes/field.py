"""The receptive field of some nodes: the edges and features that their outputs depend on."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from cgl.data.node_graphs import NodeGraph, stacked
from cgl.engines.compiled.batch import read_only
from cgl.engines.compiled.cache import entry_point


class Entries(NamedTuple):
    """A sparse matrix, in the types that the kernels are compiled for."""

    ptr: ndarray  # [rows + 1] int64
    source: ndarray  # [entries] int32
    values: ndarray  # [entries, 1] float32

    @classmethod
    def of(cls, matrix: Any) -> "Entries":
        """Those of a compressed sparse matrix, or all entries of a dense one."""
        if isinstance(matrix, ndarray):
            rows, columns = matrix.shape
            source = np.tile(np.arange(columns, dtype=np.int32), rows)
            return cls(np.arange(rows + 1) * columns, source, matrix.reshape(-1, 1))
        ptr, source = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
        return cls(ptr, source, matrix.data.astype(np.float32).reshape(-1, 1))


class Hop(NamedTuple):
    """The edges that one layer reads, self-loops included, weighted as its GNN aggregates."""

    edges: Entries  # a row for each target, and a column for each input
    own: ndarray  # [targets] int32: each target's own place among the inputs
    bounds: ndarray  # [groups + 1] of the targets
    input_bounds: ndarray

    @property
    def selection(self) -> "Hop":
        """The hop in which each target reads its own row alone."""
        count = len(self.own)
        return self._replace(
            edges=Entries(np.arange(count + 1), self.own, np.ones((count, 1), np.float32))
        )


class Field:
    """The hops of all layers, the outermost first, and the features that the first one reads.

    Args:
        parts: Graphs, each with the nodes whose outputs are wanted.
        gnn: Decides the weights of the edges.
        depth: The number of layers.
        apart: Give each node a copy of its field, as a group of its own. One pass then keeps the
            nodes' gradients apart. Otherwise all nodes form one group.
    """

    def __init__(
        self, parts: Sequence[tuple[NodeGraph, ndarray]], gnn: str, depth: int, apart: bool = False
    ) -> None:
        if any(nodes.min(initial=0) < 0 for _, nodes in parts):  # the kernels check no bounds
            raise ValueError("a node's row cannot be negative")
        self.hops: list[Hop] = []
        self._graphs, self._nodes = [graph for graph, _ in parts], [nodes for _, nodes in parts]
        bounds = [np.arange(len(n) + 1) if apart else np.array([0, len(n)]) for n in self._nodes]
        for _ in range(depth):
            found = list(map(_hop, self._graphs, self._nodes, bounds, [gnn] * len(parts)))
            hops, self._nodes = [hop for hop, _ in found], [inputs for _, inputs in found]
            bounds = [hop.input_bounds for hop in hops]
            self.hops.insert(0, hops[0] if len(hops) == 1 else _joined(hops, apart))

    @cached_property
    def x(self) -> ndarray | csr_array:
        """[inputs of the first hop, features]"""
        rows = [graph.x[nodes] for graph, nodes in zip(self._graphs, self._nodes, strict=True)]
        x = rows[0] if len(rows) == 1 else stacked(rows)
        return np.ascontiguousarray(x, np.float32) if isinstance(x, ndarray) else x.tocsr()


def _hop(graph: NodeGraph, nodes: ndarray, bounds: ndarray, gnn: str) -> tuple[Hop, ndarray]:
    """The edges into `nodes`, and the nodes that they come from."""
    matrix, nodes = graph.adjacency, nodes.astype(np.int32)
    starts = matrix.indptr[nodes].astype(np.int64)
    counts = matrix.indptr[nodes + 1] - starts
    ptr = np.concatenate([[0], np.cumsum(counts)])
    edges = Entries(ptr, np.empty(ptr[-1], np.int32), np.empty((ptr[-1], 1), np.float32))
    hop = Hop(edges, np.empty(len(nodes), np.int32), bounds, np.zeros_like(bounds))
    columns = read_only(matrix.indices.astype(np.int32, copy=False))
    values = read_only(matrix.data.astype(np.float32, copy=False))
    inputs = _follow(columns, values, starts, nodes, len(graph), *edges, *hop[1:])
    if gnn == "sage":  # the mean of the neighbours alone
        others = edges.source != np.repeat(hop.own, counts)
        edges.values[:, 0] = others / np.repeat(np.maximum(counts - 1, 1), counts)
    elif gnn != "gcn":
        edges.values[:] = 1
    return hop, inputs


@entry_point
def _follow(
    columns: ndarray,
    weights: ndarray,
    starts: ndarray,
    nodes: ndarray,
    size: int,
    ptr: ndarray,
    source: ndarray,
    values: ndarray,
    own: ndarray,
    bounds: ndarray,
    input_bounds: ndarray,
) -> ndarray:
    """Fill in a hop. Each group numbers its inputs as it meets them, and those are returned."""
    place, inputs, count = np.full(size, -1, np.int32), np.empty(len(source), np.int32), 0
    for group in range(len(bounds) - 1):
        for i in range(bounds[group], bounds[group + 1]):
            for e in range(ptr[i], ptr[i + 1]):
                entry = starts[i] + e - ptr[i]
                other = columns[entry]
                if place[other] < input_bounds[group]:
                    place[other], inputs[count] = count, other
                    count += 1
                source[e], values[e, 0] = place[other], weights[entry]
            own[i] = place[nodes[i]]
        input_bounds[group + 1] = count
    return inputs[:count]


def _joined(hops: list[Hop], apart: bool) -> Hop:
    """The hops of several graphs as that of one."""
    firsts = np.cumsum([0, *(hop.input_bounds[-1] for hop in hops[:-1])]).astype(np.int32)

    def chained(pointers: list[ndarray]) -> ndarray:
        return np.concatenate([[0], *map(np.diff, pointers)]).cumsum()

    pairs = list(zip(hops, firsts, strict=True))
    edges = Entries(
        chained([hop.edges.ptr for hop in hops]),
        np.concatenate([hop.edges.source + first for hop, first in pairs]),
        np.concatenate([hop.edges.values for hop in hops]),
    )
    own = np.concatenate([hop.own + first for hop, first in pairs])
    bounds = chained([hop.bounds for hop in hops]), chained([hop.input_bounds for hop in hops])
    return Hop(edges, own, *(each if apart else each[[0, -1]] for each in bounds))
