"""A-GEM (Chaudhry et al., 2019): never step against the mean gradient of a memory.

If the gradient g and the memory's gradient r have gᵀr < 0, the step uses g − (gᵀr / rᵀr) · r.
"""

import numpy as np
from torch import Tensor

from sweep import plugin


class AGEM(plugin.Strategy):
    name = "agem"

    class Fields(plugin.Fields):
        agem_per_stage: int = plugin.Field(50, ge=1)

    memory: plugin.Samples | None = None

    def remember(self, state: plugin.State, samples: plugin.Samples, order: np.ndarray) -> None:
        some = samples[order[: self.settings.agem_per_stage]]
        self.memory = some if self.memory is None else self.memory + some

    def adjust_gradient(self, gradient: Tensor, batch: plugin.Batch) -> Tensor:
        if self.memory is None:
            return gradient
        reference = batch.gradient_on(self.memory)
        if (agreement := gradient @ reference) >= 0:
            return gradient
        return gradient - agreement / (reference @ reference) * reference

    def kept(self) -> int:
        return 0 if self.memory is None else len(self.memory)
