"""The score that the search saw."""

import math
from statistics import fmean

from sweep.storage.reader import CellResult, Run


def validation(cell: CellResult, runs: list[Run]) -> float:
    """The objective at one point of the search, or NaN unless all its seeds finished."""
    column = f"val_{cell.grid.objective.lower()}"
    return fmean(run.row[column] if run.row and run.measures else math.nan for run in runs)
