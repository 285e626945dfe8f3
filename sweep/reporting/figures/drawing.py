"""Turn what a function draws for each group into the files of a report."""

import io
import itertools
import math
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import matplotlib
import pypdfium2
from matplotlib.figure import Figure as Canvas

from sweep.reporting import words
from sweep.reporting.collapses import Collapses
from sweep.reporting.document import Figure
from sweep.reporting.figures import reuse
from sweep.reporting.figures.canvas import MOST_LOOKS, STACKED, Shown, table_runs
from sweep.reporting.figures.fonts import families
from sweep.reporting.view import Group, View

_DPI = 300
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
Draw = Callable[[View, Group], Canvas | None]


@contextmanager
def styled() -> Iterator[None]:
    """Figures that are drawn within the block have our style, whatever the user's own is."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE | {"font.family": families()})
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def rendered(canvas: Canvas) -> tuple[bytes, bytes]:
    """As PDF and as PNG. The PNG is a picture of the PDF, so Matplotlib draws only once."""
    pdf, png = io.BytesIO(), io.BytesIO()
    canvas.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    with closing(pypdfium2.PdfDocument(pdf.getvalue())) as document:
        picture = document[0].render(scale=_DPI / 72).to_pil()  # a PDF has 72 points to the inch
        exact = picture.crop((0, 0, *map(round, canvas.get_size_inches() * _DPI)))  # it rounds up
        exact.save(png, "png", dpi=(_DPI, _DPI), compress_level=3)
    return pdf.getvalue(), png.getvalue()


def for_each_group(
    view: View, kind: str, caption: str, draw: Draw, shown: Shown = table_runs
) -> list[Figure]:
    """One figure for each group that has anything to show, or several if it has many methods."""
    figures = []
    with styled():
        for name, group in zip(_file_names(view), view.groups, strict=True):
            text = f"{caption} Shown: {words.place(group.labels)}."
            inputs = reuse.inputs_of(view, group, f"{kind} {text}")
            parts = reuse.earlier(inputs) or _drawn(view, group, text, draw, shown)
            for number, part in enumerate(parts, 1):
                ending = f"--part-{number}" if number > 1 else ""
                figures.append(Figure(f"{kind}-{name}{ending}", *part, inputs=inputs))
    return figures


def _drawn(view: View, group: Group, caption: str, draw: Draw, shown: Shown) -> list[reuse.Drawn]:
    parts = [(each, canvas) for each in _parts(view, group) if (canvas := draw(view, each))]
    if len(parts) > 1:
        _share_limits([canvas for _, canvas in parts])
    found = []
    for number, (part, canvas) in enumerate(parts, 1):
        which = f"Part {number} of {len(parts)}." if len(parts) > 1 else ""
        key = Collapses.of(run for cell in part.cells for run in shown(cell)).key
        found.append(reuse.Drawn(" ".join(filter(None, [caption, which, key])), *rendered(canvas)))
    return found


def _parts(view: View, group: Group) -> Iterator[Group]:
    """The group, or if it has too many rows, its methods in even parts and then its references."""
    is_reference = {cell.labels[view.compare]: cell.is_reference for cell in group.cells}
    if len(is_reference) <= MOST_LOOKS:
        yield group
        return
    for role in (False, True):
        values = [value for value, own in is_reference.items() if own == role]
        count = math.ceil(len(values) / MOST_LOOKS)
        for part in range(count):
            chosen = values[part * len(values) // count : (part + 1) * len(values) // count]
            cells = [cell for cell in group.cells if cell.labels[view.compare] in chosen]
            yield replace(group, cells=cells, ranked=[c for c in cells if c in group.ranked])


def _share_limits(canvases: list[Canvas]) -> None:
    """Give the parts of a figure the same axes, so that the eye can compare them."""
    stacks = ([each for each in canvas.axes if each.get_label() == STACKED] for canvas in canvases)
    for panels in zip(*stacks, strict=True):
        xs = [limit for each in panels for limit in each.get_xlim()]
        ys = [limit for each in panels for limit in each.get_ylim()]
        same_x = len({each.get_xscale() for each in panels}) == 1
        for each in panels:
            each.set_ylim(min(ys), max(ys))
            if same_x:
                each.set_xlim(min(xs), max(xs))


def _file_names(view: View) -> Iterator[str]:
    taken = set()
    for group in view.groups:
        text = "-".join(map(words.typed, group.labels.values())).lower()
        stem = re.sub("[^a-z0-9]+", "-", text)[:60].strip("-")
        numbered = (f"{stem}-{number}" for number in itertools.count(2))
        name = next(each for each in itertools.chain([stem], numbered) if each not in taken)
        taken.add(name)
        yield name
