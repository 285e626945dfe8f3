"""Nodes as samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import block_diag
from scipy.sparse.csgraph import connected_components

from cgl.common.arrays import UNLABELLED, stacked
from cgl.graphs.node_graph import NodeGraph, Step
from cgl.graphs.sample_set import LABEL_BYTES, Footprint, PackedGraphs, SampleSet


@dataclass(frozen=True, eq=False)
class NodeSamples(SampleSet):
    """Labelled nodes of one graph."""

    kind = "node"

    graph: NodeGraph
    nodes: np.ndarray
    y: np.ndarray
    weight: np.ndarray  # in the loss

    @classmethod
    def of(cls, step: Step, nodes: np.ndarray, weight: np.ndarray | float = 1.0) -> Self:
        """These training nodes, on the step's graph."""
        if len(step.trainable(nodes)) < len(nodes):
            raise ValueError("only training nodes that are present can be trained on")
        return cls(step.graph, nodes, step.label[nodes], np.ones(len(nodes)) * weight)

    @classmethod
    def any_nodes(cls, step: Step | None, nodes: np.ndarray) -> Self:
        assert step is not None
        return cls(step.graph, nodes, step.label[nodes], np.ones(len(nodes)))

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(self.graph, self.nodes[chosen], self.y[chosen], self.weight[chosen])

    @property
    def names(self) -> np.ndarray:
        names = self.graph.names
        return np.full(len(self), "") if names is None else names[self.nodes]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Its graph has the connected components that the samples lie in."""
        blocks, rows, names, nodes, size = [], [], [], [], 0
        for part in parts:
            graph = part.graph
            component = connected_components(graph.adjacency, directed=False)[1]
            kept = np.flatnonzero(np.isin(component, component[part.nodes]))
            blocks.append(graph.adjacency[kept][:, kept])
            rows.append(graph.x[kept])
            names.append(np.full(len(kept), "") if graph.names is None else graph.names[kept])
            nodes.append(size + np.searchsorted(kept, part.nodes))
            size += len(kept)
        whole = NodeGraph(stacked(rows), block_diag(blocks, format="csr"), np.concatenate(names))
        y, weight = (np.concatenate([getattr(p, name) for p in parts]) for name in ("y", "weight"))
        return cls(whole, np.concatenate(nodes), y, weight)

    @classmethod
    def made(cls, content: PackedGraphs, y: np.ndarray, names: np.ndarray) -> Self:
        adjacency = NodeGraph.of(content.x, content.edges).adjacency
        graph = NodeGraph(content.x, adjacency, np.repeat(names, np.diff(content.node_ptr)))
        return cls(graph, content.centre, y, np.ones(len(y), np.float32))

    @property
    def storage(self) -> NodeGraph:
        return self.graph

    def footprint(self, others: Sequence[tuple[Self, np.ndarray]], layers: int) -> Footprint:
        nodes = np.unique(np.concatenate([each.nodes[positions] for each, positions in others]))
        read = Footprint.around(self.graph, nodes, layers)
        return Footprint(read.nodes, read.bytes + LABEL_BYTES * len(nodes))

    def with_features(self, x: np.ndarray) -> Self:
        return replace(self, graph=replace(self.graph, x=x))


def unlabelled_samples(graph: NodeGraph, nodes: np.ndarray) -> NodeSamples:
    """These nodes, to be scored and not trained on."""
    return NodeSamples(graph, nodes, np.full(len(nodes), UNLABELLED), np.ones(len(nodes)))
