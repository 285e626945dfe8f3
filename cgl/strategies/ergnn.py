"""Experience replay for GNNs."""

from typing import Any, Literal

import numpy as np
from scipy import sparse

from cgl import api

_CHUNK_MB = 32


class ERGNN(api.Strategy):
    """From "Overcoming catastrophic forgetting in graph neural networks with experience replay"
    (Zhou and Cao, 2021).

    The loss is β L + (1 − β) L_buffer, with β = |buffer| / (|buffer| + |current|). The buffer is a
    [nodes, features] matrix, since its nodes are replayed without their edges.

    Fields:
        ergnn_budget: How many nodes of each class a stage adds to the buffer, at most.
        ergnn_sampler: `cm` keeps the nodes with the fewest nodes of other classes nearby, `mf`
            those nearest their class mean, and `random` any.
        ergnn_distance: What `cm` counts as nearby.
    """

    name = "ergnn"
    display_name = "ER-GNN"
    needs_shared_graph = (
        "it replays single nodes without their edges, and a sample there is a subgraph"
    )
    unused_fields = (({"ergnn_sampler": ["mf", "random"]}, ["ergnn_distance"]),)

    class Fields(api.Fields):
        ergnn_budget: int = api.Field(100, ge=1)
        ergnn_sampler: Literal["cm", "mf", "random"] = "cm"
        ergnn_distance: float = api.Field(0.5, gt=0)

    def __init__(self, settings: Any) -> None:
        from sklearn.metrics import pairwise_distances_chunked  # slow to import, so not timed

        super().__init__(settings)
        self._distances = pairwise_distances_chunked
        self.ids, self.labels = np.empty(0, str), np.empty(0, np.int64)
        self.rows: list[Any] = []

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        chosen = offered
        if (held := len(self.ids)) and (current := len(offered)):
            dense = isinstance(self.rows[0], np.ndarray)
            x = np.vstack(self.rows) if dense else sparse.vstack(self.rows)
            buffer = self.stage_context.make_samples(x, self.labels, self.ids)
            # The engine takes the mean over both parts, so these weights give β and 1 − β.
            chosen = offered.weighted(offered.weights * held / current) + buffer.weighted(
                current / held
            )
        self._fill(offered[self.stage_context.random("buffer").permutation(len(offered))])
        return chosen

    def _fill(self, shuffled: api.Samples) -> None:
        x, y, ids = shuffled.propagated(0), shuffled.labels, shuffled.ids
        budget, fresh = self.settings.ergnn_budget, ~np.isin(ids, self.ids)
        for label in np.unique(y[fresh]):
            rows = np.flatnonzero(fresh & (y == label))
            if len(rows) > budget:
                rank = self.rank(x[rows], x[y == label], x[y != label])
                rows = rows[np.argsort(rank, kind="stable")[:budget]]
            self.ids, self.labels = np.append(self.ids, ids[rows]), np.append(self.labels, y[rows])
            self.rows.append(x[rows])

    def rank(self, candidates: Any, own: Any, others: Any) -> np.ndarray:
        """Score candidates by the features of their own class and of the others. Lowest is best."""
        sampler, near = self.settings.ergnn_sampler, self.settings.ergnn_distance
        if sampler == "mf":
            return np.vstack(list(self._distances(candidates, own.mean(axis=0)[None])))[:, 0]
        if sampler == "random" or not others.shape[0]:
            return np.zeros(candidates.shape[0])
        chunks = self._distances(candidates, others, working_memory=_CHUNK_MB)
        return np.concatenate([(chunk < near).sum(axis=1) for chunk in chunks])
