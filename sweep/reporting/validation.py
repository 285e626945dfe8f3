"""The scores that the search saw."""

import math
from statistics import fmean

from sweep.search.widening import Doubt, doubt_of
from sweep.storage.reader import CellResult, Run
from sweep.storage.trial import validation_score


def validation(cell: CellResult, runs: list[Run]) -> float:
    """The objective at one point of the search, or NaN unless all its seeds finished."""
    rows = (run.row if run.measures else None for run in runs)
    return fmean(validation_score(row, cell.grid.objective) if row else math.nan for row in rows)


def doubt(cell: CellResult) -> Doubt:
    """Why the cell's ranges may be too narrow."""
    scores = [
        validation(cell, runs) if runs[0].status == "done" else math.nan for _, runs in cell.search
    ]
    return doubt_of(cell.plan, cell.chosen, scores, cell.grid.objective)
