"""Memory aware synapses (Aljundi et al., 2018)."""

import numpy as np

from cgl.lesson import Engine, Lesson, Pull, State
from cgl.strategies._base import Strategy


class MAS(Strategy):
    """L + λ Σ_i Ω_i (θ_i − θ^last_i)².

    Ω is the mean of (∇ mean(z²))² over the past stages, weighted by their numbers of samples.
    """

    fields = ("mas_lambda", "importance", "importance_nodes")
    _seen = 0
    _total: State | None = None

    def lesson(self, stage: int, state: State, samples: Engine) -> Lesson:
        if self._total is None:
            return Lesson()
        scale = self.settings.mas_lambda / self._seen
        return Lesson(pull=Pull({name: scale * each for name, each in self._total.items()}, state))

    def remember(self, state: State, samples: Engine, order: np.ndarray) -> None:
        new = samples.importance(state, "output", order, self.settings.importance_size)
        old = self._total or {}
        self._total = {name: old.get(name, 0) + len(samples) * each for name, each in new.items()}
        self._seen += len(samples)
