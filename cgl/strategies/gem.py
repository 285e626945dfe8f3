"""Gradient episodic memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from cgl import api

if TYPE_CHECKING:
    from torch import Tensor

_RIDGE = 0.001


class GEM(api.Strategy):
    """From "Gradient episodic memory for continual learning" (Lopez-Paz and Ranzato, 2017).

    Keeps random samples of each stage, on that stage's graph. The [stages, weights] matrix G holds
    their gradients. A gradient g that points against one of them becomes g + Gᵀv, where v ≥ margin
    minimises ½ vᵀ(GGᵀ + 0.001 I)v + (Gg)ᵀv.

    Fields:
        gem_margin: The lower bound on v.
    """

    name = "gem"
    display_name = "GEM"

    class Fields(api.Memory.Fields):
        memory_per: api.MemoryPer = "stage"
        gem_margin: float = api.Field(0.5, ge=0)

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        self.memory = api.Memory(settings.memory_budget, settings.memory_per)
        self._by_stage: list[api.Samples] = []  # the memory, as the rows of G divide it

    def remember(self, state: api.State, samples: api.Samples, order: np.ndarray) -> None:
        context, memory = self.stage_context, self.memory
        if memory.per == "stage":  # the first that it trained on, as in the authors' code
            memory.store(memory.admit(context.stage, samples.subset(order[: memory.budget])))
        else:
            memory.store(memory.admit_random(context.stage, samples, context.random("memory")))
        held = memory.samples or samples[:0]
        self._by_stage = [held[memory.stages == stage] for stage in np.unique(memory.stages)]

    def adjust_gradient(self, gradient: Tensor, batch: api.Batch) -> Tensor:
        import torch  # reports read this file's fields, and do without torch

        if not self._by_stage:
            return gradient
        rows = torch.stack([batch.gradient_on(each) for each in self._by_stage])
        return projected(gradient, rows, self.settings.gem_margin)

    def kept(self) -> int:
        return len(self.memory)


def projected(gradient: Tensor, memories: Tensor, margin: float) -> Tensor:
    """The tensor `gradient`, turned if it points against one of the rows of `memories`."""
    from scipy.optimize import nnls

    rows = memories.double()
    agreement = (rows @ gradient.double()).cpu().numpy()
    if not np.isfinite(agreement).all() or (agreement >= 0).all():  # the engine reports divergence
        return gradient
    # With P = Q Λ Qᵀ and v = margin + u, it is the least squares of Λ^½ Qᵀ v + Λ^-½ Qᵀ Gg, u ≥ 0.
    values, vectors = np.linalg.eigh((rows @ rows.T).cpu().numpy())
    roots = np.sqrt(np.maximum(values, 0) + _RIDGE)
    factor = roots[:, None] * vectors.T
    wanted = -(vectors.T @ agreement) / roots - margin * factor.sum(axis=1)
    v = margin + nnls(factor, wanted, maxiter=100 * len(roots))[0]
    return gradient + (rows.new_tensor(v) @ rows).to(gradient.dtype)
