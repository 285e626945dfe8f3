"""The figure of the findings and the README, from the published summaries."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cgl import strategies
from cgl.api import Strategy


class Panel(NamedTuple):
    """One score of some cells of a folder."""

    title: str
    metric: str
    chosen: str  # a query


PANELS = {
    "deploy": Panel("Ethereum phishing, on the next accounts", "NEXT", "variant == 'at once'"),
    "ccc": Panel("Cora as a stream", "PM", "gnn == 'gcn'"),
    # As published, TPP is told which test nodes belong together.
    "class-il": Panel("Cora in class increments", "ACC", "edges == 'keep' and strategy != 'tpp'"),
}
#: Okabe and Ito's colours, and a marker that tells the same without them.
_KINDS = {"Continual learning": ("#0072b2", "o"), "Naive or frozen": ("#d55e00", "s")}
_KINDS |= {
    "GNN on all data so far": ("#000000", "^"),
    "No GNN, on all data so far": ("#009e73", "D"),
}


def draw(published: Path) -> None:
    """Write findings.png: each row's mean over the seeds, with the report's 95% interval."""
    figure = Figure(figsize=(11, 4.6), layout="constrained")
    for axes, (name, panel) in zip(figure.subplots(1, len(PANELS)), PANELS.items(), strict=True):
        cells = pd.read_csv(published / name / "summary.csv").query(panel.chosen)
        shown = (cells["metric"] == panel.metric) & (cells["strategy"] != "majority")
        _draw_panel(axes, cells[shown].sort_values("mean"), panel)
    keys = [Line2D([], [], color=c, marker=m, ls="", label=k) for k, (c, m) in _KINDS.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    figure.savefig(published / "findings.png", dpi=130)


def _draw_panel(axes: Axes, cells: pd.DataFrame, panel: Panel) -> None:
    for row, cell in enumerate(cells.itertuples()):
        colour, marker = _KINDS[_kind(cell.strategy)]
        axes.plot([100 * max(cell.ci_low, 0), 100 * min(cell.ci_high, 1)], [row, row], color=colour)
        axes.plot(100 * cell.mean, row, marker, color=colour, markersize=5)
    names = [strategies.known()[name].display_name for name in cells["strategy"]]
    axes.set_yticks(range(len(names)), names, fontsize=9)
    axes.set_title(panel.title, fontsize=10)
    axes.set_xlabel(f"{panel.metric} in percent, {cells['n'].max()} seeds", fontsize=9)
    axes.grid(axis="y", color="0.92")
    axes.spines[["top", "right"]].set_visible(False)


def _kind(strategy: str) -> str:
    if strategy in ("retraining", "joint"):
        return "GNN on all data so far"
    if strategy in ("naive", "frozen"):
        return "Naive or frozen"
    has_gnn = strategies.known()[strategy].make_estimator is Strategy.make_estimator
    return "Continual learning" if has_gnn else "No GNN, on all data so far"
