"""A Gaussian process over the settings of one cell, so that similar settings inform each other.

The score of setting i on seed s is c + f(x_i) + u_i + b_s + ε_is. f is smooth in the searched
fields, with a Matérn 5/2 kernel. u is what a setting has of its own, b what a seed does to all
settings alike, and ε is noise.

A few dozen scores cannot fix the variances and the length scales. So the model averages over a
fixed sample of them, each weighted by its likelihood.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sweep.config.grid import Values
from sweep.config.space import Space, is_ordered, position

#: The model takes the settings with the best means, and so many of them at most.
MOST_SETTINGS = 30
_DRAWS = 128
# The priors are uniform on a log scale. Variances are in units of the scores' own variance, and
# lengths in units of a field's whole range.
_SMOOTH, _OWN_SHARE, _NOISE, _SEED = (0.02, 2), (0.003, 0.3), (0.01, 1), (0.003, 1.5)
_LENGTH = (0.25, 2)


class Posterior(NamedTuple):
    """What the scores tell of each setting's mean over all possible seeds."""

    mean: np.ndarray  # [settings]
    covariance: np.ndarray  # [settings, settings]

    def chances_to_be_best(self, random: np.random.Generator, present: float = 1) -> np.ndarray:
        """For each setting, if each one takes part with the probability `present`."""
        spread, axes = np.linalg.eigh(self.covariance)
        root = axes * np.sqrt(np.maximum(spread, 0)) @ axes.T
        draws = self.mean + random.standard_normal((2000, len(root))) @ root
        absent = random.random(draws.shape) >= present
        winners = np.where(absent, -np.inf, draws)[~absent.all(axis=1)].argmax(axis=1)
        return np.bincount(winners, minlength=len(root)) / len(winners)


class ScoreModel:
    """For some settings, and the number of seeds that each has had.

    Args:
        space: The searched fields.
        points: The settings that have scores.
        seeds: For each of them, how many of the search's seeds it has had, from the first on.
    """

    def __init__(self, space: Space, points: Sequence[Values], seeds: Sequence[int]) -> None:
        random = np.random.default_rng(0)

        def prior(limits: tuple[float, float]) -> np.ndarray:
            """One draw from each of many equal slices, as a Latin hypercube has them."""
            return random.permutation(np.geomspace(*limits, _DRAWS))[:, None, None]

        smooth, own, noise, by_seed = map(prior, (_SMOOTH, _OWN_SHARE, _NOISE, _SEED))
        squares = [
            (_distances(space, name, points) / prior(_LENGTH)) ** 2 for name in sorted(space)
        ]
        far = np.sqrt(5 * np.sum(squares, axis=0))
        matern = (1 + far + far**2 / 3) * np.exp(-far)
        # These are covariances, for each draw: among the settings, with the runs, and among those.
        of_settings = 1 + smooth * (matern + own * np.eye(len(points)))
        setting = np.repeat(np.arange(len(points)), seeds)
        seed = np.concatenate([np.arange(each) for each in seeds])
        self._with_runs = of_settings[:, :, setting]
        of_runs = self._with_runs[:, setting] + by_seed * (seed[:, None] == seed)
        of_runs += noise * np.eye(len(seed))
        self._inverse = np.linalg.inv(of_runs)
        self._log_determinant = np.linalg.slogdet(of_runs).logabsdet
        self._left = of_settings - self._with_runs @ self._inverse @ self._with_runs.mT

    def posterior(self, scores: Sequence[Sequence[float]]) -> Posterior:
        """Given each setting's score on each of its seeds, in any metric."""
        observed = np.concatenate(scores)
        centre, spread = observed.mean(), observed.std()
        standard = (observed - centre) / (spread or 1)
        solved = self._inverse @ standard
        fit = -(solved @ standard + self._log_determinant) / 2
        weights = np.exp(fit - fit.max())
        weights /= weights.sum()
        means = np.einsum("hsr,hr->hs", self._with_runs, solved)
        mean = weights @ means
        between = (means - mean).T * weights @ (means - mean)
        within = np.tensordot(weights, self._left, 1)
        return Posterior(centre + spread * mean, spread**2 * (within + between))


def leading(scores: Sequence[Sequence[float]]) -> list[int]:
    """The positions of the settings that a model takes, in their order."""
    ranked = sorted(range(len(scores)), key=lambda each: -np.mean(scores[each]))
    return sorted(ranked[:MOST_SETTINGS])


def _distances(space: Space, name: str, points: Sequence[Values]) -> np.ndarray:
    """Between the points in one field. Any two values that have no order are 1 apart."""
    positions = np.array([position(space[name], each[name]) for each in points])
    gaps = np.abs(positions[:, None] - positions)
    return gaps if is_ordered(space[name]) else np.sign(gaps)
