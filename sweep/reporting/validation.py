"""The score that the search saw."""

import math
from statistics import fmean

from sweep.storage.reader import CellResult, Run
from sweep.storage.trial import validation_score


def validation(cell: CellResult, runs: list[Run]) -> float:
    """The objective at one point of the search, or NaN unless all its seeds finished."""
    rows = (run.row if run.measures else None for run in runs)
    return fmean(validation_score(row, cell.grid.objective) if row else math.nan for row in rows)
