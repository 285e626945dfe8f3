"""A Gaussian process over the settings of one cell, so that similar settings inform each other.

The score of setting i on seed s is c + f(x_i) + u_i + b_s + ε_is. f is smooth in the searched
fields, with a Matérn 5/2 kernel, in which two values with no order are a whole range apart.
u is what a setting has of its own, b what a seed does to all settings alike, and ε is noise.

A few dozen scores cannot fix the variances and the length scales. So the model averages over a
fixed sample of them, each weighted by its likelihood.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from sweep.config.grid import Values
from sweep.config.space import Space, is_ordered, position

#: The model takes the settings with the best means, and so many of them at most.
MOST_SETTINGS = 30
#: A decision rounds to so many digits, since the last bits differ between processors.
DIGITS = 9
_DRAWS = 128
# The priors are uniform on a log scale. Variances are in units of the scores' own variance, and
# lengths in units of a field's whole range.
_SMOOTH, _OWN_SHARE, _NOISE, _SEED = (0.02, 2), (0.003, 0.3), (0.01, 1), (0.003, 1.5)
_LENGTH = (0.25, 2)

Scores = Sequence[Sequence[float]]  # for each setting, on each of its seeds


class _Fit(NamedTuple):
    centre: float  # this and the next standardise the scores
    spread: float
    coefficients: np.ndarray  # [draws, runs]
    weights: np.ndarray  # [draws]


class Posterior(NamedTuple):
    """What the scores tell of each setting's mean over all possible seeds."""

    mean: np.ndarray  # [settings]
    covariance: np.ndarray  # [settings, settings]
    noise: float  # the variance of ε

    def draws(self, normals: np.ndarray) -> np.ndarray:
        """Possible means, from [draws, settings] standard normal numbers."""
        variances, axes = np.linalg.eigh(self.covariance)
        return self.mean + normals @ (axes * np.sqrt(np.maximum(variances, 0)) @ axes.T)


class ScoreModel:
    """The Gaussian process for some settings, and the number of seeds that each has had.

    Args:
        space: The searched fields.
        points: The settings.
        seeds: For each of them, how many of the search's seeds it has had, from the first on.
            That can be none.
    """

    def __init__(self, space: Space, points: Sequence[Values], seeds: Sequence[int]) -> None:
        random = np.random.default_rng(0)

        def prior(limits: tuple[float, float]) -> np.ndarray:
            """One draw from each of many equal slices, as a Latin hypercube has them."""
            return random.permutation(np.geomspace(*limits, _DRAWS))[:, None, None]

        self._space, self._points = space, points
        self._smooth, own_share, noise, by_seed = map(prior, (_SMOOTH, _OWN_SHARE, _NOISE, _SEED))
        self._lengths = {name: prior(_LENGTH) for name in sorted(space)}
        self._own, self._noise = self._smooth * own_share, noise.ravel()
        self._setting = np.repeat(np.arange(len(points)), seeds)  # of each run
        seed = np.concatenate([np.arange(each) for each in seeds])
        # These are covariances, for each draw: among the settings, with the runs, and among those.
        of_settings = self._covariance_with(points) + self._own * np.eye(len(points))
        self._with_runs = of_settings[:, :, self._setting]
        of_runs = self._with_runs[:, self._setting] + by_seed * (seed[:, None] == seed)
        of_runs += noise * np.eye(len(seed))
        self._inverse = np.linalg.inv(of_runs)
        self._log_determinant = np.linalg.slogdet(of_runs).logabsdet
        self._left = of_settings - self._with_runs @ self._inverse @ self._with_runs.mT

    def posterior(self, scores: Scores) -> Posterior:
        """The posterior of its own settings, given their scores in any metric."""
        fit = self._fit(scores)
        means = np.einsum("dsr,dr->ds", self._with_runs, fit.coefficients)
        mean = fit.weights @ means
        between = (means - mean).T * fit.weights @ (means - mean)
        within = np.tensordot(fit.weights, self._left, 1)
        noise, scale = float(fit.weights @ self._noise), fit.spread**2
        return Posterior(fit.centre + fit.spread * mean, scale * (within + between), scale * noise)

    def predicted(self, others: Sequence[Values], scores: Scores) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and variance of each of some settings that have not run."""
        fit, with_runs = self._fit(scores), self._covariance_with(others)[:, :, self._setting]
        means = np.einsum("dsr,dr->ds", with_runs, fit.coefficients)
        explained = (with_runs @ self._inverse * with_runs).sum(axis=-1)
        mean = fit.weights @ means
        unknown = (1 + self._smooth + self._own)[:, 0] - explained + (means - mean) ** 2
        # Scores that are all equal say nothing of the scale, and the least known setting is next.
        return fit.centre + fit.spread * mean, (fit.spread or 1) ** 2 * (fit.weights @ unknown)

    def _covariance_with(self, others: Sequence[Values]) -> np.ndarray:
        """The covariance of c + f, as [draws, others, its own settings]."""
        squares = np.zeros((_DRAWS, len(others), len(self._points)))
        for name, length in self._lengths.items():
            choices = self._space[name]
            theirs, own = (
                [position(choices, p[name]) for p in ps] for ps in (others, self._points)
            )
            gaps = np.abs(np.subtract.outer(theirs, own))
            squares += ((gaps if is_ordered(choices) else np.sign(gaps)) / length) ** 2
        far = np.sqrt(5 * squares)
        return 1 + self._smooth * (1 + far + far**2 / 3) * np.exp(-far)

    def _fit(self, scores: Scores) -> _Fit:
        observed = np.concatenate(scores)
        centre, spread = observed.mean(), observed.std().round(12)
        standard = (observed - centre) / (spread or np.inf)
        coefficients = self._inverse @ standard
        log_likelihood = -(coefficients @ standard + self._log_determinant) / 2
        return _Fit(centre, spread, coefficients, softmax(log_likelihood))


def leading(scores: Scores) -> list[int]:
    """The positions of the settings that a model takes, in their order."""
    ranked = sorted(range(len(scores)), key=lambda each: -np.mean(scores[each]))
    return sorted(ranked[:MOST_SETTINGS])


def expected_gain(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """The expectation of max(x, 0) for a normal x, which is known as the expected improvement."""
    spread = np.sqrt(np.maximum(variance, 1e-30))
    z = mean / spread
    return spread * (z * ndtr(z) + np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi))
