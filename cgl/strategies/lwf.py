"""Learning without forgetting (Li and Hoiem, 2017)."""

import numpy as np
from scipy.special import softmax

from cgl.lesson import Engine, Lesson, SoftTargets, State
from cgl.strategies._base import Strategy


class LwF(Strategy):
    """L + λ · mean(−Σ_c softmax(z_old / τ)_c · log softmax(z / τ)_c), with no τ² factor.

    z_old is the last stage's model, in evaluation mode, on the current samples.
    """

    fields = ("lwf_lambda", "lwf_temperature")

    def lesson(self, stage: int, state: State, samples: Engine) -> Lesson:
        if stage == 1 or np.isneginf(logits := samples.logits(state)).all():  # no class is known
            return Lesson()
        temperature = self.settings.lwf_temperature
        teacher = softmax(logits / temperature, axis=1)
        return Lesson(SoftTargets(teacher, temperature, self.settings.lwf_lambda))
