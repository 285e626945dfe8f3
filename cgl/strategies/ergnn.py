"""Experience replay for GNNs."""

from typing import Any, Literal

import numpy as np

from cgl import api

_CHUNK_MB = 32


class ERGNN(api.Strategy):
    """From "Overcoming catastrophic forgetting in graph neural networks with experience replay"
    (Zhou and Cao, 2021).

    The loss is β L + (1 − β) L_buffer, with β = |buffer| / (|buffer| + |current|). The buffer is a
    [nodes, features] matrix, since its nodes are replayed without their edges.

    Fields:
        ergnn_budget: How many nodes of each class a stage adds to the buffer, at most.
        memory_budget: Hold this many of each class instead, over all stages together.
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
    memory_field = "ergnn_budget"

    class Fields(api.MemoryFields):
        ergnn_budget: int = api.Field(100, ge=1)
        ergnn_sampler: Literal["cm", "mf", "random"] = "cm"
        ergnn_distance: float = api.Field(0.5, gt=0)

    def __init__(self, settings: Any) -> None:
        from sklearn.metrics import pairwise_distances_chunked  # slow to import, so not timed

        super().__init__(settings)
        self._distances = pairwise_distances_chunked
        self.buffer: api.Samples | None = None

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        buffer = offered[:0] if self.buffer is None else self.buffer
        shuffled = offered[self.stage_context.random("buffer").permutation(len(offered))]
        kept = self._refilled(buffer, shuffled)
        self.buffer = self.stage_context.make_samples(kept.propagated(0), kept.labels, kept.ids)
        if not ((held := len(buffer)) and (current := len(offered))):
            return offered
        # The engine takes the mean over both parts, so these weights give β and 1 − β.
        return offered.weighted(offered.weights * held / current) + buffer.weighted(current / held)

    def _refilled(self, buffer: api.Samples, shuffled: api.Samples) -> api.Samples:
        x, y, fresh = shuffled.propagated(0), shuffled.labels, ~np.isin(shuffled.ids, buffer.ids)
        shared = self.settings.memory_budget >= 0
        budget = self.settings.memory_budget if shared else self.settings.ergnn_budget
        for label in np.unique(y[fresh]):
            candidates = shuffled[fresh & (y == label)]
            if shared:  # those of earlier stages compete for the same places
                own = buffer.labels == label
                buffer, candidates = buffer[~own], buffer[own] + candidates
                order = self.stage_context.random(f"class {label}").permutation(len(candidates))
                candidates = candidates[order]
            if len(candidates) > budget:
                rank = self.rank(candidates.propagated(0), x[y == label], x[y != label])
                candidates = candidates[np.argsort(rank, kind="stable")[:budget]]
            buffer += candidates
        return buffer

    def rank(self, candidates: Any, own: Any, others: Any) -> np.ndarray:
        """Score candidates by the features of their own class and of the others. Lowest is best."""
        sampler, near = self.settings.ergnn_sampler, self.settings.ergnn_distance
        if sampler == "mf":
            return np.vstack(list(self._distances(candidates, own.mean(axis=0)[None])))[:, 0]
        if sampler == "random" or not others.shape[0]:
            return np.zeros(candidates.shape[0])
        chunks = self._distances(candidates, others, working_memory=_CHUNK_MB)
        return np.concatenate([(chunk < near).sum(axis=1) for chunk in chunks])
