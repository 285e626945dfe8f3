"""The look that all figures share. Margins are set in inches: automatic layout is slow."""

import textwrap
from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.text import Text

from sweep.reporting import words
from sweep.reporting.collapses import Collapses
from sweep.reporting.view import Group, View
from sweep.storage.reader import CellResult, Run

WIDTH = 3.4  # inches: one column of a two-column journal
SHADES = "cividis"  # rises evenly in lightness, so it reads the same in grey
# Okabe and Ito's colours. The marker and the dashes tell the same apart without colour.
_COLOURS = ("#7f7f7f", "#e69f00", "#56b4e9", "#009e73", "#d55e00", "#000000", "#cc79a7", "#0072b2")
_MARKERS = "ov^DsPX*<>p"
_DASHES = (":", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), "-", (0, (7, 2)), (0, (1, 2)))
_LINE = 0.135  # inches that a line of a title or a legend takes
_NOTE_LINE = 0.11
MOST_LOOKS = len(_COLOURS)  # so many methods can be told apart in one figure
STACKED = "stacked"  # the label of a panel that `stacked` has made


#: Gives the runs of a cell that a figure shows.
Shown = Callable[[CellResult], list[Run]]


def table_runs(cell: CellResult) -> list[Run]:
    """The runs behind the tables."""
    return cell.runs


def look(view: View, cell: CellResult, line: bool = True) -> dict[str, Any]:
    """The colour, marker and dashes of a cell, the same in every figure."""
    i = view.levels[view.compare].index(cell.labels[view.compare])
    style = {
        "color": _COLOURS[i % len(_COLOURS)],
        "marker": _MARKERS[i % len(_MARKERS)],
        "linestyle": _DASHES[i % len(_DASHES)] if line else "none",
        "markerfacecolor": "white" if i < 4 else _COLOURS[i % len(_COLOURS)],
    }
    values = list(map(words.typed, view.levels[view.compare]))
    if (chosen := view.figures.highlight) is None or words.typed(chosen) not in values:
        return style
    if values[i] != words.typed(chosen):
        return style | {"alpha": 0.45}
    return style | {"zorder": 5} | ({"linestyle": "-", "linewidth": 2} if line else {})


def stacked(
    view: View, group: Group, cells: list[CellResult], heights: list[float], lines: bool = False
) -> tuple[Canvas, list[Axes]]:
    """Panels above one another that share their x axis, under a legend of `cells`."""
    names = [name_of(view, cell, 50, table_runs) for cell in cells]
    columns = max(1, min(3, 48 // (max(map(len, names)) + 4)))
    legend = _LINE * -(-len(cells) // columns) + 0.1
    canvas, top = _canvas(
        view, group, legend + sum(heights) + 0.1 * len(heights) + 0.25, table_runs
    )
    key = canvas.legend(
        [Line2D([], [], **look(view, cell, lines)) for cell in cells],
        names,
        loc="upper center",
        bbox_to_anchor=(0.5, top / canvas.get_figheight()),
        ncols=columns,
        frameon=False,
        borderaxespad=0,
        labelspacing=0.3,
        columnspacing=1,
        handlelength=2.8 if lines else 1,
    )
    for text, cell in zip(key.get_texts(), cells, strict=True):
        set_maths(text, view, cell, table_runs)
    panels: list[Axes] = []
    top -= legend
    for height in heights:
        panels.append(_axes(canvas, 0.5, top - height, WIDTH - 0.6, height))
        panels[-1].set_label(STACKED)
        panels[-1].sharex(panels[0])
        top -= height + 0.1
    for panel in panels[:-1]:
        panel.tick_params(labelbottom=False)
    return canvas, panels


def tiled(
    view: View,
    group: Group,
    cells: list[CellResult],
    x: str,
    y: str,
    height: float,
    shown: Shown = table_runs,
) -> tuple[Canvas, list[Axes]]:
    """A titled panel for each cell, two across, with room for a colour bar below."""
    across = min(2, len(cells))
    down = -(-len(cells) // across)
    canvas, top = _canvas(view, group, down * (height + 0.38) + 0.65, shown)
    step = (WIDTH - 0.2) / across
    panels = []
    for i, cell in enumerate(cells):
        bottom = top - (i // across + 1) * (height + 0.38) + 0.2
        panels.append(_axes(canvas, 0.52 + i % across * step, bottom, step - 0.4, height))
        for axis in (panels[-1].xaxis, panels[-1].yaxis):
            axis.set_label_coords(0, 0)  # or each drawing would measure the ticks for no label
        title = panels[-1].set_title(name_of(view, cell, 48 // across, shown))
        set_maths(title, view, cell, shown)
    total = canvas.get_figheight()
    canvas.text(0.55, 0.56 / total, x, ha="center", va="center")
    canvas.text(0.03, (top + 0.65) / 2 / total, y, ha="center", va="center", rotation=90)
    return canvas, panels


def colour_bar(canvas: Canvas, scale: ScalarMappable, label: str) -> None:
    """The key of a `tiled` figure."""
    bar = canvas.colorbar(
        scale,
        cax=_axes(canvas, 0.8, 0.33, WIDTH - 1.2, 0.08),
        orientation="horizontal",
        label=label,
    )
    if bar.solids is not None:
        bar.solids.set(rasterized=False, edgecolor="face")


def warning_marks(view: View, groups: list[Group]) -> str:
    """What a figure of these groups must say even where it is shown without its caption."""
    all_told = (all(cell.told_test_groups for cell in each.ranked or each.cells) for each in groups)
    leaking = any(all_told) or any(cell.leaks for each in groups for cell in each.cells)
    marks = {"SYNTHETIC data": view.stored.manifest.synthetic, "LEAKING settings": leaking}
    return ", ".join(mark for mark, applies in marks.items() if applies)


def _canvas(view: View, group: Group, height: float, shown: Shown) -> tuple[Canvas, float]:
    """A titled figure with `height` inches free, and where that room ends."""
    marks = warning_marks(view, [group])
    parts = [marks] if marks else []  # with or without a title
    title = ": ".join([*parts, words.place(group.labels)] if view.figures.titles else parts)
    lines = textwrap.wrap(title, 50, max_lines=3, placeholder="…")
    notes = collapse_notes(view, group, shown)
    room = _NOTE_LINE * len(notes) + 0.05 if notes else 0
    canvas = Canvas(figsize=(WIDTH, height + room + _LINE * len(lines) + 0.08))
    for number, note in enumerate(notes, 1):
        canvas.text(
            0.04, (height + room - _NOTE_LINE * number) / canvas.get_figheight(), note, size=6
        )
    canvas.text(0.5, 1 - 0.04 / canvas.get_figheight(), "\n".join(lines), ha="center", va="top")
    return canvas, height


def collapse_notes(view: View, group: Group, shown: Shown) -> list[str]:
    """Lines under the title, so that the figure tells of its collapsed runs without a caption."""
    lines = []
    for cell in group.cells:
        if note := Collapses.of(shown(cell)).note:
            along = {a: v for a, v in cell.labels.items() if a in view.along}
            name = ", ".join(filter(None, [name_of(view, cell, 30, shown), words.place(along)]))
            text = f"{name}: {note}"
            lines += textwrap.wrap(text, 68, subsequent_indent="    ")
    return lines


def _axes(canvas: Canvas, left: float, bottom: float, width: float, height: float) -> Axes:
    total = canvas.get_figheight()
    return canvas.add_axes((left / WIDTH, bottom / total, width / WIDTH, height / total))


def name_of(view: View, cell: CellResult, room: int, shown: Shown) -> str:
    """The cell's name with its marks, in `room` characters at most."""
    name = " ".join(words.lone_label(view.compare, cell.labels[view.compare]).text.split())
    short = f" (n = {len(cell.done)})" * (0 < len(cell.done) < view.seeds)
    short = Collapses.of(shown(cell)).mark + f" ({words.LEAK})" * cell.told_test_groups + short
    room -= len(short)
    return (name if len(name) <= room else f"{name[: room - 1]}…") + short


def set_maths(text: Text, view: View, cell: CellResult, shown: Shown) -> None:
    """Only a name from `latex_names` is read as maths."""
    name = words.lone_label(view.compare, cell.labels[view.compare])
    if name.latex:
        marks = name_of(view, cell, 10**6, shown).removeprefix(" ".join(name.text.split()))
        text.set(text=name.latex + marks, parse_math=True)
