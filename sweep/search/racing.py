"""Further seeds for the settings that could still be the best, decided in rounds.

After every setting has had its `search_seeds`, a Gaussian process estimates each one's mean
validation score from its own runs and from those of similar settings. A setting is still in the
race if its expected improvement over the leader is more than a tenth of the margin of equivalence,
which for an accuracy is 0.2 points. In each round the leader and its closest rivals get one more
seed each, up to six. The race ends when no rival is left, or when the cell has spent half of what
its search and three seeds cost, in trials or in epochs. The winner has the best estimate.

A round is decided from the whole of the rounds before it. So neither the number of workers, nor
the order in which trials finish, nor a restart can change the winner.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass, field

import numpy as np

from cgl.evaluation.definitions import margin_of
from sweep.config.grid import MOST_SEARCH_SEEDS, Values
from sweep.config.space import Space
from sweep.search.score_model import DIGITS, Posterior, ScoreModel, expected_gain, leading
from sweep.search.study import Score, mean_score

_TOLERANCE = 0.1  # as a share of the margin
_ROUND, _MOST_ROUNDS = 3, 8  # a round has so many trials, or more in a race that would be longer


@dataclass(eq=False)
class Candidate:
    """A setting that has been tried."""

    point: Values
    epochs: int
    #: The score on each seed so far. A run that failed or was pruned has None, which rules it out.
    seeds: list[Score | None] = field(default_factory=list)

    @property
    def scores(self) -> list[float]:
        """The objective on each seed that gave one."""
        return [each.objective for each in self.seeds if each]

    @property
    def mean(self) -> Score | None:
        """The mean over its seeds, or None unless all of them gave a value."""
        return mean_score(self.seeds)


def best_mean(candidates: list[Candidate]) -> Candidate | None:
    """The winner where there is no race. Of equals it is the first."""
    means = {each: mean for each in candidates if (mean := each.mean)}
    return max(means, key=means.__getitem__, default=None)


def race(
    space: Space, candidates: list[Candidate], objective: str, trials: int, epochs: float
) -> Generator[list[Candidate], None, Candidate | None]:
    """Yield the settings of each round, and return the winner, if any setting worked.

    Before the next round is asked for, each of them must have the score of one more seed.

    Args:
        space: The searched fields.
        candidates: All settings that were tried.
        objective: The metric behind the scores.
        trials: The most trials that the race may ask for.
        epochs: The most epochs that those may have together.
    """
    round_size = max(_ROUND, math.ceil(trials / _MOST_ROUNDS))
    while len(sound := [each for each in candidates if each.mean]) > 1:
        sound = [sound[each] for each in leading([each.scores for each in sound])]
        scores = [each.scores for each in sound]
        model = ScoreModel(space, [each.point for each in sound], list(map(len, scores)))
        belief = model.posterior(scores)
        first = int(belief.mean.round(DIGITS).argmax())
        gains = _expected_improvement(belief, first).round(DIGITS)
        least = _TOLERANCE * margin_of(objective, abs(belief.mean[first]))
        rivals = [sound[each] for each in np.argsort(-gains, kind="stable") if gains[each] > least]
        chosen: list[Candidate] = []
        for each in [sound[first], *rivals] if rivals else []:
            affordable = len(chosen) < min(round_size, trials) and each.epochs <= epochs
            if affordable and len(each.seeds) < MOST_SEARCH_SEEDS:
                chosen.append(each)
                epochs -= each.epochs
        if not chosen:
            return _tie_broken(sound[first], sound)
        trials -= len(chosen)
        yield chosen
    return best_mean(candidates)


def _expected_improvement(belief: Posterior, leader: int) -> np.ndarray:
    """For each setting, the expectation of how far its mean is above the leader's, if it is."""
    variance = belief.covariance.diagonal()
    of_gaps = variance + variance[leader] - 2 * belief.covariance[leader]
    return expected_gain(belief.mean - belief.mean[leader], of_gaps)


def _tie_broken(leader: Candidate, candidates: list[Candidate]) -> Candidate:
    """Of the settings that have the leader's seeds and its score on each, the lowest loss wins."""
    return best_mean([each for each in candidates if each.scores == leader.scores]) or leader
