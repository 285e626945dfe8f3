"""The snapshots of a node stream, as strategies and engines see them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import coo_array, csr_array

from cgl.data.network import UNLABELLED
from cgl.data.stream import Features
from cgl.lesson import Engine, State
from cgl.randomness import stream


@dataclass(frozen=True, eq=False)
class NodeGraph:
    """An undirected graph, normalised once."""

    x: Features  # [n, F]
    adjacency: csr_array  # [n, n] Â = D^-½ (A + I) D^-½

    @classmethod
    def lone(cls, x: Features) -> Self:
        """These nodes, with no edge."""
        return cls(x, normalised(np.empty((2, 0), np.int64), x.shape[0]))

    def within(self, hops: int, nodes: np.ndarray) -> np.ndarray:
        """All nodes at most `hops` edges from one of `nodes`, in order."""
        for _ in range(hops):
            nodes = np.unique(self.adjacency[nodes].indices)
        return np.asarray(nodes, np.int64)

    def mean_around(self, values: np.ndarray) -> np.ndarray:
        """For each node, the mean of `values` over itself and its neighbours."""
        ptr = self.adjacency.indptr
        return np.add.reduceat(values[self.adjacency.indices].astype(float), ptr[:-1]) / np.diff(
            ptr
        )


def normalised(pairs: np.ndarray, size: int, weights: np.ndarray | None = None) -> csr_array:
    """Â of the graph whose edges are the columns of `pairs`: each once, and no self-loop."""
    weights = np.ones(pairs.shape[1]) if weights is None else weights
    row, column = np.hstack([pairs, pairs[::-1], [np.arange(size)] * 2]).astype(np.int32)
    values = np.concatenate([weights, weights, np.ones(size)])
    scale = np.bincount(row, values, size) ** -0.5
    values = (values * scale[row] * scale[column]).astype(np.float32)
    return coo_array((values, (row, column)), shape=(size, size)).tocsr()


@dataclass(frozen=True, eq=False)
class NodeSamples:
    """Labelled nodes of one graph, to train on."""

    graph: NodeGraph
    nodes: np.ndarray
    y: np.ndarray
    weight: np.ndarray  # in the loss

    def __len__(self) -> int:
        return len(self.nodes)

    def __getitem__(self, chosen: np.ndarray) -> "NodeSamples":
        return NodeSamples(self.graph, self.nodes[chosen], self.y[chosen], self.weight[chosen])


@dataclass(frozen=True, eq=False)
class Step:
    """G_t. It has a row for each node so far; one that was removed has no edge and no label.

    It holds no held-out label, so no strategy can read one.
    """

    graph: NodeGraph
    label: np.ndarray  # [n] the class of each training node that is present, else UNLABELLED
    changed: np.ndarray  # the present nodes that are new, or that gained or lost an edge
    first_new: int  # the rows from here on are new in this step

    def trainable(self, nodes: np.ndarray | None = None) -> np.ndarray:
        """The training nodes among `nodes`, or all that are present."""
        known = self.label != UNLABELLED
        return np.flatnonzero(known) if nodes is None else nodes[known[nodes]]

    def in_scope(self, train_nodes: str, hops: int) -> np.ndarray:
        """The nodes of any split that a value of the field `train_nodes` selects, in order."""
        if train_nodes == "all":
            return np.arange(len(self.label))
        if train_nodes == "new":
            return self.changed[self.changed >= self.first_new]
        return self.graph.within(hops if train_nodes == "region" else 0, self.changed)

    def samples(self, nodes: np.ndarray, weight: np.ndarray | float = 1.0) -> NodeSamples:
        """These training nodes, on this graph."""
        if len(self.trainable(nodes)) < len(nodes):
            raise ValueError("only training nodes that are present can be trained on")
        return NodeSamples(self.graph, nodes, self.label[nodes], np.ones(len(nodes)) * weight)


@dataclass(frozen=True, eq=False)
class Moment:
    """All that a strategy may know as a step begins. Nothing in it comes from a later step."""

    stage: int  # from 1
    step: Step
    previous: Step | None
    state: State  # the weights that the step starts from
    classes: int
    seed: int
    ready: Callable[[list[NodeSamples]], Engine]

    def random(self, purpose: str) -> np.random.Generator:
        """A generator for this seed, step and purpose."""
        return stream(self.seed, purpose, self.stage)

    def logits(self, graph: NodeGraph, nodes: np.ndarray) -> np.ndarray:
        """What the starting weights make of some distinct nodes. It needs no label."""
        if not len(nodes):
            return np.empty((0, self.classes), np.float32)
        blank = np.zeros(len(nodes))
        return self.ready([NodeSamples(graph, nodes, blank, blank)]).logits(self.state)
