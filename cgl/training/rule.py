"""The learner of a reference row that has a fixed rule, and so never trains."""

import numpy as np

from cgl.api.samples import Samples
from cgl.training.learner import Learner, Training, require_finite


class RuleLearner(Learner):
    """It asks the strategy's `fixed_logits`, from the first stage on."""

    def fit(self, goes_on: bool) -> Training:
        steps, parameters = self.strategy.own_costs() or (0, None)
        held = int(self.strategy.kept())
        return Training(np.empty(0, str), 0.0, held, steps, parameters=parameters)

    def logits(self, samples: Samples) -> np.ndarray:
        logits = np.asarray(self.strategy.fixed_logits(samples), np.float64)
        if logits.shape != (wanted := (len(samples), self._dataset.classes)):
            raise ValueError(f"fixed_logits returned the shape {logits.shape}, and not {wanted}")
        require_finite([logits[~np.isneginf(logits)]], "a logit that fixed_logits returned")
        return logits
