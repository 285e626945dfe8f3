"""Figures of the way through the stages."""

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator

from cgl.evaluation.convergence import changes
from cgl.evaluation.metrics import acc, bwt
from sweep.reporting import words
from sweep.reporting.document import Figure
from sweep.reporting.figures.canvas import SHADES, colour_bar, look, stacked, tiled
from sweep.reporting.figures.drawing import for_each_group
from sweep.reporting.view import Group, View
from sweep.storage.reader import CellResult


def by_stage(view: View) -> list[Figure]:
    """ACC and BWT after each stage."""
    bands = f"Means over n = {view.seeds} seeds, with bands of ± one standard deviation."
    caption = f"ACC and BWT after each stage. {bands if view.seeds > 1 else 'One seed.'}"
    return for_each_group(view, "stages", caption, _by_stage)


def steps(view: View) -> list[Figure]:
    """ΔACC against ΔBWT."""
    epsilons = words.listed(f"{100 * each:g}" for each in sorted(view.options.epsilons))
    caption = (
        "The change in ACC against the change in BWT, one point for each seed and each stage from "
        f"3 on. Grey bands, from darkest to lightest, hold changes within ε = {epsilons} points."
    )
    return for_each_group(view, "changes", caption, _steps)


def matrices(view: View) -> list[Figure]:
    """R as heat maps."""
    seeds = words.counted(view.seeds, "seed")
    caption = f"The matrix R, as a mean over n = {seeds}. {view.words.matrix(view)}"
    return for_each_group(view, "matrix", caption, _matrices)


def _percent(cell: CellResult) -> np.ndarray:
    return 100 * np.array([each.r for each in cell.done.values()])


def _by_stage(view: View, group: Group) -> Canvas | None:
    if not (cells := [cell for cell in group.cells if cell.done]):
        return None
    canvas, panels = stacked(view, group, cells, [1.5, 1.3], lines=True)
    panels[1].axhline(0, color="0.75", linewidth=0.6)
    for panel, name, curve in zip(panels, ("ACC", "BWT"), (acc, bwt), strict=True):
        for cell in cells:
            curves = np.array([curve(r) for r in _percent(cell)])
            mean, style = curves.mean(axis=0), look(view, cell)
            stages = np.arange(1, len(mean) + 1)
            panel.plot(stages, mean, markevery=-(-len(mean) // 20), **style)
            if len(curves) > 1:
                std = curves.std(axis=0, ddof=1)
                band = {"color": style["color"], "alpha": 0.12, "linewidth": 0}
                panel.fill_between(stages, mean - std, mean + std, **band)
        panel.set_ylabel(f"{name} (%)")
        panel.yaxis.set_label_coords(-0.125, 0.5)
        panel.locator_params(axis="y", nbins=5)
    low, high = panels[0].get_ylim()
    panels[0].set_ylim(max(low, -2), min(high, 102))  # a band may pass what ACC can reach
    panels[1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panels[1].set_xlabel("Stage")
    return canvas


def _steps(view: View, group: Group) -> Canvas | None:
    if not (cells := [cell for cell in group.cells if cell.done and cell.stages > 2]):
        return None
    canvas, (panel,) = stacked(view, group, cells, [2.4])
    for epsilon in view.options.epsilons:
        for span in (panel.axhspan, panel.axvspan):
            span(-100 * epsilon, 100 * epsilon, color="black", alpha=0.06, linewidth=0)
    for cell in cells:
        x, y = (np.ravel([changes(curve(r))[2:] for r in _percent(cell)]) for curve in (bwt, acc))
        panel.plot(x, y, **look(view, cell, line=False), markersize=3)
    panel.set(xlabel="ΔBWT (points)", ylabel="ΔACC (points)")
    return canvas


def _matrices(view: View, group: Group) -> Canvas | None:
    if not (cells := [cell for cell in group.cells if cell.done]):
        return None
    canvas, panels = tiled(view, group, cells, "Stage scored, j", "Stage trained, i", 1.0)
    means = [_percent(cell).mean(axis=0) for cell in cells]
    scale = Normalize(min(50, *(np.nanmin(each) for each in means)), 100)
    for panel, mean in zip(panels, means, strict=True):
        edges = np.arange(len(mean) + 1) + 0.5
        panel.pcolormesh(edges, edges, mean, cmap=SHADES, norm=scale, edgecolor="face", lw=0.2)
        ticks = sorted({1, (len(mean) + 1) // 2, len(mean)})
        panel.set(xticks=ticks, yticks=ticks, ylim=(edges[-1], edges[0]))
    colour_bar(canvas, ScalarMappable(scale, SHADES), "R[i, j] (%)")
    return canvas
