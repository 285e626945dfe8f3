"""Forward transfer and intransigence."""

import numpy as np

from cgl.evaluation.definitions import DEFINITIONS
from sweep.reporting import captions, words
from sweep.reporting.collapses import Collapses
from sweep.reporting.document import Entry, Section
from sweep.reporting.inference import Estimate
from sweep.reporting.layout import Filled, Line, collapse_column, listing
from sweep.reporting.view import View
from sweep.storage.reader import CellResult


def transfer(view: View) -> Section:
    """What earlier stages give a new one, and what they cost it."""
    bounds = ("retraining", "joint", "cumulative")
    upper = next((each for each in bounds if each in view.levels["strategy"]), None)
    lines: list[Line] = []
    for cell in view.methods:
        places = {captions.heading("FWT"): _place(view, cell, list(cell.values("FWT").values()))}
        if other := view.counterpart(cell, upper):
            places["Intransigence ↓"] = _place(view, cell, intransigence(cell, other), other)
        lines.append((view.named(cell), places | collapse_column(view, cell)))
    if not lines:
        return Section("Transfer")
    against = f" Intransigence is against {words.label('strategy', upper).text}." if upper else ""
    table = listing(
        lines,
        name="transfer",
        title="Forward transfer and intransigence, in points",
        caption=f"{captions.over_seeds(view)}{against} {captions.collapses(view)}",
        details=f"FWT is {DEFINITIONS['FWT'].formula}. It shows a gap where each stage brings "
        "unseen classes, and for trials from before it was stored. Intransigence (Chaudhry et "
        "al., 2018) is the mean over the stages j of the upper baseline's R[j, j] minus the "
        "strategy's, paired by seed.",
    )
    return Section("Transfer", tables=[table])


def intransigence(cell: CellResult, upper: CellResult) -> list[float]:
    """Intransigence against the upper baseline, for each seed that both finished."""
    pairs = ((each.r, upper.done[seed].r) for seed, each in cell.done.items() if seed in upper.done)
    gaps = (best.diagonal() - own.diagonal() for own, best in pairs if own.shape == best.shape)
    return [float(np.nanmean(each)) for each in gaps if not np.isnan(each).all()]


def _place(view: View, cell: CellResult, values: list[float], *others: CellResult) -> Filled:
    estimate = Estimate.of(values)
    note = f"n = {estimate.n}" if 0 < estimate.n < view.seeds else ""
    mark = Collapses.of(run for each in (cell, *others) for run in each.runs).mark
    entry = Entry(words.spread(estimate), marks=mark if values else "", note=note)
    return Filled(entry, estimate.columns(100))
