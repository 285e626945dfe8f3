"""Student's t over seeds: intervals, paired tests, equivalence, and Holm's correction."""

import bisect
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy.special import nctdtr, stdtr, stdtrit

ALPHA, POWER = 0.05, 0.8
MOST_SEEDS = 10_000
#: Scores are means of fractions, so two equal ones can differ in their last bits.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds. What `n` is too small for is NaN."""

    mean: float
    std: float  # divides by n − 1
    n: int

    @classmethod
    def of(cls, values: Iterable[float]) -> Self:
        """From one value for each seed."""
        x = np.fromiter(values, float)
        mean = float(x.mean()) if len(x) else math.nan
        return cls(mean, float(x.std(ddof=1)) if len(x) > 1 else math.nan, len(x))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval of the mean."""
        if self.n < 2:
            return math.nan, math.nan
        half = float(stdtrit(self.n - 1, 1 - ALPHA / 2)) * self.std / math.sqrt(self.n)
        return self.mean - half, self.mean + half

    def p_not_zero(self) -> float:
        """The two-sided t-test of mean = 0. Values that are all 0 give 1."""
        return 2 * self._tail(abs(self.mean))

    def p_within(self, margin: float) -> float:
        """Two one-sided t-tests of |mean| ≥ `margin`: a small value shows equivalence."""
        return self._tail(margin - abs(self.mean))

    def seeds_to_detect(self, margin: float, level: float) -> int:
        """The least n at which a two-sided t-test finds a true mean of `margin` with `POWER`."""
        return _seeds_to_detect(max(self.std, ROUNDING), margin, level)

    def columns(self, scale: float = 1) -> dict[str, float]:
        """Its columns in a CSV file."""
        low, high = self.interval
        head = {"mean": scale * self.mean, "std": scale * self.std, "n": self.n}
        return head | {"ci_low": scale * low, "ci_high": scale * high}

    def _tail(self, distance: float) -> float:
        if self.n < 2:
            return math.nan
        if self.std < ROUNDING:
            return 0.5 if abs(distance) < ROUNDING else float(distance < 0)
        return float(stdtr(self.n - 1, -distance * math.sqrt(self.n) / self.std))


@lru_cache(maxsize=4096)  # several tables test the same pairs
def _seeds_to_detect(std: float, margin: float, level: float) -> int:
    def enough(n: int) -> bool:
        critical, shift = stdtrit(n - 1, 1 - level / 2), margin * n**0.5 / std
        below = nctdtr(n - 1, shift, -critical)  # far in its tail, this function gives NaN
        missed = nctdtr(n - 1, shift, critical) - (0 if math.isnan(below) else below)
        return not missed > 1 - POWER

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


def stratified_interval(strata: Sequence[np.ndarray], draws: int = 2000) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of the interquartile mean of all values.

    Each stratum is resampled alone. The draws are seeded, so a report repeats itself.
    """
    random = np.random.default_rng(0)
    resampled = np.hstack([random.choice(each, (draws, len(each))) for each in strata])
    low, high = np.quantile(interquartile_mean(resampled), [ALPHA / 2, 1 - ALPHA / 2])
    return float(low), float(high)


def chance_of_improvement(one: np.ndarray, other: np.ndarray) -> float:
    """The chance that a value of `one` exceeds a value of `other`. A tie counts half."""
    gaps = one[:, None] - other
    return float(np.mean((gaps > ROUNDING) + 0.5 * (np.abs(gaps) <= ROUNDING)))
