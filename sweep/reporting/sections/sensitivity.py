"""How a metric depends on a numeric field."""

import pandas as pd

from sweep.reporting.document import Section
from sweep.reporting.figures.sensitivity import points_of, sensitivity
from sweep.reporting.view import View

_FEWEST = 3  # values of an axis, for a figure that nobody asked for


def sensitivities(view: View) -> Section:
    """The figures that the user named, and the main metric along each numeric axis."""
    numeric = [
        axis
        for axis in view.axes
        if sum(type(value) in (int, float) for value in view.levels[axis]) >= _FEWEST
    ]
    grid = view.stored.manifest.grid
    wanted: dict[tuple[str, str], None] = {}
    for field, _, metric in (
        each.partition(":")
        for each in (*view.options.sensitivity, *view.figures.sensitivity, *numeric)
    ):
        wanted[field, metric or (grid.objective if field in grid.search else view.main[0])] = None
    sheet = pd.DataFrame(
        cell.labels
        | {"field": field, "value": point.x, "metric": metric}
        | {"split": "val" if field in cell.plan.space else "test"}
        | point.y.columns()
        for field, metric in wanted
        for cell in view.cells
        for point in points_of(field, metric, cell)
    )
    figures = [figure for each in wanted for figure in sensitivity(view, *each)]
    return Section("Sensitivity", figures=figures, sheets={"sensitivity": sheet} if figures else {})
