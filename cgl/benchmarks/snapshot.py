"""One merged graph, its node features, and the samples that are cut from it."""

from functools import cached_property

import numpy as np
import pandas as pd

from cgl.data.network import PHISHING, Network
from cgl.graphs import pointers, spans
from cgl.settings import BenchmarkSettings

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


class Snapshot:
    """The graph of some transactions, with parallel edges merged and their amounts summed."""

    def __init__(self, network: Network, rows: np.ndarray) -> None:
        self._network = network
        self._size = size = len(network.accounts)
        pairs, edge, self._transactions = np.unique(
            network.sender[rows] * size + network.receiver[rows],
            return_inverse=True,
            return_counts=True,
        )
        self._source, self._target = source, target = np.divmod(pairs, size)
        self._amount = np.bincount(edge, network.amount[rows], len(pairs))
        # A link is an edge seen from one of its ends; a two-way pair gives two equal links.
        links = np.concatenate([pairs, target * size + source])
        order = np.argsort(links, kind="stable")
        self._link_edge = np.tile(np.arange(len(pairs)), 2)[order]
        self._link_end, self._link_other = np.divmod(links[order], size)
        self._link_ptr = pointers(self._link_end, size)
        self._link_is_first = np.diff(links[order], prepend=-1) != 0

    def features(self, nodes: np.ndarray, settings: BenchmarkSettings) -> np.ndarray:
        """The `FEATURES` of these accounts, each computed on the whole graph."""
        counted = self._transactions if settings.degrees == "transactions" else None
        columns = [np.bincount(self._link_end[self._link_is_first], minlength=self._size)[nodes]]
        for weight in (counted, self._amount):
            incoming = np.bincount(self._target, weight, self._size)[nodes]
            outgoing = np.bincount(self._source, weight, self._size)[nodes]
            columns += [incoming, outgoing, incoming + outgoing]
        numbers = np.stack(columns, axis=1)
        if settings.features == "log":
            numbers = np.log1p(numbers)
        label = (self._network.label[nodes] == PHISHING) & settings.label_feature
        with np.errstate(over="ignore"):  # an infinite feature fails the trial, which says so
            return np.column_stack([label, numbers]).astype(np.float32)

    def cut(
        self, centres: np.ndarray, settings: BenchmarkSettings, salt: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """One sample per centre: its accounts and its edges, with the pointers of `Graphs`.

        A sample holds every edge that touches an account fewer than `hops` steps from the centre.
        With more than one hop, an account leads to `max_neighbours` others at most.
        """
        size, edge_count = self._size, max(len(self._source), 1)
        # Nodes are kept as sample * size + account, and edges as sample * edge_count + edge.
        nodes = frontier = np.arange(len(centres)) * size + centres
        edges = np.empty(0, np.int64)
        for _ in range(settings.hops):
            links, position = spans(self._link_ptr, frontier % size)
            if settings.hops > 1:
                kept = self._ranks(links, position, salt) < settings.max_neighbours
                links, position = links[kept], position[kept]
            sample = frontier[position] // size
            edges = np.union1d(edges, sample * edge_count + self._link_edge[links])
            frontier = np.setdiff1d(sample * size + self._link_other[links], nodes)
            nodes = np.union1d(nodes, frontier)
        owner, edge = np.divmod(edges, edge_count)
        ends = owner * size + np.stack([self._source[edge], self._target[edge]])
        return (
            nodes % size,
            np.searchsorted(nodes, ends),
            pointers(nodes // size, len(centres)),
            pointers(owner, len(centres)),
        )

    def _ranks(self, links: np.ndarray, position: np.ndarray, salt: int) -> np.ndarray:
        """Each link's neighbour's place in a seeded shuffle of its account's neighbours.

        The shuffle hashes names, not indices, which accounts of later stages would shift.
        """
        first = self._link_is_first[links]
        owner, distinct = position[first], links[first]
        own = pd.util.hash_array(self._name_hash[self._link_end[distinct]] ^ np.uint64(salt))
        order = np.lexsort(
            (pd.util.hash_array(own ^ self._name_hash[self._link_other[distinct]]), owner)
        )
        rank = np.empty(len(order), np.int64)
        rank[order] = np.arange(len(order)) - np.searchsorted(owner, owner)
        return rank[np.cumsum(first) - 1]

    @cached_property
    def _name_hash(self) -> np.ndarray:
        return pd.util.hash_array(self._network.accounts)
