"""How far a cell's result could move if its search were drawn again.

The model of the race draws many possible truths about the settings, and in each of them the search
is simulated many times. A simulated search sees every validation score with an error. Unless the
real one tried all settings, three untried ones join each tried one, and a simulated search meets a
random quarter of them all. The variance of a metric is that of the simulated winners' means.

A sampler can miss a narrow peak altogether. That is rare and large, and the model makes peaks look
wider than they are. So where settings were left untried, the variance is raised if need be, until
a 95% interval around the real winner holds 97.5% of the winners of searches with half the budget.
That still falls short for a sampler that tries fewer than twenty settings, or has no race.
"""

from collections.abc import Sequence

import numpy as np

from sweep.config.grid import Values
from sweep.config.space import Space, size
from sweep.search.guided import spread_out
from sweep.search.score_model import ScoreModel, Scores, leading

#: A search that tries fewer settings than this, and not all, may not tell how unlucky it has been.
FEWEST_SETTINGS = 20
_UNTRIED = 3  # for each tried setting
_TRUTHS, _SEARCHES = 100, 30
#: A simulated race's error, as a share of a usual setting's, since it knows its leaders better.
_ERROR = 0.6
_HALF_WIDTH = 2.26  # of a 95% interval with nine degrees of freedom, in standard errors


class Luck:
    """Simulates one finished search again.

    Args:
        space: The searched fields.
        points: The settings that were tried.
        scores: Their validation scores, where more is better. One that failed or was pruned has
            none.
        winner: The setting that it chose.
        raced: Whether it ended in a race, or else took the best of these scores as they are.
    """

    def __init__(
        self, space: Space, points: Sequence[Values], scores: Scores, winner: Values, raced: bool
    ) -> None:
        sound = [place for place, each in enumerate(scores) if each]
        self._kept = [sound[each] for each in leading([scores[place] for place in sound])]
        tried = len(self._kept)
        count = int(min(_UNTRIED * tried, size(space) - len(points)))
        self._untried = spread_out(space, count, lambda point: point not in points, draw=1)
        every = [points[each] for each in self._kept] + self._untried
        self._scores = self._modelled(scores)
        self._model = ScoreModel(space, every, list(map(len, self._scores)))

        belief, random = self._model.posterior(self._scores), np.random.default_rng(0)
        self._winner = every.index(winner) if winner in every else belief.mean[:tried].argmax()
        self._normals, self._other_normals = random.standard_normal((2, _TRUTHS, len(every)))
        if raced:
            error = _ERROR * np.sqrt(np.median(belief.covariance.diagonal()[:tried]))
        else:
            error = np.sqrt(belief.noise / len(self._scores[0]))
        shape = _TRUTHS, _SEARCHES, len(every)
        seen = belief.draws(self._normals)[:, None] + random.normal(0, error, shape)
        turn = random.random(shape).argsort()
        # These are [truths, searches].
        self._winners = np.where(turn < tried, seen, -np.inf).argmax(axis=-1)
        self._of_half_budget = np.where(turn < tried / 2, seen, -np.inf).argmax(axis=-1)

    def variance(self, values: Scores) -> float:
        """The variance of the winner's mean of a metric, given its values in the same runs."""
        belief = self._model.posterior(values := self._modelled(values))
        # The truths about this metric follow those about the scores as closely as its runs do.
        runs = np.concatenate(self._scores), np.concatenate(values)
        close = np.corrcoef(*runs)[0, 1] if min(map(np.ptp, runs)) > 1e-12 else 0
        normals = close * self._normals + np.sqrt(1 - close**2) * self._other_normals
        truths = belief.draws(normals)
        variance = np.take_along_axis(truths, self._winners, axis=1).var(axis=1, ddof=1).mean()
        if self._untried:
            others = np.take_along_axis(truths, self._of_half_budget, axis=1)
            reach = np.quantile(np.abs(others - truths[:, self._winner, None]), 0.975)
            variance = max(variance, (reach / _HALF_WIDTH) ** 2)
        return round(float(variance), 15)

    def _modelled(self, values: Scores) -> Scores:
        return [*(values[each] for each in self._kept), *([] for _ in self._untried)]
