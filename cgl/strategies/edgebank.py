"""A reference row for links that remembers edges."""

from typing import Literal

import numpy as np

from cgl import api
from cgl.strategies._pair_rules import HistoryRule

_WINDOW_SHARE = 0.15


class EdgeBank(HistoryRule):
    """From "Towards better evaluation for dynamic link prediction" (Poursafaei et al., 2022).

    A pair scores 1 if its memory of the earlier stages has the edge, and else 0. The memories are
    those of DyGLib (Yu et al., 2023).

    Fields:
        edgebank_memory: Which edges it remembers. `unlimited` keeps all, and `window` those of the
            latest 15% of the events. `repeat_window` keeps those of a period as long as a pair's
            mean gap, averaged over all pairs, with 0 for a pair of one event. `frequent` keeps the
            pairs that have at least the mean number of events.
        edgebank_directed: Whether an edge counts in its own direction alone. It is on under the
            protocol `dyglib`.
    """

    name = "edgebank"
    display_name = "EdgeBank"

    class Fields(api.Fields):
        edgebank_memory: Literal["unlimited", "window", "repeat_window", "frequent"] = "unlimited"
        edgebank_directed: bool = False

    def scores(self, pairs: api.Pairs) -> np.ndarray:
        found = np.zeros(len(pairs), bool)
        for own, edges in pairs.by_stage():
            if len(edges.times):
                memory = np.sort(self._kept(self._keys(edges.sources, edges.targets), edges.times))
                keys = self._keys(pairs.sources[own], pairs.targets[own])
                found[own] = memory.take(np.searchsorted(memory, keys), mode="clip") == keys
        return found

    def _keys(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if not self.settings.edgebank_directed:
            sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
        return (sources.astype(np.int64) << 32) + targets

    def _kept(self, keys: np.ndarray, times: np.ndarray) -> np.ndarray:
        """From the pair and the time of each event, the pairs that it remembers."""
        memory = self.settings.edgebank_memory
        if memory == "unlimited":
            return keys
        if memory == "window":
            return keys[times >= np.quantile(times, 1 - _WINDOW_SHARE)]
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        counts = np.diff(firsts, append=len(keys))
        if memory == "frequent":
            return keys[order[firsts[counts >= counts.mean()]]]
        spans = times[order[firsts + counts - 1]] - times[order[firsts]]
        return keys[times >= times[-1] - np.mean(spans / np.maximum(counts - 1, 1))]
