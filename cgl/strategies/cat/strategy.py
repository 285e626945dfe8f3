"""Condense and train."""

from typing import Any, Literal

import numpy as np
from scipy import sparse

from cgl import api
from cgl.strategies._quotas import class_quotas


class CaT(api.Strategy):
    """From "CaT: balanced continual graph learning with graph condensation" (Liu, Qiu and Huang,
    2023).

    Before a stage trains, its nodes are condensed into a [budget, features] matrix X̃ with no
    edges. X̃ minimises Σ_c (n_c / max n) ‖mean_c f(ÂX) − mean_c f(X̃)‖² for random encoders f, whose
    outputs have length 1. The loss is L, on the condensed nodes of all stages so far.

    The paper's classes never come back. Where one does, its condensed nodes join its new real ones,
    with the weight of the nodes that they stand for, and are condensed again.

    Fields:
        memory_budget: Condensed nodes for each class.
        cat_split: `equal` gives each class that many. With `share`, a stage's classes divide their
            total by their size, as in the paper.
        cat_steps: The steps of Adam on X̃, each with a new encoder.
        cat_lr: Their learning rate.
        cat_width: The width of the encoders.
        cat_batch: How many real nodes of each class a step encodes, at most.
        cat_in_memory: If false, a stage trains on its real nodes and the earlier condensed ones.
    """

    name = "cat"
    display_name = "CaT"
    sample_kinds = ("node",)
    needs_shared_graph = "it condenses nodes, and a sample there is a subgraph"

    class Fields(api.MemoryFields):
        cat_split: Literal["equal", "share"] = "equal"
        cat_steps: int = api.Field(5000, ge=0, le=10**6)
        cat_lr: float = api.Field(0.001, gt=0)
        cat_width: int = api.Field(512, ge=1, le=8192)
        cat_batch: int = api.Field(256, ge=1)
        cat_in_memory: bool = True

    def __init__(self, settings: Any) -> None:
        from cgl.strategies.cat.condensing import RealClass, condense  # imports torch

        super().__init__(settings)
        self._condense, self._real_class = condense, RealClass
        self._budget = api.Reservoir(settings.memory_budget).budget
        #: Each one's weight is the number of real nodes that it stands for.
        self.memory: api.Samples | None = None

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        if not (len(offered) and self._budget):
            return offered
        old = self.memory or offered[:0]
        returning = np.isin(old.labels, offered.labels)
        real = offered.weighted(1) + old[returning]
        room = self._budget * len(np.union1d(old.labels, offered.labels)) - (~returning).sum()
        self.memory = (old[~returning] + self._condensed(real, room, random)).compacted()
        if self.settings.cat_in_memory:
            chosen = self.memory.weighted(1)
        else:
            chosen = offered.weighted(1) + old.weighted(1)
        return chosen.class_balanced() if self.stage_context.balanced else chosen

    def _condensed(self, real: api.Samples, room: int, random: np.random.Generator) -> api.Samples:
        classes, kind, counts = np.unique(real.labels, return_inverse=True, return_counts=True)
        sizes = np.bincount(kind, real.weights)
        shares = class_quotas(sizes.round().astype(int), room / sizes.sum())
        quotas = np.minimum(shares if self.settings.cat_split == "share" else self._budget, counts)
        smoothed, members = real.propagated(1), [kind == c for c in range(len(classes))]
        smoothed = sparse.csr_array(smoothed) if sparse.issparse(smoothed) else smoothed
        targets = [self._real_class(smoothed[each], real.weights[each]) for each in members]
        first = [
            random.choice(np.flatnonzero(each), quota, replace=False)
            for each, quota in zip(members, quotas, strict=True)
        ]
        start = real[np.concatenate(first)].features
        x = self._condense(start, quotas, targets, self.settings, random)
        made = self.stage_context.make_samples(x, np.repeat(classes, quotas))
        return made.weighted(np.repeat(sizes / quotas, quotas))
