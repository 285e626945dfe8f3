"""The validation scores of a cell's settings, from their stored rows."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from sweep.storage.manifest import CellEntry
from sweep.storage.trial import Row, signed, validation_score


def mean_validation(rows: Sequence[Row | None], objective: str) -> float:
    """The mean over these trials, or NaN unless all of them are stored and done."""
    scores = (
        validation_score(row, objective) if row and row["status"] == "done" else math.nan
        for row in rows
    )
    return fmean(scores) if rows else math.nan


def search_scores(entry: CellEntry, rows: Mapping[str, Row], objective: str) -> list[float]:
    """The `mean_validation` of each setting that a cell has tried. A pruned one has NaN."""
    trials = ([] if each.pruned_after else each.trials for each in entry.search)
    return [mean_validation(list(map(rows.get, keys)), objective) for keys in trials]


def best_validation(entry: CellEntry, rows: Mapping[str, Row], objective: str) -> float:
    """The mean over the seeds of its best setting, or NaN while no setting has all its seeds.

    Those are the search's seeds, or where nothing is searched, the seeds of the tables.
    """
    scores = search_scores(entry, rows, objective)
    scores = scores or [mean_validation(list(map(rows.get, entry.confirm)), objective)]
    scores = [each for each in scores if not math.isnan(each)]
    return max(scores, key=lambda each: signed(objective, each), default=math.nan)
