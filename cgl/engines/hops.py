"""The edges that each layer reads for some nodes, whole or sampled, in NumPy for every engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from cgl.gnns import GNN
from cgl.graphs.node_graph import NodeGraph


class Fanout(NamedTuple):
    """How many neighbours a node keeps at most, and where the choice comes from."""

    size: int
    random: np.random.Generator


@dataclass(frozen=True, eq=False)
class Hop:
    """The edges from one layer's inputs into its targets, with one self-loop for each target.

    The targets are divided into groups that share no input. Usually all form one group.
    """

    ptr: ndarray  # [targets + 1] int64: target i has the edges ptr[i]:ptr[i + 1]
    source: ndarray  # [edges] int32: a place among the inputs
    own: ndarray  # [targets] int32: each target's own place among the inputs
    bounds: ndarray  # [groups + 1] of the targets
    input_bounds: ndarray
    normalised: ndarray  # [edges]; `cgl.gnns.base.Edges` explains this and the properties
    given_counts: ndarray | None = None  # without them, a self-loop counts 0 and another edge 1

    @classmethod
    def joined(cls, hops: Sequence["Hop"], apart: bool) -> "Hop":
        """The hops of several graphs side by side: with all their groups `apart`, or as one."""
        if len(hops) == 1:
            return hops[0]

        def chained(name: str) -> ndarray:
            return np.concatenate([[0], *(np.diff(getattr(hop, name)) for hop in hops)]).cumsum()

        firsts = np.cumsum([0, *(hop.input_bounds[-1] for hop in hops[:-1])]).astype(np.int32)
        pairs, groups = list(zip(hops, firsts, strict=True)), np.s_[:] if apart else [0, -1]
        return cls(
            chained("ptr"),
            np.concatenate([hop.source + first for hop, first in pairs]),
            np.concatenate([hop.own + first for hop, first in pairs]),
            chained("bounds")[groups],
            chained("input_bounds")[groups],
            np.concatenate([hop.normalised for hop in hops]),
            None if hops[0].given_counts is None else np.concatenate([h.counts for h in hops]),
        )

    @cached_property
    def target(self) -> ndarray:
        """[edges]"""
        return self._by_edge(np.arange(len(self.own)))

    @cached_property
    def is_loop(self) -> ndarray:
        return self.source == self._by_edge(self.own)

    @cached_property
    def counts(self) -> ndarray:
        given = self.given_counts
        return (~self.is_loop).astype(np.float32) if given is None else given

    @property
    def degrees(self) -> ndarray:
        return self._by_edge(np.maximum(np.add.reduceat(self.counts, self.ptr[:-1]), 1))

    def weights(self, gnn: GNN) -> ndarray:
        """[edges]: those that `gnn` aggregates with."""
        return gnn.edge_weights(self).astype(np.float32, copy=False)

    def matrix(self, gnn: GNN) -> csr_array:
        """The same as [targets, inputs]."""
        ptr = self.ptr.astype(np.int32) if self.ptr[-1] < 2**31 else self.ptr
        shape = len(self.own), self.input_bounds[-1]
        return csr_array((self.weights(gnn), self.source, ptr), shape)

    def _by_edge(self, values: ndarray) -> ndarray:
        return np.repeat(values, np.diff(self.ptr))


class ReceptiveField(NamedTuple):
    """All that the outputs of some nodes depend on."""

    hops: list[Hop]  # one for each layer, the outermost first
    inputs: ndarray  # the nodes whose features the first layer reads


def receptive_field(
    graph: NodeGraph, nodes: ndarray, fanouts: Sequence[Fanout | None], apart: bool = False
) -> ReceptiveField:
    """That of `nodes`, with a hop for each entry of `fanouts`, which has the innermost first.

    With `apart`, each node has a copy of its field as a group of its own.
    """
    hops: list[Hop] = []
    bounds = np.arange(len(nodes) + 1) if apart else np.array([0, len(nodes)])
    for fanout in fanouts:
        hop, nodes = hop_into(graph, nodes, fanout, bounds)
        hops.insert(0, hop)
        bounds = hop.input_bounds
    return ReceptiveField(hops, nodes)


def hop_into(
    graph: NodeGraph, nodes: ndarray, fanout: Fanout | None = None, bounds: ndarray | None = None
) -> tuple[Hop, ndarray]:
    """The edges into `nodes`, and the node of each input.

    `bounds` divides `nodes` into groups. With one group, `nodes` are the first inputs.
    """
    if nodes.min(initial=0) < 0:
        raise ValueError("a node's row cannot be negative")
    bounds, size = np.array([0, len(nodes)]) if bounds is None else bounds, len(graph)
    matrix = graph.adjacency
    ptr, others, normalised, counts = (
        _sampled(matrix, nodes, fanout) if fanout else _all(matrix, nodes)
    )
    if len(bounds) == 2:
        reached, place = np.zeros(size, bool), np.empty(size, np.int32)
        reached[others] = True
        reached[nodes] = False
        inputs = np.concatenate([nodes, np.flatnonzero(reached)])
        place[inputs] = np.arange(len(inputs))
        source, own, input_bounds = place.take(others), place[nodes], np.array([0, len(inputs)])
    else:  # each group numbers the nodes of a copy of the graph
        firsts = np.arange(len(bounds)) * size
        first = np.repeat(firsts[:-1], np.diff(bounds))
        wanted = np.concatenate([first + nodes, np.repeat(first, np.diff(ptr)) + others])
        copies, places = np.unique(wanted, return_inverse=True)
        own, source = np.split(places.astype(np.int32), [len(nodes)])
        inputs, input_bounds = copies % size, np.searchsorted(copies, firsts)
    return Hop(ptr, source, own, bounds, input_bounds, normalised, counts), inputs


#: The pointers to some nodes' edges, and the edges' source nodes, `normalised` and `counts`.
_Followed = tuple[ndarray, ndarray, ndarray, ndarray | None]


def _all(adjacency: csr_array, nodes: ndarray) -> _Followed:
    starts = adjacency.indptr[nodes]
    sizes = adjacency.indptr[nodes + 1] - starts
    ptr = np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])
    entries = np.repeat(starts - ptr[:-1], sizes)
    entries += np.arange(len(entries))
    return ptr, adjacency.indices.take(entries), adjacency.data.take(entries), None


def _sampled(adjacency: csr_array, nodes: ndarray, fanout: Fanout) -> _Followed:
    """Take a node's neighbours at even steps from a random start.

    Each then has the same chance and none comes twice, at a cost that does not grow with the
    degree. The self-loop always stays.
    """
    starts = adjacency.indptr[nodes].astype(np.int64)
    degrees = adjacency.indptr[nodes + 1] - starts - 1
    kept = np.minimum(degrees, fanout.size)
    ptr = np.concatenate([[0], np.cumsum(kept + 1)])
    target = np.repeat(np.arange(len(nodes)), kept + 1)
    place = np.arange(len(target)) - ptr[target] - 1  # −1 for the self-loop
    offsets = fanout.random.integers(np.maximum(degrees, 1))[target]
    loop, kept, degrees = place < 0, np.maximum(kept, 1)[target], degrees[target]
    entries = starts[target] + np.where(loop, 0, (offsets + place * degrees) // kept)
    entries += ~loop & (adjacency.indices[entries] >= nodes[target])  # steps over the self-loop
    others = np.where(loop, nodes[target], adjacency.indices[entries])
    counts = np.where(loop, 0, degrees / kept)
    return ptr, others, np.where(loop, 1 / (degrees + 1), adjacency.data[entries] * counts), counts
