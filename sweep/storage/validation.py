"""The validation scores of a cell's settings, from their stored rows."""

import math
from collections.abc import Mapping
from statistics import fmean

from sweep.storage.manifest import CellEntry
from sweep.storage.trial import Row, signed, validation_score


def mean_validation(trials: list[str], rows: Mapping[str, Row], objective: str) -> float:
    """The mean over these trials, or NaN unless all of them are done."""
    if not (trials and all(key in rows and rows[key]["status"] == "done" for key in trials)):
        return math.nan
    return fmean(validation_score(rows[key], objective) for key in trials)


def best_validation(entry: CellEntry, rows: Mapping[str, Row], objective: str) -> float:
    """The mean over the seeds of its best setting, or NaN while no setting has all its seeds.

    Those are the search's seeds, or where nothing is searched, the seeds of the tables.
    """
    settings = [tried.trials for tried in entry.search if not tried.pruned_after]
    scores = [
        mean_validation(keys, rows, objective)
        for keys in (settings if entry.search else [entry.confirm])
    ]
    scores = [each for each in scores if not math.isnan(each)]
    return max(scores, key=lambda each: signed(objective, each), default=math.nan)
