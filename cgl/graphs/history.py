"""Timed edges, indexed so that the latest ones before any row are found at once.

It takes about 40 bytes for each edge, and has no matrix of all pairs.
"""

from typing import NamedTuple, Self

import numpy as np

from cgl.common.arrays import bisected, pointers


class RowLists(NamedTuple):
    """Owner i has the rows `rows[ptr[i]:ptr[i + 1]]`, in rising order."""

    ptr: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, owners: np.ndarray, rows: np.ndarray, count: int) -> Self:
        """From rising rows, and the one of `count` owners that each belongs to."""
        order = np.argsort(owners, kind="stable")
        return cls(pointers(owners, count).astype(np.int32), rows[order].astype(np.int32))

    def stops(self, owners: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """For each owner, the place in `rows` at which its rows before its cut end."""
        first, end = self.ptr[owners], self.ptr[owners + 1]
        return bisected(first, end, lambda own, places: self.rows[places] < cuts[own])

    def latest(self, owners: np.ndarray, cuts: np.ndarray, count: int) -> np.ndarray:
        """[owners, count]: their last rows before their cuts, the newest first, and then −1."""
        places = self.stops(owners, cuts)[:, None] - np.arange(1, count + 1)
        return np.where(places >= self.ptr[owners, None], self.rows[np.maximum(places, 0)], -1)


class History(NamedTuple):
    """Lists of rows by node and by pair. An edge with no direction is listed in both."""

    sent: RowLists  # by source
    received: RowLists  # by target
    met: RowLists  # by node, the rows in which it has an edge with another for the first time
    contacts: RowLists  # by ordered pair. One further owner, the last, stands for all others
    pair_keys: np.ndarray  # source × nodes + target of those pairs, in rising order
    #: [rows] the first row of a later time. Ages count from it, so that the order in which the rows
    #: of one time happen to stand has no effect.
    later: np.ndarray

    @classmethod
    def of(cls, ends: np.ndarray, time: np.ndarray, size: int, directed: bool) -> Self:
        """From [2, rows] edges in order of time, among `size` nodes."""
        rows = np.arange(ends.shape[1], dtype=np.int32)
        low, high = np.sort(ends, axis=0)
        first = np.sort(np.unique(low.astype(np.int64) * size + high, return_index=True)[1])
        first = first[low[first] != high[first]]
        met = RowLists.of(ends[:, first].T.ravel(), np.repeat(first, 2), size)
        sources, targets = ends
        if not directed:
            sources, targets, rows = ends.T.ravel(), ends[::-1].T.ravel(), np.repeat(rows, 2)
        keys, pair = np.unique(sources.astype(np.int64) * size + targets, return_inverse=True)
        sent = RowLists.of(sources, rows, size)
        received = RowLists.of(targets, rows, size) if directed else sent
        later = np.searchsorted(time, time, side="right").astype(np.int32)
        return cls(sent, received, met, RowLists.of(pair, rows, len(keys) + 1), keys, later)

    def pairs(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each ordered pair as an owner of `contacts`."""
        known, keys = self.pair_keys, sources.astype(np.int64) * (len(self.met.ptr) - 1) + targets
        places = np.searchsorted(known, keys)
        found = known[np.minimum(places, len(known) - 1)] == keys
        return np.where(found, places, len(known)).astype(np.int32)
