"""Simulate how often the report's 95% intervals hold the true mean, and how often its tests err.

python scripts/interval_coverage.py
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from tabulate import tabulate

from sweep.reporting.comparing import family
from sweep.reporting.inference import Estimate

Draw = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]

#: How one seed's score might be distributed, and the true mean.
SCORES: dict[str, tuple[Draw, float]] = {
    "normal": (lambda rng, size: rng.normal(0.8, 0.03, size), 0.8),
    "binomial": (lambda rng, size: rng.binomial(460, 0.9, size) / 460, 0.9),
    "skewed": (lambda rng, size: rng.beta(19, 1, size), 0.95),
    "one run in five collapses": (
        lambda rng, size: np.where(rng.random(size) < 0.2, 0.5, rng.normal(0.9, 0.02, size)),
        0.82,
    ),
}


def coverage(draw: Draw, mean: float, seeds: int, repeats: int) -> float:
    """The share of simulated cells whose interval holds `mean`."""
    cells = draw(np.random.default_rng(0), (repeats, seeds))
    intervals = (Estimate.of(cell).interval for cell in cells)
    return sum(low <= mean <= high for low, high in intervals) / repeats


def false_alarms(seeds: int, repeats: int) -> float:
    """The share of simulated groups of six equal strategies in which any two are told apart."""
    groups = np.random.default_rng(0).normal(0.8, 0.03, (repeats, 6, seeds))
    differences = ([Estimate.of(a - b) for a, b in combinations(g, 2)] for g in groups)
    families = (family(each, [0.02] * len(each)) for each in differences)
    return sum(any(test.differs for test in each) for each in families) / repeats


def main() -> None:
    counts, repeats = (3, 5, 10), 20_000
    rows = [[name, *(coverage(*each, n, repeats) for n in counts)] for name, each in SCORES.items()]
    rows.append(["false alarms", *(false_alarms(n, repeats) for n in counts)])
    print(tabulate(rows, ["", *(f"{n} seeds" for n in counts)], floatfmt=".1%"))


if __name__ == "__main__":
    main()
