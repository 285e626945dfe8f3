"""How far a cell's result could move if its search were drawn again.

Another search, with other seeds and other draws of the sampler, can choose another setting. The
model of the race gives each tried setting its chance to be the best on validation data. Where a
sampler drew the settings, each takes part with the chance 1 − 1/e, as in a bootstrap. The variance
of a metric is then that of the settings' means under those chances, with the model's uncertainty
about these means.
"""

import math
from collections.abc import Sequence

import numpy as np

from sweep.config.grid import Values
from sweep.config.space import Space
from sweep.search.score_model import ScoreModel, Scores, leading


class Luck:
    """Of one finished search.

    Args:
        space: The searched fields.
        points: The settings that ran to the end, which are two at least.
        scores: Their validation scores, as the search saw them. More is better.
        sampled: Whether another search would have tried other settings.
    """

    def __init__(
        self, space: Space, points: Sequence[Values], scores: Scores, sampled: bool
    ) -> None:
        self._kept = leading(scores)
        scores = [scores[each] for each in self._kept]
        self._model = ScoreModel(
            space, [points[each] for each in self._kept], list(map(len, scores))
        )
        present = 1 - 1 / math.e if sampled else 1
        belief = self._model.posterior(scores)
        self._chances = belief.chances_to_be_best(np.random.default_rng(0), present)

    def variance(self, values: Scores) -> float:
        """Of the winner's mean of some metric, given that metric's values in the same runs."""
        mean, covariance = self._model.posterior([values[each] for each in self._kept])
        chances = self._chances
        between = chances @ (mean - chances @ mean) ** 2
        unknown = chances @ covariance.diagonal() - chances @ covariance @ chances
        return max(float(between + unknown), 0)
