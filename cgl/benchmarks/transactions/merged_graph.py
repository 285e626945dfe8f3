"""One merged graph, its node features, and the samples that are cut from it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from cgl.benchmarks.transactions.merged_edges import MergedEdges
from cgl.common.arrays import distinct, pointers, spans
from cgl.io.transactions.network import PHISHING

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


class MergedGraph:
    """The graph of some transactions, with parallel edges merged and their amounts summed.

    It keeps a flag for each of the network's edges and five numbers for each account of its own,
    so that all merged graphs of a large network fit in memory together.
    """

    def __init__(self, pairs: MergedEdges, rows: slice | np.ndarray, degrees: str) -> None:
        self._pairs, self._network = pairs, pairs.network
        size, edge = len(self._network.accounts), pairs.edge_of[rows].astype(np.intp)
        self._has = np.zeros(len(pairs), bool)
        self._has[edge] = True
        edges = np.flatnonzero(self._has)
        amount = np.bincount(edge, self._network.amount[rows], len(pairs))[edges]
        accounts = [each[edges].astype(np.intp) for each in (pairs.target, pairs.source)]
        seen = np.zeros(size + 1, bool)  # the last stands for all others, and gets a row of 0s
        seen[accounts[0]] = seen[accounts[1]] = seen[size] = True
        active = np.flatnonzero(seen)
        row = np.empty(size + 1, np.int32)
        row[active] = np.arange(len(active))
        ends = [row[each].astype(np.intp) for each in accounts]

        def totals(weights: np.ndarray | None) -> list[np.ndarray]:
            return [np.bincount(end, weights, len(active)) for end in ends]

        degree = totals(None)
        mutual = pairs.two_way[self._has[pairs.two_way] & self._has[pairs.reverse[pairs.two_way]]]
        neighbours = np.add(*degree) - np.bincount(row[pairs.source[mutual]], None, len(active))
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

    def cut(
        self, centres: np.ndarray, hops: int, max_neighbours: int, salt: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """One sample per centre: its accounts and its edges, with the pointers of `Graphs`.

        A sample holds every edge that touches an account fewer than `hops` steps from the centre.
        With more than one hop, an account leads to `max_neighbours` others at most.
        """
        pairs, most = self._pairs, max_neighbours if hops > 1 else None

        def follow(reached: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            accounts, which = np.unique(reached, return_inverse=True)  # a hub is in many samples
            links, owner = spans(pairs.link_ptr, accounts)
            present = self._has[pairs.link_edge[links]]
            links, owner = followed_links(
                pairs, accounts, links[present], owner[present], most, salt
            )
            chosen, position = spans(pointers(owner, len(accounts)), which)
            return links[chosen], position

        return cut_samples(pairs, centres, hops, follow)


def feature_rows(
    label: np.ndarray, counts: np.ndarray, amounts: np.ndarray, log: bool
) -> np.ndarray:
    """The `FEATURES`, from the neighbours, the degrees in and out, and the amounts in and out."""
    numbers = np.column_stack([counts, counts[:, 1:].sum(axis=1), amounts, amounts.sum(axis=1)])
    with np.errstate(over="ignore"):  # an infinite feature fails the trial, which says so
        return np.column_stack([label, np.log1p(numbers) if log else numbers]).astype(np.float32)


def cut_samples(
    pairs: MergedEdges,
    centres: np.ndarray,
    hops: int,
    follow: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]],
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Walk out from each centre.

    `follow` gets accounts and the sample that each is in. It returns the links that lead on from
    them, and for each link the position of its account.
    """
    size, edge_count = len(pairs.network.accounts), len(pairs)
    # Nodes are kept as sample * size + account, and edges as sample * edge_count + edge.
    nodes = frontier = np.arange(len(centres)) * size + centres
    edges = np.empty(0, np.int64)
    for _ in range(hops):
        links, position = follow(frontier % size, frontier // size)
        sample = frontier[position] // size
        edges = distinct(edges, sample * edge_count + pairs.link_edge[links])
        reached = distinct(sample * size + pairs.link_other[links])
        frontier = reached[~np.isin(reached, nodes, assume_unique=True)]
        nodes = distinct(nodes, frontier)
    owner, edge = np.divmod(edges, edge_count)
    ends = owner * size + np.stack([pairs.source[edge], pairs.target[edge]])
    return (
        nodes % size,
        np.searchsorted(nodes, ends),
        pointers(nodes // size, len(centres)),
        pointers(owner, len(centres)),
    )


def followed_links(
    pairs: MergedEdges,
    accounts: np.ndarray,
    links: np.ndarray,
    owner: np.ndarray,
    most: int | None,
    salt: int,
) -> tuple[np.ndarray, np.ndarray]:
    """The links to the first `most` in a seeded shuffle of each account's neighbours, and owners.

    The shuffle hashes names, not indices, which accounts of later stages would shift.
    """
    if most is None:
        return links, owner
    other, names = pairs.link_other[links], pairs.name_hash
    first = (np.diff(owner, prepend=-1) != 0) | (np.diff(other, prepend=-1) != 0)
    owners = owner[first]
    own = pd.util.hash_array(names[accounts] ^ np.uint64(salt))[owners]
    order = np.lexsort((pd.util.hash_array(own ^ names[other[first]]), owners))
    rank = np.empty(len(order), np.int64)
    rank[order] = np.arange(len(order)) - np.searchsorted(owners, owners)
    kept = rank[np.cumsum(first) - 1] < most
    return links[kept], owner[kept]
