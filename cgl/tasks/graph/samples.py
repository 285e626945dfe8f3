"""Many small labelled graphs in flat arrays, which Ray's object store shares without copying."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from cgl.common.arrays import Features, distinct, pointers, spans
from cgl.graphs.node_graph import NodeGraph
from cgl.graphs.sample_set import (
    EDGE_BYTES,
    LABEL_BYTES,
    Footprint,
    PackedGraphs,
    SampleSet,
    labels_and_weights,
)


@dataclass(frozen=True, eq=False)
class Graphs(SampleSet):
    """Graph g owns the nodes `node_ptr[g]:node_ptr[g + 1]`, and likewise its edges."""

    kind = "subgraph"

    x: np.ndarray  # [N, F] float32 node features
    edges: np.ndarray  # [2, E] source and target, as rows of x; no edge occurs twice
    node_ptr: np.ndarray  # [G + 1]
    edge_ptr: np.ndarray  # [G + 1]
    centre: np.ndarray  # [G] the row of x that holds the centre
    y: np.ndarray  # [G] class
    weight: np.ndarray  # [G] float32 weight in the loss
    names: np.ndarray  # [G] the centre account
    edge_x: np.ndarray | None = None  # [E, D] float32, if the edges have features

    @cached_property
    def graph(self) -> NodeGraph:
        """All of them as one undirected graph, in which each sample is a node as well."""
        return NodeGraph.of(self.x, self.edges)

    @property
    def nodes(self) -> np.ndarray:
        """The node of `graph` that each sample is centred on."""
        return self.centre

    def __getitem__(self, chosen: np.ndarray) -> Self:
        nodes, node_owner = spans(self.node_ptr, chosen)
        edges, edge_owner = spans(self.edge_ptr, chosen)
        node_ptr = pointers(node_owner, len(chosen))
        shift = node_ptr[:-1] - self.node_ptr[chosen]
        return type(self)(
            self.x[nodes],
            self.edges[:, edges] + shift[edge_owner],
            node_ptr,
            pointers(edge_owner, len(chosen)),
            self.centre[chosen] + shift,
            self.y[chosen],
            self.weight[chosen],
            self.names[chosen],
            None if self.edge_x is None else self.edge_x[edges],
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        nodes = np.cumsum([0] + [len(each.x) for each in parts])
        edges = np.cumsum([0] + [each.edge_ptr[-1] for each in parts])
        return cls(
            np.concatenate([each.x for each in parts]),
            np.hstack([each.edges + nodes[i] for i, each in enumerate(parts)]),
            np.concatenate([[0], *(each.node_ptr[1:] + nodes[i] for i, each in enumerate(parts))]),
            np.concatenate([[0], *(each.edge_ptr[1:] + edges[i] for i, each in enumerate(parts))]),
            np.concatenate([each.centre + nodes[i] for i, each in enumerate(parts)]),
            *labels_and_weights(parts),
            np.concatenate([each.names for each in parts]),
            _joined_edge_features(parts),
        )

    @classmethod
    def made(cls, content: PackedGraphs, y: np.ndarray, names: np.ndarray) -> Self:
        x = content.x if isinstance(content.x, np.ndarray) else content.x.toarray()
        return cls(x, *content[1:], y, np.ones(len(y), np.float32), names)

    @property
    def storage(self) -> Self:
        return self

    def footprint(self, others: Sequence[tuple[Self, np.ndarray]], layers: int) -> Footprint:
        chosen = distinct(*(positions for _, positions in others))
        nodes, edges = (np.diff(ptr)[chosen].sum() for ptr in (self.node_ptr, self.edge_ptr))
        features = (nodes * self.x.shape[1] + edges * self.edge_width) * self.x.itemsize
        return Footprint(nodes, features + EDGE_BYTES * edges + LABEL_BYTES * len(chosen))

    def edges_around(self, position: int, nodes: np.ndarray) -> np.ndarray:
        return self.edges[:, self.edge_ptr[position] : self.edge_ptr[position + 1]]

    @property
    def edge_width(self) -> int:
        return 0 if self.edge_x is None else self.edge_x.shape[1]

    def edge_features(self, width: int) -> np.ndarray:
        """[E, width], with zeros if the edges have none."""
        if self.edge_x is None:
            return np.zeros((self.edges.shape[1], width), np.float32)
        return self.edge_x

    def with_edge_features(self, edge_x: np.ndarray) -> Self:
        """With these on the edges, and their sums at each edge's target as further columns of x."""
        if not edge_x.shape[1]:
            return self
        sums = np.zeros((len(self.x), edge_x.shape[1]), np.float32)
        np.add.at(sums, self.edges[1], edge_x)
        return replace(self, x=np.hstack([self.x, sums]), edge_x=edge_x)

    @property
    def example(self) -> Self:
        """One graph of one node, which has the widths of these and tells nothing else."""
        ptr, first = np.arange(2), np.zeros(1, np.int64)
        edge_x = None if self.edge_x is None else self.edge_x[:0].copy()
        content = PackedGraphs(
            np.zeros((1, self.x.shape[1]), np.float32),
            np.zeros((2, 0), np.int64),
            ptr,
            0 * ptr,
            first,
        )
        return replace(self.made(content, first, np.array([""])), edge_x=edge_x)

    def with_features(self, x: np.ndarray) -> Self:
        return replace(self, x=x)

    def propagated(self, steps: int, chosen: np.ndarray) -> Features:
        # A sample's own features need no `graph`, which takes time to build.
        return super().propagated(steps, chosen) if steps else self.x[self.centre[chosen]]


def _joined_edge_features(parts: Sequence[Graphs]) -> np.ndarray | None:
    """Graphs that a strategy made have none, and get zeros."""
    width = max(each.edge_width for each in parts)
    return np.concatenate([each.edge_features(width) for each in parts]) if width else None


class WholeGraphs(Graphs):
    """Graphs with no centre, such as molecules. The sum over all nodes takes a centre's place."""

    shares_names = True

    def propagated(self, steps: int, chosen: np.ndarray) -> Features:
        return self._summed(
            lambda nodes: self.graph.propagated(steps, nodes) if steps else self.x[nodes], chosen
        )

    def neighbour_means(self, chosen: np.ndarray) -> Features:
        return self._summed(self.graph.neighbour_means, chosen)

    def own_nodes(self, position: int) -> np.ndarray:
        return np.arange(self.node_ptr[position], self.node_ptr[position + 1])

    def _summed(self, rows_of: Callable[[np.ndarray], Features], chosen: np.ndarray) -> Features:
        nodes, owner = spans(self.node_ptr, chosen)
        entries = np.ones(len(nodes), np.float32), (owner, np.arange(len(nodes)))
        return csr_array(entries, (len(chosen), len(nodes))) @ rows_of(nodes)
