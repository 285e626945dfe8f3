"""`summary.csv`: every cell and metric, as fractions."""

import pandas as pd

from sweep.reporting.collapses import Collapses
from sweep.reporting.inference import median
from sweep.reporting.uncertainty import estimate
from sweep.storage.reader import Stored


def summary(stored: Stored) -> pd.DataFrame:
    """One row for each cell and metric. A hole has n = 0, and says why."""
    return pd.DataFrame(
        cell.labels
        | {"metric": metric}
        | estimate(cell, metric).columns()
        | {
            "failed": sum(run.status == "failed" or cell.search_failed for run in cell.runs),
            "missing": sum(run.status == "missing" and not cell.search_failed for run in cell.runs),
            "synthetic": stored.manifest.synthetic,
            "median": median(cell.values(metric).values()),
        }
        | Collapses.of(cell.runs).columns()
        | estimate(cell, metric).further_columns()
        for cell in stored.cells
        for metric in stored.metrics
    )
