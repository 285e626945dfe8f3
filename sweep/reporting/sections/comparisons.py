"""Paired comparisons, and the effect of each axis."""

import pandas as pd

from sweep.grid import Values
from sweep.reporting import captions, words
from sweep.reporting.cautions import different_exams
from sweep.reporting.comparing import Test, effect, family, reference_tests, rival_tests
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.inference import Estimate, differences
from sweep.reporting.layout import Filled, Line, listing, pivot, value
from sweep.reporting.view import View
from sweep.stored import CellResult

Compared = list[tuple[Values, Values, Test]]  # where, which two, and how it came out


def comparisons(view: View) -> Section:
    """Every pair within each group, and each axis as a whole. The CSV files hold all metrics."""
    tables = [_variants(view)] if len(view.levels.get("variant", ())) > 1 else []
    effects = {metric: _effects(view, metric) for metric in view.stored.metrics}
    pairs = {metric: _pairs(view, metric) for metric in view.stored.metrics}
    if effects["ACC"]:
        tables += [_effect_table(view, metric, effects[metric]) for metric in view.main]
    if pairs["ACC"]:
        tables += [_pair_table(view, metric, pairs[metric]) for metric in view.main]
    sheets = {"comparisons": _sheet(view, pairs), "effects": _sheet(view, effects)}
    return Section("Comparisons", tables=tables, sheets={k: v for k, v in sheets.items() if len(v)})


def _pairs(view: View, metric: str) -> Compared:
    margin, axis = view.options.margin, view.compare
    return [
        (group.labels, {"first": a.labels[axis], "second": b.labels[axis]}, test)
        for group in view.groups
        for tests in (rival_tests, reference_tests)
        for (a, b), test in tests(group, metric, margin).items()
    ]


def _effects(view: View, metric: str) -> Compared:
    found: Compared = []
    methods = [cell for cell in view.cells if not cell.settings.is_reference]
    for axis in (name for name in view.axes if name != "dataset"):  # its seeds form no pairs
        levels = [v for v in view.levels[axis] if any(c.labels[axis] == v for c in methods)]
        effects = [effect(view, axis, level, levels[0], metric) for level in levels[1:]]
        tests = family([estimate for estimate, _, _ in effects], view.options.margin)
        for level, (_, used, pairs), test in zip(levels[1:], effects, tests, strict=True):
            which = {"first": level, "second": levels[0], "cells_used": used, "cells": pairs}
            found.append(({"axis": axis}, which, test))
    return found


def _sheet(view: View, by_metric: dict[str, Compared]) -> pd.DataFrame:
    return pd.DataFrame(
        where
        | which
        | {"metric": metric}
        | test.difference.columns()
        | {
            "p": test.difference.p_not_zero(),
            "p_holm": test.p_holm,
            "margin": view.options.margin,
            "p_equivalent": test.difference.p_within(view.options.margin),
            "p_equivalent_holm": test.p_equivalent_holm,
            "verdict": test.verdict,
        }
        for metric, compared in by_metric.items()
        for where, which, test in compared
    )


def _places(test: Test) -> dict[str, Filled]:
    estimate = test.difference
    low, high = estimate.interval
    return {
        "Difference": value(words.percent(estimate.mean, "+"), 100 * estimate.mean),
        "95% interval": Filled(
            Entry(words.interval(estimate)), {"low": 100 * low, "high": 100 * high}
        ),
        "n": value(str(estimate.n), estimate.n),
        "p (differ)": value(words.p_value(test.p_holm), test.p_holm),
        "p (equiv.)": value(words.p_value(test.p_equivalent_holm), test.p_equivalent_holm),
        "Verdict": value(test.verdict, test.verdict),
    }


def _contrast(axis: str, which: Values) -> Values:
    names = (words.label(axis, which[side]).text for side in ("first", "second"))
    return {"Contrast": " − ".join(names)}


def _tests(view: View, metric: str, within: str) -> str:
    return (
        f"{captions.definition(view, metric)} Differences are paired over n seeds. "
        "p (differ) is from a paired t-test, and p (equiv.) from two one-sided t-tests against a "
        f"margin of {100 * view.options.margin:g} points. Both have Holm's correction {within}; "
        f"the intervals have none. Verdicts are at the 5% level. {captions.SCOPE}"
    )


def _pair_table(view: View, metric: str, compared: Compared) -> Table:
    within = f"over all pairs with {view.within}"
    if any(cell.settings.is_reference for cell in view.cells):
        within += " (pairs with a reference form a family of their own)"
    return listing(
        [
            (where | _contrast(view.compare, which), _places(test))
            for where, which, test in compared
        ],
        name=f"pairs-{metric.lower()}",
        title=f"Pairs of {view.other} on {captions.heading(metric)}, in points",
        caption=f"{_tests(view, metric, within)} {different_exams(view)}".strip(),
        folded=True,
    )


def _effect_table(view: View, metric: str, compared: Compared) -> Table:
    lines: list[Line] = []
    for where, which, test in compared:
        used, cells = which["cells_used"], which["cells"]
        count = value(str(used) + f" of {cells}" * (used < cells), used)
        labels = {"Axis": words.axis(where["axis"]).text} | _contrast(where["axis"], which)
        lines.append((labels, {"Cells": count} | _places(test)))
    return listing(
        lines,
        name=f"effects-{metric.lower()}",
        title=f"Effect of each axis on {captions.heading(metric)}, in points",
        caption="Each value of an axis minus its first, averaged within a seed over that many "
        "pairs of cells, references apart. An average can hide effects that differ between "
        f"cells. {_tests(view, metric, 'within each axis')}",
    )


def _variants(view: View) -> Table:
    base, lead = view.levels["variant"][0], view.main[0]
    cells = {repr(cell.labels): cell for cell in view.cells}

    def fill(cell: CellResult) -> dict[str, Filled]:
        other = cells.get(repr(cell.labels | {"variant": base}))
        own, note = cell.values(lead), captions.shortfall(view, cell)
        estimate = Estimate.of(own.values())
        change = Estimate.of(differences(own, other.values(lead) if other else {}).values())
        text = words.percent(change.mean, "+") + f" {words.interval(change)}" * (change.n > 1)
        short = f"n = {change.n}" * (change.n < view.seeds)
        return {
            lead: Filled(Entry(words.spread(estimate), note=note), estimate.columns(100)),
            "change": Filled(Entry(""), {})
            if cell is other
            else Filled(Entry(text, note=short), change.columns(100)),
        }

    return pivot(
        view,
        fill,
        name="variants",
        title=f"What each variant does to {captions.heading(lead)}, in percent",
        caption=f"{captions.definition(view, lead)} {captions.over_seeds(view)} The change is "
        f"from the variant {base}, paired by seed, with its 95% interval.",
        terminal=True,
    )
