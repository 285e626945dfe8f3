"""A metric against a numeric axis, a searched field, or the memory held."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import NullFormatter

from sweep.reporting import words
from sweep.reporting.collapses import Collapses
from sweep.reporting.document import Figure
from sweep.reporting.figures.canvas import look, stacked
from sweep.reporting.figures.drawing import for_each_group
from sweep.reporting.inference import Estimate
from sweep.reporting.view import Group, View
from sweep.storage.reader import CellResult, Run
from sweep.storage.trial import validation_score

_BINS = 5  # for a searched field with more distinct values than this
_LOG_ABOVE = 15  # the ratio of the largest x to the smallest


class Point(NamedTuple):
    """One place on a line."""

    x: float
    y: Estimate
    runs: list[Run]


Points = Callable[[CellResult], list[Point]]


def points_of(field: str, metric: str, cell: CellResult) -> list[Point]:
    """A cell's test result at its value of an axis, or its validation results along its search."""
    if field not in cell.plan.space:
        x, values = cell.labels.get(field), cell.values(metric).values()
        numeric = type(x) in (int, float) and len(values)
        return [Point(x, Estimate.of(values), cell.runs)] if numeric else []  # type: ignore[arg-type]
    whole = [(p[field], runs) for p, runs in cell.first_runs if all(run.measures for run in runs)]
    distinct, points = sorted({x for x, _ in whole}), []
    for span in np.array_split(distinct, min(_BINS, len(distinct))) if whole else ():
        tried = [(x, runs) for x, runs in whole if x in span]
        scores = (
            fmean(validation_score(r.row, metric) for r in runs if r.row) for _, runs in tried
        )
        middle = float(np.median([x for x, _ in tried]))
        points.append(Point(middle, Estimate.of(scores), [r for _, runs in tried for r in runs]))
    return points


def sensitivity(view: View, field: str, metric: str) -> list[Figure]:
    """One line for each compared value."""
    if any(field in cell.plan.space for cell in view.cells):
        y = f"Validation {metric} (%)"
        caption = (
            f"Validation {metric} against the searched {field}: means over the settings tried "
            f"there that ran to the end, in at most {_BINS} bins, with bands of ± one standard "
            "deviation. The other searched fields vary as well."
        )
    else:
        view, y = view.without(field), f"{metric} (%)"
        caption = f"{metric} against {field}, with bands of ± one standard deviation over seeds."
    draw = partial(_draw, points=partial(points_of, field, metric), x=field, y=y)
    return for_each_group(view, f"sensitivity-{_slug(field)}-{metric.lower()}", caption, draw)


def accuracy_against_memory(view: View) -> list[Figure]:
    """The main metric against the memory held, if the grid gives a `memory_budget`."""
    given = any("memory_budget" in {*cell.plan.fields, *cell.plan.space} for cell in view.cells)
    if not (given and view.used("memory_budget")):
        return []
    metric = view.main[0]

    def points(cell: CellResult) -> list[Point]:
        held = Estimate.of(cell.costs("bytes_held").values()).mean / 1e6
        values = Estimate.of(cell.values(metric).values())
        return [Point(held, values, cell.runs)] if held > 0 and values.n else []

    caption = (
        f"{metric} against the memory that a method really holds, neighbours and edges included, "
        "with ± one standard deviation over seeds. A method that holds nothing is left out."
    )
    draw = partial(_draw, points=points, x="Memory held (MB)", y=f"{metric} (%)")
    return for_each_group(view.without("memory_budget"), "memory", caption, draw)


def _slug(field: str) -> str:
    return "".join(each if each.isascii() and each.isalnum() else "-" for each in field)


def _draw(view: View, group: Group, points: Points, x: str, y: str) -> Canvas | None:
    lines: dict[CellResult, list[Point]] = defaultdict(list)  # by the first cell of each
    firsts: dict[str, CellResult] = {}
    for cell in group.cells:
        for point in points(cell):
            name = words.typed(cell.labels[view.compare])
            lines[firsts.setdefault(name, cell)].append(point)
    if not lines:
        return None
    canvas, (panel,) = stacked(view, group, list(lines), [1.8], lines=True)
    for cell, line in lines.items():
        line.sort(key=lambda point: point.x)
        xs, style = [point.x for point in line], look(view, cell)
        mean, std = 100 * np.array([(point.y.mean, point.y.std) for point in line]).T
        panel.plot(xs, mean, **style)
        low, high = mean - np.nan_to_num(std), mean + np.nan_to_num(std)
        if len(set(xs)) > 1:
            panel.fill_between(xs, low, high, color=style["color"], alpha=0.12, linewidth=0)
        else:
            panel.vlines(xs, low, high, color=style["color"], linewidth=0.7)
        for point, height in zip(line, mean, strict=True):
            if mark := Collapses.of(point.runs).mark:
                panel.annotate(mark, (point.x, height), (2, 2), textcoords="offset points")
    every = [point.x for line in lines.values() for point in line]
    if 0 < _LOG_ABOVE * min(every) < max(every):
        panel.set_xscale("log")
        panel.xaxis.set_minor_formatter(NullFormatter())
        x += " (log scale)" if ")" not in x else ""
    if len(set(every)) <= _BINS + 1 and view.along == (x.removesuffix(" (log scale)"),):
        panel.set_xticks(sorted(set(every)))
    panel.xaxis.set_major_formatter("{x:g}")
    panel.set(xlabel=x, ylabel=y, ylim=(panel.get_ylim()[0], min(panel.get_ylim()[1], 102)))
    return canvas
