"""Learning curves."""

import pandas as pd
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator, NullFormatter

from sweep.reporting.document import Figure
from sweep.reporting.figures.canvas import for_each_group, look, stacked
from sweep.reporting.view import Group, View
from sweep.storage.parquet import read_part
from sweep.storage.reader import CellResult

_LEAST = 1e-4  # the lowest loss that the axis shows


def learning_curves(view: View) -> list[Figure]:
    """The training loss through all stages. Trials from before it was stored have no curve."""
    caption = (
        "The cross-entropy on the training samples, without a strategy's further terms, as the "
        "mean over the seeds. Each stage's epochs fill its width."
    )
    return for_each_group(view, "losses", caption, _draw)


def _mean_curve(view: View, cell: CellResult) -> pd.Series:
    trials = [run.row["trial"] for run in cell.runs if run.row and run.measures]
    parts = [read_part(view.stored.homes[each], "losses", each).to_pandas() for each in trials]
    return pd.concat(parts).groupby(["stage", "epoch"])["loss"].mean() if parts else pd.Series()


def _draw(view: View, group: Group) -> Canvas | None:
    curves = {cell: each for cell in group.cells if len(each := _mean_curve(view, cell))}
    if not curves:
        return None
    canvas, (panel,) = stacked(view, group, list(curves), [1.8], lines=True)
    for cell, curve in curves.items():
        for stage, losses in curve.groupby("stage"):
            x = stage - 0.5 + losses.index.get_level_values("epoch") / cell.settings.training.epochs
            panel.plot(x, losses.clip(lower=_LEAST), markevery=[-1], **look(view, cell))
    panel.set(xlabel="Stage", ylabel="Training loss", yscale="log")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    low, high = panel.get_ylim()
    if high < 30 * low:
        panel.yaxis.set_major_locator(MaxNLocator(4))
    panel.yaxis.set_major_formatter(
        lambda x, _: f"{x:g}" if x > 0.005 else f"{x:.0e}".replace("-0", "−")
    )
    panel.yaxis.set_label_coords(-0.125, 0.5)
    panel.yaxis.set_minor_formatter(NullFormatter())
    return canvas
