"""Confusion matrices."""

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure as Canvas

from sweep.reporting.document import Figure
from sweep.reporting.figures.canvas import SHADES, colour_bar, tiled
from sweep.reporting.figures.drawing import for_each_group
from sweep.reporting.view import Group, View
from sweep.storage.reader import CellResult


def confusion(view: View, cell: CellResult) -> np.ndarray:
    """[seeds, classes, classes + 1] counts by label and prediction. The last is no prediction."""
    classes = len(view.datasets[cell.settings.benchmark.dataset].classes)
    counts = np.zeros((len(cell.done), classes, classes + 1))
    for own, each in zip(counts, cell.done.values(), strict=True):
        for pair, count in each.confusion.items():
            own[pair] = count
    return counts


def confusion_matrices(view: View) -> list[Figure]:
    """The confusion matrices, where there are more than two classes."""
    caption = (
        "The share of each class's test samples that got each prediction after the last stage, "
        "over all seeds. Classes are numbered from 0, as in manifest.json."
    )
    return for_each_group(view, "confusion", caption, _draw)


def _draw(view: View, group: Group) -> Canvas | None:
    counts = {cell: confusion(view, cell).sum(axis=0) for cell in group.cells if cell.done}
    if not counts or max(map(len, counts.values())) < 3:
        return None
    canvas, panels = tiled(view, group, list(counts), "Predicted class", "True class", 1.0)
    scale = Normalize(0, 100)
    for panel, each in zip(panels, counts.values(), strict=True):
        with np.errstate(invalid="ignore"):  # a class with no test sample stays blank
            shares = 100 * each[:, :-1] / each.sum(axis=1, keepdims=True)
        panel.imshow(shares, cmap=SHADES, norm=scale, aspect="auto", interpolation="none")
        ticks = sorted({0, len(each) // 2, len(each) - 1})
        panel.set(xticks=ticks, yticks=ticks)
    colour_bar(canvas, ScalarMappable(scale, SHADES), "Share of the class (%)")
    return canvas
