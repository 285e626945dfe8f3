"""Learning curves."""

import numpy as np
import pandas as pd
import pyarrow as pa
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import MaxNLocator, NullFormatter

from sweep.reporting.document import Figure
from sweep.reporting.figures.canvas import look, stacked
from sweep.reporting.figures.drawing import for_each_group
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
    trials = [row["trial"] for row in cell.done_rows.values()]
    parts = [read_part(view.stored.homes[each], "losses", each) for each in trials]
    if not parts:
        return pd.Series()
    return pa.concat_tables(parts).to_pandas().groupby(["stage", "epoch"])["loss"].mean()


def _draw(view: View, group: Group) -> Canvas | None:
    curves = {cell: each for cell in group.cells if len(each := _mean_curve(view, cell))}
    if not curves:
        return None
    canvas, (panel,) = stacked(view, group, list(curves), [1.8], lines=True)
    for cell, curve in curves.items():
        stages, epochs = (curve.index.get_level_values(n).to_numpy() for n in ("stage", "epoch"))
        x = stages - 0.5 + epochs / cell.settings.training.epochs
        y = curve.to_numpy().clip(_LEAST)
        # One line, with a gap and a marker after each stage, is drawn sooner than one for each.
        gaps = np.append(np.flatnonzero(np.diff(stages)) + 1, len(stages))
        ends = gaps - 1 + np.arange(len(gaps))
        line = (np.insert(each, gaps, np.nan) for each in (x, y))
        panel.plot(*line, markevery=ends.tolist(), **look(view, cell))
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
