"""How far a cell's result could move if its search were drawn again.

The model of the race draws many possible truths about the settings, and in each of them the search
is simulated many times. A simulated search sees every validation score with an error. Unless the
real one tried all settings, three untried ones join each tried one, and a simulated search meets a
random quarter of them all. The variance of a metric is that of the simulated winners' means.

A sampler can miss a narrow peak altogether. That is rare and large, so a variance understates it.
The variance is therefore raised, if need be, until a 95% interval holds 95% of the simulated
winners' estimates.
"""

from collections.abc import Sequence

import numpy as np

from sweep.config.grid import Values
from sweep.config.space import Space, size
from sweep.search.guided import spread_out
from sweep.search.score_model import ScoreModel, Scores, leading

_UNTRIED = 3  # for each tried setting
_TRUTHS, _SEARCHES = 100, 30
#: A simulated search's error, as a share of a usual setting's. A race knows its leaders better.
_ERROR = 0.6
_HALF_WIDTH = 2.26  # of a 95% interval with nine degrees of freedom, in standard errors


class Luck:
    """Of one finished search.

    Args:
        space: The searched fields.
        points: The settings that were tried.
        scores: Their validation scores, where more is better. One that failed or was pruned has
            none.
    """

    def __init__(self, space: Space, points: Sequence[Values], scores: Scores) -> None:
        sound = [place for place, each in enumerate(scores) if each]
        self._kept = [sound[each] for each in leading([scores[place] for place in sound])]
        tried = len(self._kept)
        count = int(min(_UNTRIED * tried, size(space) - len(points)))
        self._untried = spread_out(space, count, lambda point: point not in points, draw=1)
        every = [points[each] for each in self._kept] + self._untried
        self._scores = self._modelled(scores)
        self._model = ScoreModel(space, every, list(map(len, self._scores)))

        belief, random = self._model.posterior(self._scores), np.random.default_rng(0)
        self._leader = belief.mean[:tried].argmax()
        self._normals, self._other_normals = random.standard_normal((2, _TRUTHS, len(every)))
        error = _ERROR * np.sqrt(np.median(belief.covariance.diagonal()[:tried]))
        shape = _TRUTHS, _SEARCHES, len(every)
        seen = belief.draws(self._normals)[:, None] + random.normal(0, error, shape)
        met = random.random(shape).argsort() < tried
        self._winners = np.where(met, seen, -np.inf).argmax(axis=-1)  # [truths, searches]

    def variance(self, values: Scores) -> float:
        """Of the winner's mean of some metric, given that metric's values in the same runs."""
        belief = self._model.posterior(values := self._modelled(values))
        # The truths about this metric follow those about the scores as closely as its runs do.
        runs = np.concatenate(self._scores), np.concatenate(values)
        close = np.corrcoef(*runs)[0, 1] if min(map(np.ptp, runs)) > 1e-12 else 0
        normals = close * self._normals + np.sqrt(1 - close**2) * self._other_normals
        won = np.take_along_axis(belief.draws(normals), self._winners, axis=1)
        variance = won.var(axis=1, ddof=1).mean()
        if self._untried:
            gaps = np.abs(belief.mean[self._winners] - belief.mean[self._leader])
            variance = max(variance, (np.quantile(gaps, 0.95) / _HALF_WIDTH) ** 2)
        return round(float(variance), 15)

    def _modelled(self, values: Scores) -> Scores:
        return [*(values[each] for each in self._kept), *([] for _ in self._untried)]
