"""Experience replay for GNNs."""

from typing import Any, Literal

import numpy as np

from cgl import api

_CHUNK_MB, _BLOCK = 32, 512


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
    sample_kinds = ("node",)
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
        shared = settings.memory_budget >= 0
        self._budget = settings.memory_budget if shared else settings.ergnn_budget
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
        shared, budget = self.settings.memory_budget >= 0, self._budget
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
        return self._neighbours(candidates, others, near)

    def _neighbours(self, candidates: Any, others: Any, near: float) -> np.ndarray:
        """How many of the others are near each candidate, or ∞ if that is too many to be kept.

        Counting stops for a candidate once a full budget of earlier ones has no more than it.
        So most candidates meet few of the others, and the choice is that of a full count.
        """
        counts, limit, budget = np.full(candidates.shape[0], np.inf), np.inf, self._budget
        for block in np.split(np.arange(len(counts)), range(budget or 1, len(counts), _BLOCK)):
            rows, found, seen = block, np.zeros(len(block)), 0
            while limit and len(rows) and seen < others.shape[0]:
                some = others[seen : (seen := 2 * seen + _BLOCK)]
                chunks = self._distances(candidates[rows], some, working_memory=_CHUNK_MB)
                found += np.concatenate([(each < near).sum(axis=1) for each in chunks])
                rows, found = rows[found < limit], found[found < limit]
            if not (limit and budget):
                break
            counts[rows] = found
            limit = np.sort(counts[np.isfinite(counts)])[:budget][-1]
        return counts
