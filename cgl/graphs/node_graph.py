"""The snapshots of a node stream, as strategies and engines see them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import coo_array, csr_array

from cgl.common.arrays import UNLABELLED, Features


@dataclass(frozen=True, eq=False)
class NodeGraph:
    """An undirected graph with node features, normalised as a GCN needs it."""

    x: Features  # [n, F]
    adjacency: csr_array  # [n, n] Â = D^-½ (A + I) D^-½
    names: np.ndarray | None = None  # [n] the ids of the nodes, if they are real ones
    #: [n] where samples are pairs: how many edges of its latest stage touch each node.
    activity: np.ndarray | None = None

    @classmethod
    def of(cls, x: Features, pairs: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """The graph whose edges are the columns of `pairs`, in either direction or both.

        Self-loops are ignored. Of an edge that is listed more than once, the first weight counts.
        """
        size, (low, high) = x.shape[0], np.sort(np.asarray(pairs, np.int64), axis=0)
        first = np.sort(np.unique(low * size + high, return_index=True)[1])
        first = first[low[first] != high[first]]
        pairs = np.stack([low[first], high[first]])
        return cls(x, normalised(pairs, size, None if weights is None else weights[first]))

    def __len__(self) -> int:
        return self.adjacency.shape[0]

    @property
    def edge_count(self) -> int:
        """Each edge counts once, and a self-loop not at all."""
        return (self.adjacency.nnz - len(self)) // 2

    def edge_index(self) -> np.ndarray:
        """[2, E]: each edge in both directions, with no self-loop, as PyG takes them."""
        links = self.adjacency.tocoo()
        return np.stack([links.col, links.row])[:, links.row != links.col].astype(np.int64)

    def torch_adjacency(self, device: Any = "cpu") -> Any:
        """Â as a constant that multiplies a tensor with `@`, with gradients."""
        from cgl.common.sparse import Sparse  # imports torch, which reports do without

        return Sparse(self.adjacency, device)

    def propagated(self, steps: int, nodes: np.ndarray) -> Features:
        """The rows of Â^steps X that belong to `nodes`."""
        if not steps:
            return self.x[nodes]
        rows = self.adjacency[nodes]
        needed = np.flatnonzero(np.bincount(rows.indices, minlength=len(self)))
        return rows[:, needed] @ self.propagated(steps - 1, needed)

    def neighbour_means(self, nodes: np.ndarray) -> Features:
        """For each of `nodes`, the mean of the features of its neighbours."""
        links = self.adjacency[nodes].tocoo()
        row, column = (each[links.col != nodes[links.row]] for each in (links.row, links.col))
        shares = (1 / np.bincount(row)[row]).astype(np.float32)
        return csr_array((shares, (row, column)), (len(nodes), self.x.shape[0])) @ self.x

    def within(self, hops: int, nodes: np.ndarray) -> np.ndarray:
        """All nodes at most `hops` edges from one of `nodes`, in order."""
        for _ in range(hops):
            reached = np.zeros(len(self), bool)
            reached[self.adjacency[nodes].indices] = True
            nodes = np.flatnonzero(reached)
        return np.asarray(nodes, np.int64)

    def mean_around(self, values: np.ndarray) -> np.ndarray:
        """For each node, the mean of `values` over itself and its neighbours."""
        ptr = self.adjacency.indptr
        sums = np.add.reduceat(values[self.adjacency.indices].astype(float), ptr[:-1])
        return sums / np.diff(ptr)


def normalised(pairs: np.ndarray, size: int, weights: np.ndarray | None = None) -> csr_array:
    """Â of the graph whose edges are the columns of `pairs`: each once, and no self-loop."""
    weights = np.ones(pairs.shape[1]) if weights is None else weights
    row, column = np.hstack([pairs, pairs[::-1], [np.arange(size)] * 2]).astype(np.int32)
    values = np.concatenate([weights, weights, np.ones(size)])
    scale = np.bincount(row, values, size) ** -0.5
    values = (values * scale[row] * scale[column]).astype(np.float32)
    return coo_array((values, (row, column)), shape=(size, size)).tocsr()


def normalised_pattern(links: csr_array) -> csr_array:
    """Â of a symmetric pattern that has its self-loops already. It shares the pattern's indices."""
    degrees = np.diff(links.indptr)
    scale = (degrees**-0.5).astype(np.float32)
    values = np.repeat(scale, degrees)
    values *= scale[links.indices]
    return csr_array((values, links.indices, links.indptr), links.shape)


@dataclass(frozen=True, eq=False)
class Step:
    """The graph of one stage, with the labels of its training nodes and no others.

    It has a row for each node so far. A node that was removed has no edge and no label.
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
