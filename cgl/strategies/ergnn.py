"""Experience replay for GNNs."""

from functools import partial
from typing import Literal

import numpy as np

from cgl import api
from cgl.strategies._weights import sum_of_means
from cgl.strategies.replay import without_edges

_CANDIDATES, _OTHERS = 128, 16_384  # the sides of a block of distances


class ERGNN(api.Strategy):
    """From "Overcoming catastrophic forgetting in graph neural networks with experience replay"
    (Zhou and Cao, 2021).

    The loss is β L + (1 − β) L_buffer, with β = |buffer| / (|buffer| + |current|). The buffer is a
    [nodes, features] matrix, since its nodes are replayed without their edges. As in CGLB, a stage
    adds its own nodes to the buffer before it trains, and L_buffer is balanced by class if the
    benchmark is. The first stage trains on L. In the task scenario the formula is applied once for
    each old task's part of the buffer, from the oldest on, and each result is the next one's L.

    Fields:
        ergnn_sampler: `cm` keeps the nodes with the fewest nodes of other classes nearby, `mf`
            those nearest their class mean, and `random` any.
        ergnn_distance: What `cm` counts as nearby.

    Checked against:
        CGLB 0c72c93 and BeGin ff3cbdc, as `results/peers/README.md` describes. With the same
        buffer, the losses and weights equal CGLB's up to rounding, except that its first step of
        each stage has the β of the buffer before it grew. Its `cm` counts a random draw of the
        other classes' nodes, and ours counts all. Its `mf` keeps the nodes least like their class
        mean, and there we follow the paper. BeGin differs: it replays old nodes alone, with their
        edges, and exchanges the two weights. On Cora, CGLB and the grid `cglb` reach an ACC of
        96.1 ± 0.9 and 96.3 ± 1.0 in the task scenario (7 seeds), and of 90.8 ± 1.5 and 91.8 ± 1.0
        in the class scenario (7 seeds).
    """

    name = "ergnn"
    display_name = "ER-GNN"
    behaviour_version = 3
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
        self._refill(stage, offered)
        buffer, tasks = self.memory.samples, self.stage_context.tasks
        if stage == 1 or not (buffer and offered):
            return offered
        if tasks is None:
            parts = [buffer]
        else:
            parts = [buffer[tasks[buffer.labels] == task] for task in range(1, stage)]
        beta = len(buffer) / (len(buffer) + len(offered))
        chosen = offered
        for part in filter(len, parts):
            part = part.class_balanced() if self.stage_context.balanced else part
            chosen = sum_of_means(chosen, part, (beta, 1 - beta))
        return chosen

    def _refill(self, stage: int, offered: api.Samples) -> None:
        context, memory = self.stage_context, self.memory
        shuffled = offered[context.random("buffer").permutation(len(offered))]
        fresh = shuffled[~np.isin(shuffled.ids, memory.ids)]
        new = memory.admit_best(stage, fresh, partial(self._best_first, shuffled))
        memory.store(without_edges(context, new))
        memory.compact()

    def _best_first(self, current: api.Samples, candidates: api.Samples) -> np.ndarray:
        """The candidates' positions, the best first. Classes that share their places take turns."""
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
