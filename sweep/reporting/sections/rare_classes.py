"""Accuracy by class, the confusion of classes, and precision where one class is rare."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from sweep.reporting import captions, words
from sweep.reporting.collapses import Collapses
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.figures.confusion import confusion, confusion_matrices
from sweep.reporting.inference import ALPHA, Estimate
from sweep.reporting.layout import Filled, Line, collapse_column, listing, value
from sweep.reporting.view import View
from sweep.storage.reader import CellResult

_MOST_PRINTED = 12  # classes; of more, the table has the worst and the CSV file all


def rare_classes(view: View) -> Section:
    """The tables by class, all on the test samples after the last stage."""
    if not (cells := [cell for cell in view.cells if cell.done]):
        return Section("Classes")
    recalls = {cell: _recalls(view, cell) for cell in cells}
    tables = [_by_class(view, recalls)]
    if view.words.rare_class is not None:
        tables.append(_at_base_rate(view, cells, view.words.rare_class))
    by_class = pd.DataFrame(
        cell.labels | {"class": name} | each.columns()
        for cell, own in recalls.items()
        for name, each in own.items()
    )
    pairs = pd.DataFrame(
        cell.labels
        | {
            "seed": seed,
            "class": names[label],
            "predicted": (*names, "")[predicted],
            "count": count,
        }
        for cell in cells
        for names in [view.datasets[cell.settings.benchmark.dataset].classes]
        for seed, each in cell.done.items()
        for (label, predicted), count in each.confusion.items()
    )
    sheets = {"classes": by_class, "confusion": pairs}
    return Section("Classes", tables=tables, figures=confusion_matrices(view), sheets=sheets)


def _recalls(view: View, cell: CellResult) -> dict[str, Estimate]:
    counts, names = confusion(view, cell), view.datasets[cell.settings.benchmark.dataset].classes
    totals, right = counts.sum(axis=2), counts.diagonal(axis1=1, axis2=2)
    return {
        name: Estimate.of(right[tested, c] / totals[tested, c])
        for c, name in enumerate(names)
        if (tested := totals[:, c] > 0).any()
    }


def _by_class(view: View, recalls: dict[CellResult, dict[str, Estimate]]) -> Table:
    every = len({name for own in recalls.values() for name in own}) <= _MOST_PRINTED
    lines: list[Line] = []
    for cell, own in recalls.items():
        mark = Collapses.of(cell.runs).mark
        filled = {
            name: Filled(Entry(words.spread(each), marks=mark), each.columns(100))
            for name, each in own.items()
        }
        worst = min(own, key=lambda name: own[name].mean)
        few = {"Worst class": value(worst, worst), "Its accuracy": filled[worst]}
        places: dict[Any, Filled] = {Entry(n): f for n, f in filled.items()} if every else few
        lines.append((view.named(cell), places | collapse_column(view, cell)))
    return listing(
        lines,
        name="classes",
        title="Accuracy by class after the last stage, in percent",
        caption=f"{captions.over_seeds(view)} {captions.collapses(view)}",
    )


def precision_at(recall: float, false_alarms: float, base_rate: float) -> float:
    """The share of true cases among those flagged, by Bayes' rule. NaN if none is flagged."""
    flagged = recall * base_rate + false_alarms * (1 - base_rate)
    return recall * base_rate / flagged if flagged else np.nan


def _at_base_rate(view: View, cells: list[CellResult], rare: int) -> Table:
    rate, lines = view.options.base_rate, []
    for cell in cells:
        counts = confusion(view, cell).mean(axis=0)
        hits, alarms = counts[rare, rare], counts[1 - rare, rare]
        positives, negatives = counts[rare].sum(), counts[1 - rare].sum()
        quarters = {
            "Phishing / flagged": hits,
            "Phishing / missed": positives - hits,
            "Normal / flagged": alarms,
            "Normal / passed": negatives - alarms,
        }
        places = {name: value(f"{count:,.1f}", count) for name, count in quarters.items()}
        if positives and negatives:
            # Clopper and Pearson's upper bound on the share of false alarms.
            most = (
                betaincinv(alarms + 1, negatives - alarms, 1 - ALPHA) if alarms < negatives else 1
            )
            for name, share in {"estimate": alarms / negatives, "at least": most}.items():
                precision = precision_at(hits / positives, share, rate)
                entry = Entry(
                    words.percent(precision, digits=2), marks=Collapses.of(cell.runs).mark
                )
                places[f"Precision / {name}"] = Filled(entry, {"": 100 * precision})
        lines.append((view.named(cell), places | collapse_column(view, cell)))
    return listing(
        lines,
        name="base-rate",
        title=f"Confusion, and precision in percent if {100 * rate:g}% of accounts are phishing",
        caption="Counts of test accounts after the last stage, as means over seeds. The base rate "
        f"is assumed, not measured. {captions.collapses(view)}",
        details="Test sets are balanced and real chains are not. The precision at the base rate π "
        "is r π / (r π + f (1 − π)), for the shares r of phishing and f of normal accounts that "
        "are flagged. A small test set cannot show that f is small, so 'at least' takes the upper "
        "end of f's one-sided 95% interval (Clopper and Pearson), for one seed's test accounts.",
    )
