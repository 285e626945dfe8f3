"""The one way in which the benchmarks time anything, and how they report it."""

import multiprocessing
import statistics
import sys
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
#: What one run measured, such as {"seconds": 1.2, "gigabytes": 0.6}.
Measured = dict[str, float]
ROOT = Path(__file__).parents[2]
MISSES = "MISSES"


def medians(ways: Mapping[Key, Callable[[], Measured]], rounds: int) -> dict[Key, Measured]:
    """The ways take turns, so that a machine that slows down does so for all of them."""
    runs = [{name: way() for name, way in ways.items()} for _ in range(rounds)]
    return {
        name: {what: statistics.median(run[name][what] for run in runs) for what in runs[0][name]}
        for name in ways
    }


def own_process(checkout: Path = ROOT) -> ProcessPoolExecutor:
    """A new process that imports the product from this checkout."""
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, context, _import_from, (checkout.resolve(),))


def _import_from(checkout: Path) -> None:
    sys.path.insert(0, str(checkout))
    import sweep

    if not Path(sweep.__file__).is_relative_to(checkout):
        raise ImportError(f"{checkout} is no checkout of the product")


def at_least(ratio: float, target: float) -> str:
    """A ratio beside its target."""
    return f"{ratio:.1f}× ({'meets' if ratio >= target else MISSES} {target:g}×)"


def at_most(value: float, target: float, unit: str) -> str:
    """A cost beside its target."""
    return f"{value:.2f}{unit} ({'meets' if value <= target else MISSES} {target:g}{unit})"
