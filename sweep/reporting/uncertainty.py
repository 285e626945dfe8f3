"""Estimates of cells and of their differences, with the chance in seeds, search and samples."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from weakref import WeakKeyDictionary

import numpy as np

from cgl.evaluation.definitions import margin_of
from sweep.reporting.inference import Estimate
from sweep.search.luck import Luck
from sweep.storage import jackknife
from sweep.storage.reader import CellResult, Run
from sweep.storage.trial import signed, validation_score

Pair = tuple[CellResult, CellResult]
_search_variances: WeakKeyDictionary[CellResult, dict[str, float]] = WeakKeyDictionary()


def estimate(cell: CellResult, metric: str) -> Estimate:
    """The cell's mean over its seeds, with its uncertainty."""
    return _combined([(1, cell)], metric)


def difference(first: CellResult, second: CellResult, metric: str) -> Estimate:
    """`first` minus `second`, over the seeds that both have."""
    return mean_difference([(first, second)], metric)


def shared_seeds(pairs: Sequence[Pair], metric: str) -> list[int]:
    """The seeds for which all cells of these pairs have a value."""
    seeds = [set(cell.values(metric)) for pair in pairs for cell in pair]
    return sorted(set.intersection(*seeds)) if seeds else []


def mean_difference(pairs: Sequence[Pair], metric: str) -> Estimate:
    """The mean of several differences, over the seeds that all their cells have."""
    signs = ((sign, cell) for pair in pairs for sign, cell in zip((1, -1), pair, strict=True))
    return _combined([(sign / len(pairs), cell) for sign, cell in signs], metric)


def margin_for(pairs: Sequence[Pair], metric: str, given: float | None) -> float:
    """The margin of equivalence: that which the user has given, or else that of the better side."""
    if given or not pairs:
        return given or margin_of(metric, 1)
    score = metric.removesuffix("-BWT")
    sides = (
        [v for cell in side for v in cell.values(score).values()]
        for side in zip(*pairs, strict=True)
    )
    return margin_of(metric, max(fmean(each or [0]) for each in sides))


def search_variances(cell: CellResult) -> dict[str, float]:
    """By metric, the variance that the luck of the search adds to the cell's mean."""
    if cell not in _search_variances:
        _search_variances[cell] = _of_search(cell)
    return _search_variances[cell]


def _combined(terms: Sequence[tuple[float, CellResult]], metric: str) -> Estimate:
    """A weighted sum of cells. Searches are independent, unless they are one and the same."""
    values = [cell.values(metric) for _, cell in terms]
    seeds = sorted(set.intersection(*map(set, values))) if terms else []
    by_seed = (
        math.fsum(weight * own[seed] for (weight, _), own in zip(terms, values, strict=True))
        for seed in seeds
    )
    of_searches: dict[tuple[str, ...], float] = defaultdict(float)  # standard deviations
    without_groups = np.zeros(jackknife.GROUPS)
    for weight, cell in terms if seeds else ():
        trials = tuple(run.row["trial"] for run in cell.search_runs if run.row)
        of_searches[trials] += weight * math.sqrt(search_variances(cell).get(metric, 0))
        again = [cell.without_groups.get(seed, {}).get(metric) for seed in seeds]
        if all(each is not None for each in again):
            without_groups += weight * np.mean(again, axis=0)  # type: ignore[arg-type]
    search = math.fsum(each**2 for each in of_searches.values())
    return Estimate.of(by_seed, search, jackknife.variance(without_groups))


def _of_search(cell: CellResult) -> dict[str, float]:
    """The test scores of the search's runs serve here, once the choice is made.

    Where the search stopped before the tested stages, its validation scores stand in for them.
    """
    objective = cell.grid.objective
    tried = [
        runs if all(_counts(run, objective) for run in runs) else [] for _, runs in cell.search
    ]
    if cell.chosen is None or sum(map(bool, tried)) < 2:
        return {}
    seen = [[signed(objective, _seen(run, objective)) for run in runs] for runs in tried]
    points = [point for point, _ in cell.search]
    luck, found = Luck(cell.plan.space, points, seen, cell.chosen, cell.grid.races), {}
    for metric in (*cell.grid.words.metrics, "FWT"):
        for score in (_tested, _seen):
            values = [[score(run, metric) for run in runs] for runs in tried]
            if not np.isnan(every := np.concatenate(values)).all():
                usual = float(np.nanmean(every))  # for a run in which the metric is undefined
                filled = [[usual if math.isnan(v) else v for v in each] for each in values]
                found[metric] = luck.variance(filled)
                break
    return found


def _counts(run: Run, objective: str) -> bool:
    return run.status == "done" and not math.isnan(_seen(run, objective))


def _tested(run: Run, metric: str) -> float:
    return run.measures.metrics.get(metric, math.nan) if run.measures else math.nan


def _seen(run: Run, metric: str) -> float:
    return validation_score(run.row, metric) if run.row else math.nan
