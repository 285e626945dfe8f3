"""The look that all figures share. Margins are set in inches: automatic layout is slow."""

import io
import itertools
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D
from matplotlib.text import Text

from sweep.reporting import words
from sweep.reporting.collapses import Collapses
from sweep.reporting.document import Figure
from sweep.reporting.figures.fonts import families
from sweep.reporting.view import Group, View
from sweep.storage.reader import CellResult, Run

WIDTH = 3.4  # inches: one column of a two-column journal
SHADES = "cividis"  # rises evenly in lightness, so it reads the same in grey
_STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "axes.titlesize": 7.5,
    "axes.titlepad": 3,
    "axes.titley": 1,  # or each drawing would measure all labels to place the title
    "axes.labelpad": 2,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "xtick.major.pad": 2,
    "ytick.major.pad": 2,
    "legend.fontsize": 7,
    "lines.linewidth": 1,
    "lines.markersize": 3.5,
    "lines.markeredgewidth": 0.7,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "text.parse_math": False,  # a $ in a name is text
}
# Okabe and Ito's colours. The marker and the dashes tell the same apart without colour.
_COLOURS = ("#7f7f7f", "#e69f00", "#56b4e9", "#009e73", "#d55e00", "#000000", "#cc79a7", "#0072b2")
_MARKERS = "ov^DsPX*<>p"
_DASHES = (":", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), "-", (0, (7, 2)), (0, (1, 2)))
_LINE = 0.135  # inches that a line of a title or a legend takes
_NOTE_LINE = 0.11


#: Gives the runs of a cell that a figure shows.
Shown = Callable[[CellResult], list[Run]]


def _seeds(cell: CellResult) -> list[Run]:
    return cell.runs


def for_each_group(
    view: View,
    kind: str,
    caption: str,
    draw: Callable[[View, Group], Canvas | None],
    shown: Shown = _seeds,
) -> list[Figure]:
    """One figure for each group that has anything to show."""
    figures: list[Figure] = []
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE | {"font.family": families()})
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, group in zip(_file_names(view), view.groups, strict=True):
            if (canvas := draw(view, group)) is not None:
                pdf, png = io.BytesIO(), io.BytesIO()
                canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None})
                canvas.savefig(png, format="png", dpi=300, pil_kwargs={"compress_level": 3})
                key = Collapses.of(run for cell in group.cells for run in shown(cell)).key
                text = f"{caption} Shown: {words.place(group.labels)}. {key}".rstrip()
                figures.append(Figure(f"{kind}-{name}", text, pdf.getvalue(), png.getvalue()))
    return figures


def _file_names(view: View) -> Iterator[str]:
    taken = set()
    for group in view.groups:
        text = "-".join(map(words.typed, group.labels.values())).lower()
        stem = re.sub("[^a-z0-9]+", "-", text)[:60].strip("-")
        numbered = (f"{stem}-{number}" for number in itertools.count(2))
        name = next(each for each in itertools.chain([stem], numbered) if each not in taken)
        taken.add(name)
        yield name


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
    names = [_name(view, cell, 50, _seeds) for cell in cells]
    columns = max(1, min(3, 48 // (max(map(len, names)) + 4)))
    legend = _LINE * -(-len(cells) // columns) + 0.1
    canvas, top = _canvas(view, group, legend + sum(heights) + 0.1 * len(heights) + 0.25, _seeds)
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
        _set_maths(text, view, cell, _seeds)
    panels: list[Axes] = []
    top -= legend
    for height in heights:
        panels.append(_axes(canvas, 0.5, top - height, WIDTH - 0.6, height))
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
    shown: Shown = _seeds,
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
        title = panels[-1].set_title(_name(view, cell, 48 // across, shown))
        _set_maths(title, view, cell, shown)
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


def _canvas(view: View, group: Group, height: float, shown: Shown) -> tuple[Canvas, float]:
    """A titled figure with `height` inches free, and where that room ends."""
    marks = ["SYNTHETIC data"] if view.stored.manifest.synthetic else []
    all_told = all(cell.told_test_groups for cell in group.ranked or group.cells)
    leaking = all_told or any(cell.leaks for cell in group.cells)
    marks += ["LEAKING settings"] if leaking else []
    parts = [", ".join(marks)] if marks else []  # with or without a title
    title = ": ".join([*parts, words.place(group.labels)] if view.figures.titles else parts)
    lines = textwrap.wrap(title, 50, max_lines=3, placeholder="…")
    notes = _collapse_notes(view, group, shown)
    room = _NOTE_LINE * len(notes) + 0.05 if notes else 0
    canvas = Canvas(figsize=(WIDTH, height + room + _LINE * len(lines) + 0.08))
    for number, note in enumerate(notes, 1):
        canvas.text(
            0.04, (height + room - _NOTE_LINE * number) / canvas.get_figheight(), note, size=6
        )
    canvas.text(0.5, 1 - 0.04 / canvas.get_figheight(), "\n".join(lines), ha="center", va="top")
    return canvas, height


def _collapse_notes(view: View, group: Group, shown: Shown) -> list[str]:
    """Lines under the title, so that the figure tells of its collapsed runs without a caption."""
    lines = []
    for cell in group.cells:
        if note := Collapses.of(shown(cell)).note:
            along = {a: v for a, v in cell.labels.items() if a in view.along}
            name = ", ".join(filter(None, [_name(view, cell, 30, shown), words.place(along)]))
            text = f"{name}: {note}"
            lines += textwrap.wrap(text, 68, subsequent_indent="    ")
    return lines


def _axes(canvas: Canvas, left: float, bottom: float, width: float, height: float) -> Axes:
    total = canvas.get_figheight()
    return canvas.add_axes((left / WIDTH, bottom / total, width / WIDTH, height / total))


def _name(view: View, cell: CellResult, room: int, shown: Shown) -> str:
    name = " ".join(words.lone_label(view.compare, cell.labels[view.compare]).text.split())
    short = f" (n = {len(cell.done)})" * (0 < len(cell.done) < view.seeds)
    short = Collapses.of(shown(cell)).mark + f" ({words.LEAK})" * cell.told_test_groups + short
    room -= len(short)
    return (name if len(name) <= room else f"{name[: room - 1]}…") + short


def _set_maths(text: Text, view: View, cell: CellResult, shown: Shown) -> None:
    """Only a name from `latex_names` is read as maths."""
    name = words.lone_label(view.compare, cell.labels[view.compare])
    if name.latex:
        marks = _name(view, cell, 10**6, shown).removeprefix(" ".join(name.text.split()))
        text.set(text=name.latex + marks, parse_math=True)
