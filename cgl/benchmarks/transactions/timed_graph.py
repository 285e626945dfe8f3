"""Samples that each see the network as it was at a moment of their own."""

from functools import cached_property

import numpy as np
import pandas as pd

from cgl.benchmarks.transactions.merged_edges import MergedEdges
from cgl.benchmarks.transactions.merged_graph import (
    Subgraphs,
    cut_subgraphs,
    feature_rows,
    sampled_halves,
)
from cgl.common.arrays import spans


class TimedGraph:
    """Gives the samples of a `MergedGraph` of the transactions before any moment, but builds none.

    A moment is the number of transactions that have happened, since they are in order of time.
    """

    def __init__(self, merged: MergedEdges) -> None:
        self._merged, self._network = merged, merged.network

    def cut(
        self, centres: np.ndarray, moments: np.ndarray, hops: int, max_neighbours: int, salt: int
    ) -> Subgraphs:
        """As `MergedGraph.cut`, with a moment for each centre."""
        merged, most = self._merged, max_neighbours if hops > 1 else None

        def follow(accounts: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            halves, owner = spans(merged.half_ptr, accounts)
            present = self._first[merged.edge_of_half[halves]] < moments[samples][owner]
            return sampled_halves(merged, accounts, halves[present], owner[present], most, salt)

        return cut_subgraphs(merged, centres, hops, follow)

    def features(
        self, nodes: np.ndarray, moments: np.ndarray, degrees: str, log: bool
    ) -> np.ndarray:
        """As `MergedGraph.features`, with a moment for each node, and never with the label."""
        network, merged, first = self._network, self._merged, self._first
        totals = _Totals(nodes, moments, len(network.accounts), len(network.time))
        rows = np.arange(len(network.time))
        amounts = [
            totals.of(end, rows, network.amount) for end in (network.receiver, network.sender)
        ]
        incoming, outgoing = (totals.of(end, first) for end in (merged.target, merged.source))
        two_way = merged.two_way
        both_exist = np.maximum(first[two_way], first[merged.reverse[two_way]])
        neighbours = incoming + outgoing - totals.of(merged.source[two_way], both_exist)
        if degrees == "transactions":
            incoming, outgoing = (
                totals.of(end, rows) for end in (network.receiver, network.sender)
            )
        counts = np.column_stack([neighbours, incoming, outgoing])
        return feature_rows(np.zeros(len(nodes)), counts, np.column_stack(amounts), log)

    @cached_property
    def _first(self) -> np.ndarray:
        """The first transaction of each edge."""
        edge_of = self._merged.edge_of
        first = np.full(len(self._merged), len(edge_of))
        np.minimum.at(first, edge_of, np.arange(len(edge_of)))
        return first


class _Totals:
    """Sums over the events that some accounts have had before some moments.

    Each event is added to the first moment of its account that lies after it, and the moments of
    one account are then summed up. So the events need no sorting.
    """

    def __init__(self, nodes: np.ndarray, moments: np.ndarray, accounts: int, end: int) -> None:
        self._span = end + 1
        self._keys, self._asked = np.unique(nodes * self._span + moments, return_inverse=True)
        self._latest = np.zeros(accounts, np.int64)
        np.maximum.at(self._latest, nodes, moments)

    def of(self, owner: np.ndarray, row: np.ndarray, value: np.ndarray | None = None) -> np.ndarray:
        """From each event's account, transaction and value, which is 1 unless it is given."""
        counted = np.flatnonzero(row < self._latest[owner])
        keys = owner[counted].astype(np.int64) * self._span + row[counted]
        places = np.searchsorted(self._keys, keys, side="right")
        sums = np.bincount(places, None if value is None else value[counted], len(self._keys))
        return pd.Series(sums).groupby(self._keys // self._span).cumsum().to_numpy()[self._asked]
