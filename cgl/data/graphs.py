"""Many small labelled graphs in flat arrays, which Ray's object store shares without copying."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cgl.data.node_graphs import NodeGraph


@dataclass(frozen=True, eq=False)
class Graphs:
    """Graph g owns the nodes `node_ptr[g]:node_ptr[g + 1]`, and likewise its edges."""

    x: np.ndarray  # [N, F] float32 node features
    edges: np.ndarray  # [2, E] source and target, as rows of x; no edge occurs twice
    node_ptr: np.ndarray  # [G + 1]
    edge_ptr: np.ndarray  # [G + 1]
    centre: np.ndarray  # [G] the row of x that holds the centre
    y: np.ndarray  # [G] class
    weight: np.ndarray  # [G] float32 weight in the loss
    names: np.ndarray  # [G] the centre account

    def __len__(self) -> int:
        return len(self.y)

    @cached_property
    def graph(self) -> NodeGraph:
        """All of them as one undirected graph, in which each sample is a node as well."""
        return NodeGraph.of(self.x, self.edges)

    @property
    def nodes(self) -> np.ndarray:
        """The node of `graph` that each sample is centred on."""
        return self.centre

    def __getitem__(self, chosen: np.ndarray) -> "Graphs":
        nodes, node_owner = spans(self.node_ptr, chosen)
        edges, edge_owner = spans(self.edge_ptr, chosen)
        node_ptr = pointers(node_owner, len(chosen))
        shift = node_ptr[:-1] - self.node_ptr[chosen]
        return Graphs(
            self.x[nodes],
            self.edges[:, edges] + shift[edge_owner],
            node_ptr,
            pointers(edge_owner, len(chosen)),
            self.centre[chosen] + shift,
            *(each[chosen] for each in (self.y, self.weight, self.names)),
        )


def joined(parts: list[Graphs]) -> Graphs:
    """The graphs of all parts, in order."""
    if len(parts) == 1:
        return parts[0]
    nodes = np.cumsum([0] + [len(each.x) for each in parts])
    edges = np.cumsum([0] + [each.edge_ptr[-1] for each in parts])
    return Graphs(
        np.concatenate([each.x for each in parts]),
        np.hstack([each.edges + nodes[i] for i, each in enumerate(parts)]),
        np.concatenate([[0], *(each.node_ptr[1:] + nodes[i] for i, each in enumerate(parts))]),
        np.concatenate([[0], *(each.edge_ptr[1:] + edges[i] for i, each in enumerate(parts))]),
        np.concatenate([each.centre + nodes[i] for i, each in enumerate(parts)]),
        *(np.concatenate([getattr(p, name) for p in parts]) for name in ("y", "weight", "names")),
    )


def pointers(owner: np.ndarray, count: int) -> np.ndarray:
    """Where each of `count` owners' items start, once the items are sorted by owner."""
    return np.concatenate([[0], np.cumsum(np.bincount(owner, minlength=count))])


def distinct(*arrays: np.ndarray) -> np.ndarray:
    """As `np.union1d`, but by sorting, which is several times faster on large arrays."""
    merged = np.sort(np.concatenate(arrays))
    return merged[np.diff(merged, prepend=merged[:1] - 1) != 0]


def spans(ptr: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All items of the chosen owners, in that order, and each one's position in `chosen`."""
    size = ptr[chosen + 1] - ptr[chosen]
    position = np.repeat(np.arange(len(chosen)), size)
    return np.arange(size.sum()) + (ptr[chosen] - (np.cumsum(size) - size))[position], position
