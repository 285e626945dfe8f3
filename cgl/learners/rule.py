"""The learner of a strategy that has a fixed rule, and so never trains."""

import numpy as np

from cgl.api.samples import Samples
from cgl.learners.base import Learner, Training


class RuleLearner(Learner):
    """It asks the strategy's `fixed_logits`, from the first stage on."""

    def fit(self, goes_on: bool) -> Training:
        steps, parameters = self.strategy.own_costs() or (0, None)
        held = int(self.strategy.kept())
        return Training(np.empty(0, str), 0.0, held, steps, parameters=parameters)

    def logits(self, samples: Samples) -> np.ndarray:
        return self._checked_logits(self.strategy.fixed_logits(samples), samples, "fixed_logits")
