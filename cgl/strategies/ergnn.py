"""Experience replay for GNNs (Zhou and Cao, 2021)."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy import sparse

from cgl.data.stream import Features
from cgl.node_graphs import Moment, NodeGraph, NodeSamples
from cgl.strategies._base import Strategy

if TYPE_CHECKING:
    from cgl.settings import Settings

_CHUNK_MB = 32


class ERGNN(Strategy):
    """β L + (1 − β) L_buffer, with β = |buffer| / (|buffer| + |current|).

    Each step adds up to `ergnn_budget` nodes of each class. They are replayed with no edges.
    """

    fields = ("ergnn_budget", "ergnn_sampler", "ergnn_distance")
    refuses: ClassVar = {
        "phishing": "it replays single nodes without their edges, and a sample there is a subgraph"
    }

    def __init__(self, settings: "Settings") -> None:
        from sklearn.metrics import pairwise_distances_chunked  # slow to import, so not timed

        super().__init__(settings)
        self._distances = pairwise_distances_chunked
        self._nodes = self._y = np.empty(0, np.int64)
        self._x: list[Features] = []

    @classmethod
    def idle(cls, settings: "Settings") -> set[str]:
        return set() if settings.ergnn_sampler == "cm" else {"ergnn_distance"}

    def choose(self, moment: Moment) -> list[NodeSamples]:
        step, nodes = moment.step, self.current(moment)
        parts = [step.samples(nodes)]
        if (held := len(self._nodes)) and len(nodes):
            x = np.vstack(self._x) if isinstance(self._x[0], np.ndarray) else sparse.vstack(self._x)
            # The engine takes the mean over both parts, so these weights give β and 1 − β.
            weight = np.full(held, len(nodes) / held)
            buffer = NodeSamples(NodeGraph.lone(x), np.arange(held), self._y, weight)
            parts = [step.samples(nodes, held / len(nodes)), buffer]
        self._fill(moment, nodes)
        return parts

    def _fill(self, moment: Moment, nodes: np.ndarray) -> None:
        nodes = moment.random("buffer").permutation(nodes)  # which settles ties
        x, y = moment.step.graph.x[nodes], moment.step.label[nodes]
        budget, fresh = self.settings.ergnn_budget, ~np.isin(nodes, self._nodes)
        for label in np.unique(y[fresh]):
            rows = np.flatnonzero(fresh & (y == label))
            if len(rows) > budget:
                rank = self._rank(x[rows], x[y == label], x[y != label])
                rows = rows[np.argsort(rank, kind="stable")[:budget]]
            self._nodes, self._y = np.append(self._nodes, nodes[rows]), np.append(self._y, y[rows])
            self._x.append(x[rows])

    def _rank(self, candidates: Features, own: Features, others: Features) -> np.ndarray:
        """Lowest is best: the distance to the class mean, or how many of other classes are near."""
        sampler, near = self.settings.ergnn_sampler, self.settings.ergnn_distance
        if sampler == "mf":
            return np.vstack(list(self._distances(candidates, own.mean(axis=0)[None])))[:, 0]
        if sampler == "random" or not others.shape[0]:
            return np.zeros(candidates.shape[0])
        chunks = self._distances(candidates, others, working_memory=_CHUNK_MB)
        return np.concatenate([(chunk < near).sum(axis=1) for chunk in chunks])
