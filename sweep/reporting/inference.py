"""Student's t: intervals, paired tests, equivalence, and Holm's correction."""

import bisect
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.special import nctdtr, nctdtrinc, stdtr, stdtridf, stdtrit

ALPHA, POWER = 0.05, 0.8
MOST_SEEDS = 10_000
#: Scores are means of fractions, so two equal ones can differ in their last bits.
ROUNDING = 1e-12
#: The degrees of freedom of the search's and the samples' variances: ten settings, or ten groups.
_FURTHER_FREEDOM = 9


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds. What `n` is too small for is NaN."""

    mean: float
    std: float  # over the seeds. It divides by n − 1
    n: int
    #: What the mean's variance has beside the seeds': from the luck of the search, and from test
    #: samples that all seeds share. More seeds reduce neither.
    search_variance: float = 0
    sample_variance: float = 0

    @classmethod
    def of(cls, values: Iterable[float], search: float = 0, samples: float = 0) -> Self:
        """From one value for each seed, and the two further variances."""
        x = np.fromiter(values, float)
        mean = float(x.mean()) if len(x) else math.nan
        return cls(mean, float(x.std(ddof=1)) if len(x) > 1 else math.nan, len(x), search, samples)

    @property
    def error(self) -> float:
        """The standard error of the mean."""
        return math.sqrt(self.std**2 / max(self.n, 1) + self.search_variance + self.sample_variance)

    @property
    def freedom(self) -> float:
        """The degrees of freedom at which the interval's half-width is √(Σ t² v).

        The sum is over the parts v of the variance, each with its own t. Welch's rule would let a
        further part narrow the interval of few seeds.
        """
        further = self.search_variance + self.sample_variance
        if self.n < 2 or further < ROUNDING**2:
            return self.n - 1
        share, level = further / self.error**2, 1 - ALPHA / 2
        of_seeds, of_further = stdtrit([self.n - 1, _FURTHER_FREEDOM], level)
        return float(stdtridf(level, math.sqrt((1 - share) * of_seeds**2 + share * of_further**2)))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of the mean."""
        if self.n < 2:
            return math.nan, math.nan
        half = float(stdtrit(self.freedom, 1 - ALPHA / 2)) * self.error
        return self.mean - half, self.mean + half

    def p_not_zero(self) -> float:
        """The two-sided t-test of mean = 0. Values that are all 0 give 1."""
        return 2 * self._tail(abs(self.mean))

    def p_within(self, margin: float) -> float:
        """Two one-sided t-tests of |mean| ≥ `margin`: a small value shows equivalence."""
        return self._tail(margin - abs(self.mean))

    def power(self, true_mean: float, level: float) -> float:
        """The chance that a two-sided t-test at this level finds that mean, at the spread seen."""
        freedom, shift = self.freedom, true_mean / max(self.error, ROUNDING)
        critical = stdtrit(freedom, 1 - level / 2)
        # Far in its tails, this function gives NaN.
        below, not_above = np.nan_to_num(nctdtr(freedom, shift, [-critical, critical]))
        return float(1 - not_above + below)

    def detectable(self, level: float) -> float:
        """The least true mean that such a test finds with `POWER`."""
        if self.n < 2:
            return math.nan
        critical = stdtrit(self.freedom, 1 - level / 2)
        return float(nctdtrinc(self.freedom, 1 - POWER, critical)) * self.error

    def seeds_to_detect(self, margin: float, level: float) -> int:
        """The least n that finds a true mean of `margin` with `POWER`, up to `MOST_SEEDS`."""
        return _seeds_to_detect(self, margin, level)

    def columns(self, scale: float = 1) -> dict[str, float]:
        """Its columns in a CSV file."""
        low, high = self.interval
        head = {"mean": scale * self.mean, "std": scale * self.std, "n": self.n}
        return head | {"ci_low": scale * low, "ci_high": scale * high}

    def further_columns(self) -> dict[str, float]:
        """The standard errors that the interval covers beside that of the seeds."""
        return {
            "search_error": self.search_variance**0.5,
            "sample_error": self.sample_variance**0.5,
        }

    def _tail(self, distance: float) -> float:
        if self.n < 2:
            return math.nan
        if self.error < ROUNDING:
            return 0.5 if abs(distance) < ROUNDING else float(distance < 0)
        return float(stdtr(self.freedom, -distance / self.error))


@lru_cache(maxsize=4096)  # several tables test the same pairs
def _seeds_to_detect(estimate: Estimate, margin: float, level: float) -> int:
    def enough(n: int) -> bool:
        return replace(estimate, n=n).power(margin, level) >= POWER

    return 2 + bisect.bisect_left(range(2, MOST_SEEDS), True, key=enough)


def median(values: Iterable[float]) -> float:
    """The median, or NaN of no values."""
    x = np.fromiter(values, float)
    return float(np.median(x)) if len(x) else math.nan


def differences(one: Mapping[int, float], other: Mapping[int, float]) -> dict[int, float]:
    """`one` minus `other`, for the seeds that both have."""
    return {seed: value - other[seed] for seed, value in one.items() if seed in other}


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment. A NaN is no test, and stays NaN."""
    p = np.array(p_values, float)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    p[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)), 1)
    return p.tolist()


def interquartile_mean(values: np.ndarray) -> np.ndarray:
    """The mean of the last axis without its lowest and its highest quarter."""
    cut = values.shape[-1] // 4
    return np.sort(values)[..., cut : values.shape[-1] - cut].mean(axis=-1)


def stratified_interval(
    strata: Sequence[np.ndarray],
    shifts: Sequence[float],
    copies: Sequence[int] | None = None,
    draws: int = 2000,
) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of the interquartile mean of all values.

    Each stratum is resampled alone, and is then moved as a whole by a normal error whose standard
    deviation is in `shifts`. A stratum that counts several times, as `copies` says, has the same
    draw in each copy. The draws are seeded, so a report repeats itself.
    """
    random = np.random.default_rng(0)
    parts = [random.choice(each, (draws, len(each))) for each in strata]
    resampled = np.hstack(
        [
            np.tile(each + random.normal(0, shift, (draws, 1)), count)
            for each, shift, count in zip(parts, shifts, copies or [1] * len(parts), strict=True)
        ]
    )
    low, high = np.quantile(interquartile_mean(resampled), [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)


def chance_of_improvement(one: np.ndarray, other: np.ndarray) -> float:
    """The chance that a value of `one` exceeds a value of `other`. A tie counts half."""
    gaps = one[:, None] - other
    return float(np.mean((gaps > ROUNDING) + 0.5 * (np.abs(gaps) <= ROUNDING)))
