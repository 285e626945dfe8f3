"""Pairs of nodes as samples. A pair's class says whether an edge will join its two ends."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cgl.data.node_graphs import NodeGraph, NodeSamples, unlabelled_samples
from cgl.data.sample_set import EDGE_BYTES, LABEL_BYTES, Footprint, PackedGraphs, SampleSet

NO_LINK, LINK = 0, 1


@dataclass(frozen=True, eq=False)
class PairSamples(SampleSet):
    """Ordered pairs, on the graph that stood before the stage which they belong to."""

    kind = "pair"

    graph: NodeGraph
    nodes: np.ndarray  # the source of each pair
    targets: np.ndarray
    stages: np.ndarray  # from 1
    y: np.ndarray
    weight: np.ndarray

    @classmethod
    def of(
        cls, graph: NodeGraph, ends: Sequence[np.ndarray], stage: int, y: np.ndarray | int
    ) -> Self:
        """These sources and targets of one stage, each of the weight 1."""
        count = len(ends[0])
        stages, labels = np.full(count, stage, np.int16), np.full(count, y, np.int8)
        return cls(graph, ends[0], ends[1], stages, labels, np.ones(count, np.float32))

    def __getitem__(self, chosen: np.ndarray) -> Self:
        columns = self.nodes, self.targets, self.stages, self.y, self.weight
        return type(self)(self.graph, *(each[chosen] for each in columns))

    @property
    def names(self) -> np.ndarray:
        """Such as `4:alice>bob`, since the same two nodes can be a sample of several stages."""
        names = self.graph.names
        assert names is not None
        stages = np.array([f"{stage}:" for stage in range(self.stages.max(initial=0) + 1)])
        sources = np.char.add(stages[self.stages], names[self.nodes])
        return np.char.add(np.char.add(sources, ">"), names[self.targets])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Each pair keeps a copy of its own graph, so no later edge reaches it."""
        ends = NodeSamples.joined([part._ends for part in parts])
        columns = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("stages", "y", "weight")
        )
        return cls(ends.graph, ends.nodes[::2], ends.nodes[1::2], *columns)

    @classmethod
    def made(cls, content: PackedGraphs, y: np.ndarray, names: np.ndarray) -> Self:
        raise ValueError("a strategy cannot make samples where they are pairs of nodes")

    @property
    def storage(self) -> Hashable:
        return self.graph

    def footprint(self, others: Sequence[tuple[Self, np.ndarray]], layers: int) -> Footprint:
        """What the GNN reads of both ends, and each pair with its label."""
        ends = [each[np.unique(positions)]._ends for each, positions in others]
        nodes = np.unique(np.concatenate([each.nodes for each in ends]))
        whole = replace(ends[0], nodes=nodes)
        read = whole.footprint([(whole, np.arange(len(nodes)))], layers)
        pairs = sum(map(len, ends)) // 2
        own = (EDGE_BYTES + LABEL_BYTES) * pairs - LABEL_BYTES * len(nodes)
        return Footprint(read.nodes, read.bytes + own)

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        keys = self.nodes.astype(np.int64) * len(self.graph) + self.targets
        return np.unique(keys, return_index=True, return_inverse=True)[1:]

    def edges_around(self, position: int, nodes: np.ndarray) -> np.ndarray:
        return unlabelled_samples(self.graph, nodes).edges_around(position, nodes)

    @property
    def _ends(self) -> NodeSamples:
        """Each source, followed by its target."""
        return unlabelled_samples(self.graph, np.column_stack([self.nodes, self.targets]).ravel())
