"""The compared methods over all settings together (Agarwal et al., 2021)."""

from collections import defaultdict
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from cgl.evaluation.definitions import sign_of
from sweep.reporting import captions, words
from sweep.reporting.collapses import Collapses
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.inference import chance_of_improvement, interquartile_mean, stratified_interval
from sweep.reporting.layout import BLANK, Filled, Line, listing, value
from sweep.reporting.uncertainty import estimate
from sweep.reporting.view import View
from sweep.storage.reader import CellResult

Cells = dict[Any, list[CellResult]]  # by the compared value, one for each setting


def across_settings(view: View) -> Section:
    """Compare the main metric over the settings in which all methods had one test set."""
    metric = view.main[0]
    methods = list(dict.fromkeys(c.labels[view.compare] for g in view.groups for c in g.ranked))
    whole = [
        group
        for group in view.groups
        if sum(bool(cell.values(metric)) for cell in group.ranked) == len(methods)
        and len(group.by_test_set) == 1
    ]
    are_all = len(whole) == len(view.groups)
    # A setting that ignores an axis, as an estimator does the GNN, counts once.
    by_trials = {tuple(map(_trials, group.ranked)): group for group in reversed(whole)}
    whole = [group for group in whole if any(group is each for each in by_trials.values())]
    if len(whole) < 2 or len(methods) < 2:
        return Section("Across settings")
    cells = {
        m: [c for g in whole for c in g.ranked if c.labels[view.compare] == m] for m in methods
    }
    varying = [a for a in view.axes[:-1] if len({repr(g.labels[a]) for g in whole}) > 1]
    over = f"Over {len(whole)} settings of {words.listed(varying)}"
    over += "." if are_all else ", in which all have results on the same test set."
    over += f" {captions.collapses(view)}"
    tables = [_ranks(view, cells, metric, over), _improvement(view, cells, metric, over)]
    return Section("Across settings", tables=tables)


def _trials(cell: CellResult) -> tuple[str, ...]:
    return tuple(run.row["trial"] for run in cell.runs if run.row)


def _values(cells: list[CellResult], metric: str) -> list[np.ndarray]:
    return [np.array(list(cell.values(metric).values())) for cell in cells]


def _interval(cells: list[CellResult], metric: str) -> tuple[float, float]:
    """A method that ignores an axis has the same runs in several settings. They are one stratum."""
    by_trials = defaultdict(list)
    for cell in cells:
        by_trials[_trials(cell)].append(cell)
    distinct = [same[0] for same in by_trials.values()]
    estimates = (estimate(cell, metric) for cell in distinct)
    shifts = [(each.search_variance + each.sample_variance) ** 0.5 for each in estimates]
    copies = [len(same) for same in by_trials.values()]
    return stratified_interval(_values(distinct, metric), shifts, copies)


def _ranks(view: View, cells: Cells, metric: str, over: str) -> Table:
    strata = {method: _values(own, metric) for method, own in cells.items()}
    means = pd.DataFrame([[each.mean() for each in own] for own in strata.values()]).round(12)
    ranks = means.rank(ascending=sign_of(metric) < 0).mean(axis=1)
    lines: list[Line] = []
    for (method, own), rank in zip(strata.items(), ranks, strict=True):
        middle = float(interquartile_mean(np.hstack(own)))
        low, high = _interval(cells[method], metric)
        text, data = words.percent(middle), {"": 100 * middle}
        if min(map(len, own)) > 1:
            text += f" [{words.percent(low)}, {words.percent(high)}]"
            data |= {"ci_low": 100 * low, "ci_high": 100 * high}
        entry = Collapses.of(run for cell in cells[method] for run in cell.runs).marked(Entry(text))
        places = {
            "Mean rank ↓": value(f"{rank:.2f}", rank),
            "Interquartile mean": Filled(entry, data),
        }
        lines.append(({view.compare: method}, places))
    return listing(
        lines,
        name="ranks",
        title=f"Mean rank and interquartile mean of {captions.heading(metric)}",
        caption=over,
        details="Ranks are of the means in each setting, and ties share theirs. The interquartile "
        "mean (Agarwal et al., 2021) is over all runs, in percent and not rescaled between data "
        "sets. Its 95% interval is from a bootstrap of the seeds within each setting, with a "
        "normal error for what the seeds do not cover, and tends to be too narrow with fewer than "
        "ten seeds.",
    )


def _improvement(view: View, cells: Cells, metric: str, over: str) -> Table:
    sign, lines = sign_of(metric), []
    for method, own in cells.items():
        places = {}
        for other, theirs in cells.items():
            pairs = zip(_values(own, metric), _values(theirs, metric), strict=True)
            chance = 100 * fmean(chance_of_improvement(sign * a, sign * b) for a, b in pairs)
            mark = Collapses.of(run for cell in (*own, *theirs) for run in cell.runs).mark
            filled = Filled(Entry(f"{chance:.0f}", marks=mark), {"": chance})
            name = words.lone_label(view.compare, other)
            places[name] = BLANK if own is theirs else filled
        lines.append(({view.compare: method}, places))
    return listing(
        lines,
        name="improvement",
        title=f"Probability that the row beats the column on {metric}, in percent",
        caption=over,
        details="The probability of improvement is the chance that a run of one method beats a run "
        "of the other in the same setting, with ties counting half, averaged over the settings.",
    )
