"""Accuracy against cost."""

from statistics import fmean

from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import LogLocator, NullFormatter

from sweep.reporting.document import Figure
from sweep.reporting.figures.canvas import look, stacked
from sweep.reporting.figures.drawing import for_each_group
from sweep.reporting.inference import Estimate
from sweep.reporting.view import Group, View


def accuracy_against_cost(view: View) -> list[Figure]:
    """The first main metric over training time."""
    bars = f"Means over n = {view.seeds} seeds, with bars of ± one standard deviation."
    quality = view.words.quality
    caption = (
        f"{quality} against the training time of a whole sequence, each at its chosen settings. "
        + (bars if view.seeds > 1 else "One seed.")
    )
    return for_each_group(view, "cost", caption, _draw)


def _draw(view: View, group: Group) -> Canvas | None:
    if not (cells := [cell for cell in group.cells if cell.done]):
        return None
    canvas, (panel,) = stacked(view, group, cells, [1.8])
    times = [max(fmean(cell.costs("train_seconds").values()), 1e-4) for cell in cells]
    for cell, seconds in zip(cells, times, strict=True):
        acc = Estimate.of(100 * each for each in cell.values(view.main[0]).values())
        style = look(view, cell, line=False)
        panel.errorbar(seconds, acc.mean, acc.std if acc.n > 1 else None, lw=0.7, ms=5, **style)
    low, high = panel.get_ylim()
    panel.set_ylim(max(low, -2), min(high, 102))  # a bar may pass what the metric can reach
    panel.set(xscale="log", xlim=(min(times) / 1.8, max(times) * 1.8))
    panel.set(xlabel="Training time (s, log scale)", ylabel=f"{view.main[0]} (%)")
    wide = max(times) > 30 * min(times)
    panel.xaxis.set_major_locator(LogLocator(subs=(1,) if wide else (1, 2, 5)))
    panel.xaxis.set_major_formatter("{x:g}")
    panel.xaxis.set_minor_formatter(NullFormatter())
    return canvas
