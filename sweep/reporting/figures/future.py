"""Figures of a sweep that tests each stage before it trains on it."""

from collections.abc import Sequence
from functools import partial
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from sweep.reporting import words
from sweep.reporting.document import Figure
from sweep.reporting.figures.canvas import look, stacked
from sweep.reporting.figures.drawing import for_each_group
from sweep.reporting.inference import Estimate
from sweep.reporting.view import Group, View

_MOST_STAGES, _PERIODS = 20, 10
IN_PERIODS = (
    f" The tested stages are averaged in {_PERIODS} periods of nearly equal size, and "
    "next-stages.csv has each stage."
)


def is_long(view: View) -> bool:
    """Whether too many stages are tested to show each."""
    return any(len(cell.by_stage(view.main[0])) > _MOST_STAGES for cell in view.cells)


def period_means(by_stage: Sequence[float]) -> list[float]:
    """The means of some runs of stages, in order of time."""
    return [fmean(each) for each in np.array_split(by_stage, min(_PERIODS, len(by_stage)))]


def over_time(view: View) -> list[Figure]:
    """The first main metric on each tested stage."""
    caption = (
        f"The score behind {view.main[0]} on each tested stage, of the model that the stage before "
        f"left. Means over n = {words.counted(view.seeds, 'seed')}.{IN_PERIODS * is_long(view)}"
    )
    return for_each_group(view, "next", caption, _over_time)


def along(view: View, axis: str) -> list[Figure]:
    """The first main metric for each value of an axis, such as the delay of the labels."""
    caption = (
        f"{view.main[0]} for each value of {axis}. Means over n = "
        f"{words.counted(view.seeds, 'seed')}, with bars of ± one standard deviation."
    )
    return for_each_group(view.without(axis), f"next-by-{axis}", caption, partial(_along, axis))


def _over_time(view: View, group: Group) -> Canvas | None:
    metric = view.main[0]
    if not (cells := [cell for cell in group.cells if cell.by_stage(metric)]):
        return None
    canvas, (panel,) = stacked(view, group, cells, [2.0], lines=True)
    for cell in cells:
        values = cell.by_stage(metric)
        stages, means = list(values), [100 * np.mean(v) for v in values.values()]
        points = map(period_means, (stages, means)) if is_long(view) else (stages, means)
        panel.plot(*points, **look(view, cell))
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panel.set(xlabel="Stage tested", ylabel=f"{metric} (%)")
    return canvas


def _along(axis: str, view: View, group: Group) -> Canvas | None:
    metric, levels = view.main[0], view.levels[axis]
    if not (cells := [cell for cell in group.cells if cell.values(metric)]):
        return None
    compared = list({cell.labels[view.compare]: cell for cell in cells}.values())
    canvas, (panel,) = stacked(view, group, compared, [2.0])
    for cell in cells:
        rank = [each.labels[view.compare] for each in compared].index(cell.labels[view.compare])
        x = levels.index(cell.labels[axis]) + 0.7 * ((rank + 0.5) / len(compared) - 0.5)
        score = Estimate.of(100 * each for each in cell.values(metric).values())
        bar = score.std if score.n > 1 else None
        panel.errorbar(x, score.mean, bar, lw=0.7, ms=3, **look(view, cell, line=False))
    names = [words.label(axis, each).text[:16] for each in levels]
    panel.set_xticks(range(len(levels)), names, size=6, parse_math=False)
    panel.set(xlabel=words.axis(axis).text, ylabel=f"{metric} (%)")
    return canvas
