"""The wide figure of the first screen: every cell's score with its interval."""

import math
import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from cgl.evaluation.definitions import least_of
from sweep.reporting import captions, uncertainty, words
from sweep.reporting.cautions import different_test_sets
from sweep.reporting.collapses import Collapses
from sweep.reporting.document import Figure
from sweep.reporting.figures.canvas import warning_marks
from sweep.reporting.figures.drawing import rendered, styled
from sweep.reporting.outcomes import Outcome
from sweep.reporting.view import Group, View
from sweep.storage.reader import CellResult

_WIDTH, _ROW, _LINE, _CHARACTER, _GAP = 7.0, 0.135, 0.125, 0.058, 0.14  # inches
_MOST_ACROSS, _LONGEST_NAME = 8, 34
_BEST = {"color": "#d55e00", "marker": "D", "markersize": 4}
_OTHER = {"color": "black", "marker": "o"}
_BEHIND = _OTHER | {"markerfacecolor": "white"}
_UNRANKED = _OTHER | {"marker": "x"}
_REFERENCE = {"color": "0.4", "marker": "s"}


def scores_with_intervals(view: View, outcomes: list[Outcome]) -> list[Figure]:
    """A panel for each group, with a row for each compared value. Empty if no cell has a score."""
    metric = view.main[0]
    groups = [each for each in view.groups if any(cell.values(metric) for cell in each.cells)]
    if not groups:
        return []
    sentences = [
        captions.over_seeds(view, f"Mean {metric} and 95% interval"),
        "A diamond marks the best." if any(each.rivals for each in outcomes) else "",
        "Hollow: significantly worse." * any(each.rivals_that_are("worse") for each in outcomes),
        "×: not ranked." * any(each.best and each.left_out for each in outcomes),
        "Reference rows are grey, and a dashed line marks the best of them."
        if any(each.reference for each in outcomes)
        else "",
        different_test_sets(view),
        captions.collapses(view),
    ]
    with styled():
        files = rendered(_draw(view, groups, outcomes))
    return [Figure("answer", " ".join(filter(None, sentences)), *files, wide=True)]


def _draw(view: View, groups: list[Group], outcomes: list[Outcome]) -> Canvas:
    shown = {cell.labels[view.compare] for each in groups for cell in each.cells}
    rows = [value for value in view.levels[view.compare] if value in shown]
    names = [_name(view, value) for value in rows]
    titles, left = _titles(groups), 0.15 + _CHARACTER * max(map(len, names))
    widest = _GAP + _CHARACTER * max((len(line) for each in titles for line in each), default=0)
    down = math.ceil(len(groups) / min(_MOST_ACROSS, (_WIDTH - left) // widest))
    across = math.ceil(len(groups) / down)
    step = (_WIDTH - left) / across
    marks = warning_marks(view, groups)
    above, height = _LINE * max(map(len, titles)) + 0.06, _ROW * len(rows)
    top = down * (above + height + 0.2) + 0.16
    total = top + _LINE * bool(marks)

    canvas = Canvas(figsize=(_WIDTH, total))
    middle = (left + _WIDTH - _GAP) / 2 / _WIDTH
    canvas.text(middle, 1 - 0.02 / total, marks, ha="center", va="top")
    canvas.text(middle, 0.03 / total, f"{captions.heading(view.main[0])} (%)", ha="center")
    on_one_scale: dict[str, Axes] = {}
    for number, (group, title) in enumerate(zip(groups, titles, strict=True)):
        line, column = divmod(number, across)
        bottom = top - (line + 1) * (above + height + 0.2) + 0.2
        box = (left + column * step) / _WIDTH, bottom / total, (step - _GAP) / _WIDTH
        scale = repr((group.cells[0].settings.benchmark.dataset, group.cells[0].scale))
        panel = canvas.add_axes((*box, height / total), sharex=on_one_scale.get(scale))
        on_one_scale.setdefault(scale, panel)
        _panel(panel, view, group, rows, [each for each in outcomes if each.group is group])
        panel.set_title("\n".join(title))
        shown_names = names if column == 0 else []
        panel.set_yticks(range(len(shown_names)), shown_names)
        panel.set_ylim(len(rows) - 0.5, -0.5)
        panel.locator_params(axis="x", nbins=max(2, int(2.5 * step)))
    return canvas


def _name(view: View, value: object) -> str:
    entry = words.lone_label(view.compare, value)
    note = f" ({entry.note})" * bool(entry.note)
    name, room = " ".join(entry.text.split()), max(_LONGEST_NAME - len(note), _LONGEST_NAME // 2)
    return (name if len(name) <= room else f"{name[: room - 1]}…") + note


def _titles(groups: list[Group]) -> list[list[str]]:
    """For each panel, a line for each axis that sets it apart from the others."""
    varying = [a for a in groups[0].labels if len({each.labels[a] for each in groups}) > 1]
    names = (
        [words.lone_label(axis, each.labels[axis]).text for axis in varying] for each in groups
    )
    return [
        [line for name in each for line in textwrap.wrap(name, _LONGEST_NAME)] for each in names
    ]


def _panel(panel: Axes, view: View, group: Group, rows: list[object], own: list[Outcome]) -> None:
    metric = view.main[0]
    for cell in group.cells:
        y = rows.index(cell.labels[view.compare])
        if cell.is_reference:
            panel.axhspan(y - 0.5, y + 0.5, color="0.93", linewidth=0)
        if not (estimate := uncertainty.estimate(cell, metric)).n:
            continue
        x, style = 100 * estimate.mean, _style(cell, own)
        if estimate.n > 1:
            low, high = estimate.interval
            ends = 100 * max(low, least_of(metric)), 100 * min(high, 1)
            panel.plot(ends, (y, y), color=style["color"], linewidth=0.8)
        panel.plot(x, y, **style)  # type: ignore[arg-type]
        if any(cell is each.reference for each in own):
            panel.axvline(x, color="0.4", linestyle="--", linewidth=0.6, zorder=1)
        few = f"n = {estimate.n}" if estimate.n < view.seeds else ""
        if mark := Collapses.of(cell.runs).mark + few:
            panel.annotate(mark, (x, y), (3, 0.5), textcoords="offset points", size=6.5)
    panel.tick_params(axis="y", length=0)
    panel.margins(x=0.08)


def _style(cell: CellResult, outcomes: list[Outcome]) -> dict[str, object]:
    if cell.is_reference:
        return dict(_REFERENCE)
    for outcome in (each for each in outcomes if each.best):
        if cell in outcome.left_out:
            return dict(_UNRANKED)
        if outcome.rivals and cell in (outcome.best, *outcome.tied):
            return dict(_BEST)
        if outcome.standing(cell) == "worse":
            return dict(_BEHIND)
    return dict(_OTHER)
