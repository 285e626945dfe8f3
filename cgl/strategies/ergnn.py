"""Experience replay for GNNs."""

from functools import partial
from typing import Literal

import numpy as np

from cgl import api
from cgl.strategies.replay import without_edges

_CANDIDATES, _OTHERS = 128, 16_384  # the sides of a block of distances


class ERGNN(api.Strategy):
    """From "Overcoming catastrophic forgetting in graph neural networks with experience replay"
    (Zhou and Cao, 2021).

    The loss is β L + (1 − β) L_buffer, with β = |buffer| / (|buffer| + |current|). The buffer is a
    [nodes, features] matrix, since its nodes are replayed without their edges.

    Fields:
        ergnn_sampler: `cm` keeps the nodes with the fewest nodes of other classes nearby, `mf`
            those nearest their class mean, and `random` any.
        ergnn_distance: What `cm` counts as nearby.
    """

    name = "ergnn"
    display_name = "ER-GNN"
    behaviour_version = 2
    sample_kinds = ("node",)
    needs_shared_graph = (
        "it replays single nodes without their edges, and a sample there is a subgraph"
    )
    unused_fields = (({"ergnn_sampler": ["mf", "random"]}, ["ergnn_distance"]),)

    class Fields(api.Memory.Fields):
        memory_per: api.MemoryPer = "class_and_stage"
        ergnn_sampler: Literal["cm", "mf", "random"] = "cm"
        ergnn_distance: float = api.Field(0.5, gt=0)

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        self.memory = api.Memory(settings.memory_budget, settings.memory_per)

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        buffer = self.memory.samples or offered[:0]
        self._refill(stage, offered)
        held, current = len(buffer), len(offered)
        if not (held and current):
            return offered
        # The engine takes the mean over both parts, so these weights give β and 1 − β.
        return offered.weighted(offered.weights * held / current) + buffer.weighted(current / held)

    def _refill(self, stage: int, offered: api.Samples) -> None:
        context, memory = self.stage_context, self.memory
        shuffled = offered[context.random("buffer").permutation(len(offered))]
        fresh = shuffled[~np.isin(shuffled.ids, memory.ids)]
        new = memory.admit_best(stage, fresh, partial(self._best_first, shuffled))
        memory.store(without_edges(context, new))
        memory.compact()

    def _best_first(self, current: api.Samples, candidates: api.Samples) -> np.ndarray:
        """The candidates' positions. Classes that share their places take turns."""
        turn = np.empty(len(candidates), np.int64)
        for label in np.unique(candidates.labels):
            own = np.flatnonzero(candidates.labels == label)
            if not self.memory.per_stage:  # so that no tie favours the nodes of earlier stages
                own = own[self.stage_context.random(f"class {label}").permutation(len(own))]
            scores = self._scores(candidates[own], current)
            turn[own[np.argsort(scores, kind="stable")]] = np.arange(len(own))
        return np.argsort(turn, kind="stable")

    def _scores(self, candidates: api.Samples, current: api.Samples) -> np.ndarray:
        """Score candidates of one class against the stage's nodes. The lowest is the best."""
        settings, x = self.settings, candidates.propagated(0)
        same = current.labels == candidates.labels[0]
        if settings.ergnn_sampler == "mf":
            own = current[same].propagated(0) if same.any() else x
            return distances(x, own.mean(axis=0)[None])[:, 0]
        if settings.ergnn_sampler == "cm":
            others = current[~same].propagated(0)
            return count_near(x, others, settings.ergnn_distance, self.memory.budget)
        return np.zeros(len(candidates))


def count_near(
    candidates: api.Features, others: api.Features, radius: float, wanted: int
) -> np.ndarray:
    """How many of the others lie within `radius` of each candidate.

    Counting ends once `wanted` candidates have none, as no later one can beat them. The rest get ∞.
    """
    counts = np.full(candidates.shape[0], np.inf)
    for start in range(0, len(counts), _CANDIDATES):
        if np.count_nonzero(counts == 0) >= wanted:
            break
        rows = slice(start, start + _CANDIDATES)
        counts[rows] = 0
        for first in range(0, others.shape[0], _OTHERS):
            block = distances(candidates[rows], others[first : first + _OTHERS])
            counts[rows] += (block < radius).sum(axis=1)
    return counts


def distances(a: api.Features, b: api.Features) -> np.ndarray:
    """The Euclidean distance from each row of `a` to each row of `b`, dense or sparse."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    products = a @ b.T
    products = products if isinstance(products, np.ndarray) else products.toarray()
    squares = (a * a).sum(axis=1)[:, None] - 2 * products + (b * b).sum(axis=1)
    return np.sqrt(np.maximum(squares, 0).astype(np.float32))
