"""The validation score over the searched fields."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure as Canvas
from matplotlib.patches import Rectangle

from cgl.evaluation.definitions import sign_of
from sweep.config.space import Range, is_ordered
from sweep.reporting import words
from sweep.reporting.collapses import MARK, Collapses
from sweep.reporting.document import Figure
from sweep.reporting.figures.canvas import SHADES, colour_bar, tiled
from sweep.reporting.figures.drawing import for_each_group
from sweep.reporting.view import Group, View
from sweep.storage.reader import CellResult, Run

_MOST_NUMBERED = 4  # choices along one side that leave room to print the scores
_SPELT = {"lr": "Learning rate", "epochs": "Epochs"}
Scores = dict[tuple[Any, Any], float]


def landscapes(view: View) -> list[Figure]:
    """Over lr and epochs where those are searched, else over the first fields that are."""
    caption = (
        "The validation score of the settings tried. The chosen one is outlined, and × marks one "
        "that failed, was pruned or is missing. Of further fields, the best value is shown."
    )
    if any(Collapses.of(cell.search_runs).lasting for cell in view.cells):
        caption += f" A score with {MARK} takes in a collapsed run."
    return for_each_group(view, "search", caption, _draw, _searched)


def _searched(cell: CellResult) -> list[Run]:
    return cell.search_runs


def _draw(view: View, group: Group) -> Canvas | None:
    cells = [c for c in group.cells if any(run.measures for run in c.search_runs)]
    if not cells:
        return None
    fields = {cell: _fields(cell) for cell in cells}
    scores = {cell: _scores(cell, *fields[cell]) for cell in cells}
    finite = [s for each in scores.values() for s in each.values() if not math.isnan(s)]
    if not finite:
        return None
    x, y = (_SPELT.get(name, name) for name in fields[cells[0]])
    if len(set(fields.values())) > 1:
        x, y = "First searched field", "Second searched field"
    canvas, panels = tiled(view, group, cells, x, y, 0.75 if y else 0.3, _searched)
    scale = Normalize(math.floor(min(finite) - 1e-9), math.ceil(max(finite) + 1e-9))
    for panel, cell in zip(panels, cells, strict=True):
        _panel(panel, cell, fields[cell], scores[cell], scale)
    label = f"Validation {cells[0].grid.objective} (%)"
    colour_bar(canvas, ScalarMappable(scale, SHADES), label)
    return canvas


def _fields(cell: CellResult) -> tuple[str, str]:
    """The fields across and up. The second is empty if only one is searched."""
    names = sorted(cell.plan.space, key=lambda name: (name != "lr", name != "epochs"))
    return names[0], names[1] if len(names) > 1 else ""


def _scores(cell: CellResult, x: str, y: str) -> Scores:
    better = np.fmin if sign_of(cell.grid.objective) < 0 else np.fmax
    scores: Scores = {}
    for point, runs in cell.search:
        key = point[x], point.get(y, "")
        scores[key] = float(better(scores.get(key, math.nan), 100 * cell.validation(runs)))
    return scores


def _panel(
    panel: Axes, cell: CellResult, fields: tuple[str, str], scores: Scores, scale: Normalize
) -> None:
    spaces = [cell.plan.space.get(name, [""]) for name in fields]
    sides = [
        _Side(axis, each) for axis, each in zip((panel.xaxis, panel.yaxis), spaces, strict=True)
    ]
    panel.set(xlim=sides[0].limits, ylim=sides[1].limits)
    tiles = all(isinstance(each, list) for each in spaces)
    numbered = all(isinstance(each, list) and len(each) <= _MOST_NUMBERED for each in spaces)
    chosen = cell.chosen and tuple(cell.chosen.get(name, "") for name in fields)
    shades = ScalarMappable(scale, SHADES)
    collapsed = {
        ((point[fields[0]], point.get(fields[1], "")), 100 * cell.validation(runs))
        for point, runs in cell.search
        if Collapses.of(runs).lasting
    }
    for key, score in sorted(scores.items(), key=lambda item: item[0] == chosen):
        x, y = (side.position(each) for side, each in zip(sides, key, strict=True))
        if math.isnan(score):
            panel.text(x, y, "×", ha="center", va="center")
            continue
        colour = shades.cmap(scale(score))
        edge = {"ec": "#d55e00", "lw": 1.5} if key == chosen else {"ec": "white", "lw": 0.4}
        if tiles:
            panel.add_artist(Rectangle((x - 0.5, y - 0.5), 1, 1, fc=colour, clip_on=False, **edge))  # type: ignore[arg-type]
        else:
            panel.plot(x, y, "o", color=colour, markersize=4.5, mec="black", mew=0.3)
            if key == chosen:
                panel.plot(x, y, "s", mfc="none", mec="black", markersize=8, clip_on=False)
        mark = MARK if (key, score) in collapsed else ""
        if mark and not tiles:
            panel.annotate(mark, (x, y), (3, 0), textcoords="offset points", size=6.5)
        elif numbered or mark:
            ink = "black" if scale(score) > 0.5 else "white"
            weight = "bold" if key == chosen else "normal"
            text = f"{score:z.1f}{mark}" if numbered else mark
            panel.text(x, y, text, c=ink, size=6.5, weight=weight, ha="center", va="center")


class _Side:
    """One axis of a panel: listed choices evenly spaced, or a range on its own scale."""

    def __init__(self, axis: Axis, choices: list[Any] | Range) -> None:
        if isinstance(choices, list) and is_ordered(choices):
            choices = sorted(choices)
        self._choices = choices
        if isinstance(choices, list):
            ticks = choices[:: -(-len(choices) // _MOST_NUMBERED)]
            self.limits = -0.5, len(choices) - 0.5
        else:
            ticks = [choices.low, choices.high]
            low, high = map(self.position, ticks)
            self.limits = low - 0.08 * (high - low), high + 0.08 * (high - low)
        names = [f"{t:g}" if isinstance(t, float) else words.typed(t) for t in ticks]
        axis.set_ticks([self.position(each) for each in ticks], names)

    def position(self, value: Any) -> float:
        if isinstance(self._choices, list):
            return self._choices.index(value)
        return math.log(value) if self._choices.log else value
