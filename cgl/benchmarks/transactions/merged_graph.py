"""One merged graph, its node features, and the samples that are cut from it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgl.benchmarks.transactions.merged_edges import MergedEdges
from cgl.common.arrays import distinct, pointers, spans
from cgl.io.transactions.network import PHISHING, TransactionNetwork
from cgl.tasks.graph.samples import Graphs

FEATURES = (
    "label",
    "neighbours",
    "in_degree",
    "out_degree",
    "degree",
    "in_amount",
    "out_amount",
    "amount",
)


class Subgraphs(NamedTuple):
    """The accounts and the edges around some centres, laid out as in `Graphs`."""

    nodes: np.ndarray
    edges: np.ndarray
    node_ptr: np.ndarray
    edge_ptr: np.ndarray

    def samples(self, network: TransactionNetwork, centres: np.ndarray, x: np.ndarray) -> Graphs:
        """With `x` as the features of `nodes`. Each has its centre's label, and the weight 1."""
        return Graphs(
            x=x,
            edges=self.edges,
            node_ptr=self.node_ptr,
            edge_ptr=self.edge_ptr,
            centre=np.flatnonzero(self.nodes == np.repeat(centres, np.diff(self.node_ptr))),
            y=(network.label[centres] == PHISHING).astype(np.int64),
            weight=np.ones(len(centres), np.float32),
            names=network.accounts[centres].astype(str),
        )


class MergedGraph:
    """The graph of some transactions, with parallel edges merged and their amounts summed.

    It keeps a flag for each of the network's edges and five numbers for each account of its own,
    so that all merged graphs of a large network fit in memory together.
    """

    def __init__(self, merged: MergedEdges, rows: slice | np.ndarray, degrees: str) -> None:
        self._merged, self._network = merged, merged.network
        size, edge = len(self._network.accounts), merged.edge_of[rows].astype(np.intp)
        self._has = np.zeros(len(merged), bool)
        self._has[edge] = True
        edges = np.flatnonzero(self._has)
        amount = np.bincount(edge, self._network.amount[rows], len(merged))[edges]
        accounts = [each[edges].astype(np.intp) for each in (merged.target, merged.source)]
        seen = np.zeros(size + 1, bool)  # the last stands for all others, and gets a row of 0s
        seen[accounts[0]] = seen[accounts[1]] = seen[size] = True
        active = np.flatnonzero(seen)
        row = np.empty(size + 1, np.int32)
        row[active] = np.arange(len(active))
        ends = [row[each].astype(np.intp) for each in accounts]

        def totals(weights: np.ndarray | None) -> list[np.ndarray]:
            return [np.bincount(end, weights, len(active)) for end in ends]

        degree = totals(None)
        two_way = merged.two_way
        mutual = two_way[self._has[two_way] & self._has[merged.reverse[two_way]]]
        neighbours = np.add(*degree) - np.bincount(row[merged.source[mutual]], None, len(active))
        if degrees == "transactions":
            degree = totals(np.bincount(edge)[edges])
        self._active = active.astype(np.int32)
        self._counts = np.array([neighbours, *degree], np.int32).T
        self._amounts = np.array(totals(amount), np.float64).T

    def features(self, nodes: np.ndarray, log: bool, label_feature: bool) -> np.ndarray:
        """The `FEATURES` of these accounts, each computed on the whole graph."""
        row = np.searchsorted(self._active, nodes.astype(np.int32))
        row[self._active[row] != nodes] = -1
        label = (self._network.label[nodes] == PHISHING) & label_feature
        return feature_rows(label, self._counts[row], self._amounts[row], log)

    def cut(self, centres: np.ndarray, hops: int, max_neighbours: int, salt: int) -> Subgraphs:
        """The subgraph around each centre.

        A sample holds every edge that touches an account fewer than `hops` steps from the centre.
        With more than one hop, an account leads to `max_neighbours` others at most.
        """
        merged, most = self._merged, max_neighbours if hops > 1 else None

        def follow(reached: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            accounts, which = np.unique(reached, return_inverse=True)  # a hub is in many samples
            halves, owner = spans(merged.half_ptr, accounts)
            present = self._has[merged.edge_of_half[halves]]
            halves, owner = sampled_halves(
                merged, accounts, halves[present], owner[present], most, salt
            )
            chosen, position = spans(pointers(owner, len(accounts)), which)
            return halves[chosen], position

        return cut_subgraphs(merged, centres, hops, follow)


def feature_rows(
    label: np.ndarray, counts: np.ndarray, amounts: np.ndarray, log: bool
) -> np.ndarray:
    """The `FEATURES`, from the neighbours, the degrees in and out, and the amounts in and out."""
    numbers = np.column_stack([counts, counts[:, 1:].sum(axis=1), amounts, amounts.sum(axis=1)])
    with np.errstate(over="ignore"):  # an infinite feature fails the trial, which says so
        return np.column_stack([label, np.log1p(numbers) if log else numbers]).astype(np.float32)


def cut_subgraphs(
    merged: MergedEdges,
    centres: np.ndarray,
    hops: int,
    follow: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
) -> Subgraphs:
    """Walk out from each centre.

    `follow` gets accounts and the sample that each is in. It returns the half-edges that lead on
    from them, and for each half-edge the position of its account.
    """
    size, edge_count = len(merged.network.accounts), len(merged)
    # Nodes are kept as sample * size + account, and edges as sample * edge_count + edge.
    nodes = frontier = np.arange(len(centres)) * size + centres
    edges = np.empty(0, np.int64)
    for _ in range(hops):
        halves, position = follow(frontier % size, frontier // size)
        sample = frontier[position] // size
        edges = distinct(edges, sample * edge_count + merged.edge_of_half[halves])
        reached = distinct(sample * size + merged.other_end[halves])
        frontier = reached[~np.isin(reached, nodes, assume_unique=True)]
        nodes = distinct(nodes, frontier)
    owner, edge = np.divmod(edges, edge_count)
    ends = owner * size + np.stack([merged.source[edge], merged.target[edge]])
    return Subgraphs(
        nodes % size,
        np.searchsorted(nodes, ends),
        pointers(nodes // size, len(centres)),
        pointers(owner, len(centres)),
    )


def sampled_halves(
    merged: MergedEdges,
    accounts: np.ndarray,
    halves: np.ndarray,
    owner: np.ndarray,
    most: int | None,
    salt: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Keep the half-edges to the first `most` in a seeded shuffle of each account's neighbours.

    `owner` has the position in `accounts` of each half-edge's account, and is filtered with them.
    The shuffle hashes names, not indices, which accounts of later stages would shift.
    """
    if most is None:
        return halves, owner
    other, names = merged.other_end[halves], merged.name_hash
    first = (np.diff(owner, prepend=-1) != 0) | (np.diff(other, prepend=-1) != 0)
    owners = owner[first]
    own = pd.util.hash_array(names[accounts] ^ np.uint64(salt))[owners]
    order = np.lexsort((pd.util.hash_array(own ^ names[other[first]]), owners))
    rank = np.empty(len(order), np.int64)
    rank[order] = np.arange(len(order)) - np.searchsorted(owners, owners)
    kept = rank[np.cumsum(first) - 1] < most
    return halves[kept], owner[kept]
