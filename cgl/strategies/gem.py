"""Gradient episodic memory."""

from typing import Any

import numpy as np

from cgl import api

_RIDGE = 0.001


class GEM(api.Strategy):
    """From "Gradient episodic memory for continual learning" (Lopez-Paz and Ranzato, 2017).

    Keeps some samples of each stage, on that stage's graph. The [stages, weights] matrix G holds
    their gradients. A gradient g that points against one of them becomes g + Gᵀv, where v ≥ margin
    minimises ½ vᵀ(GGᵀ + 0.001 I)v + (Gg)ᵀv.

    Fields:
        gem_memory: How many random samples of each stage are kept.
        memory_budget: Keep this many of each class instead, over all stages together.
        gem_margin: The lower bound on v.
    """

    name = "gem"
    display_name = "GEM"
    memory_field = "gem_memory"

    class Fields(api.MemoryFields):
        gem_memory: int = api.Field(100, ge=1)
        gem_margin: float = api.Field(0.5, ge=0)

    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        self.memories: list[api.Samples] = []
        self.reservoir = api.Reservoir(settings.memory_budget)

    def remember(self, state: api.State, samples: api.Samples, order: np.ndarray) -> None:
        if self.settings.memory_budget < 0:
            self.memories.append(samples.subset(order[: self.settings.gem_memory]))
            return
        _, enter = self.reservoir.draw(samples, self.stage_context.random("memory"))
        older = [each[np.isin(each.ids, self.reservoir.ids)] for each in self.memories]
        self.memories = [each for each in [*older, samples[enter]] if len(each)]

    def adjust_gradient(self, gradient: Any, batch: api.Batch) -> Any:
        import torch  # reports read this file's fields, and do without torch

        if not self.memories:
            return gradient
        rows = torch.stack([batch.gradient_on(each) for each in self.memories])
        return projected(gradient, rows, self.settings.gem_margin)

    def kept(self) -> int:
        return sum(map(len, self.memories))


def projected(gradient: Any, memories: Any, margin: float) -> Any:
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
