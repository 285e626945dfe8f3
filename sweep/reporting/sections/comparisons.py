"""Paired comparisons, and the effect of each axis."""

from statistics import fmean
from typing import NamedTuple, Self

import pandas as pd

from sweep.config.grid import Values
from sweep.reporting import captions, words
from sweep.reporting.cautions import different_test_sets
from sweep.reporting.collapses import Collapses
from sweep.reporting.comparing import (
    Test,
    collapses_by_side,
    mean_tests,
    method_tests,
    pairs_along,
    reference_tests,
)
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.inference import MOST_SEEDS, POWER, Estimate, differences, median
from sweep.reporting.layout import (
    BLANK,
    Filled,
    Line,
    listing,
    over_seeds,
    paired_difference,
    pivot,
    value,
)
from sweep.reporting.uncertainty import Pair, shared_seeds
from sweep.reporting.view import View
from sweep.storage.reader import CellResult


class Comparison(NamedTuple):
    """One paired difference."""

    where: Values
    which: Values  # the two sides, as `first` and `second`
    test: Test
    by_seed: list[float]
    collapses: dict[str, Collapses]  # by side

    @classmethod
    def of(cls, where: Values, which: Values, test: Test, pairs: list[Pair], metric: str) -> Self:
        """From the test of the mean difference of these pairs."""
        gaps = [differences(a.values(metric), b.values(metric)) for a, b in pairs]
        by_seed = [fmean(each[seed] for each in gaps) for seed in shared_seeds(pairs, metric)]
        return cls(where, which, test, by_seed, collapses_by_side(pairs, metric))


Compared = list[Comparison]


def comparisons(view: View) -> Section:
    """Every pair within each group, and each axis as a whole. The CSV files hold all metrics."""
    has_variants = len(view.levels.get("variant", ())) > 1
    tables = [_variants(view)] if has_variants and not _names_data(view, "variant") else []
    effects = {metric: _effects(view, metric) for metric in view.stored.metrics}
    pairs = {metric: _pairs(view, metric) for metric in view.stored.metrics}
    if effects[view.main[0]]:
        tables += [_effect_table(view, metric, effects[metric]) for metric in view.main]
    if pairs[view.main[0]]:
        tables += [_pair_table(view, metric, pairs[metric]) for metric in view.main]
    sheets = {"comparisons": _sheet(view, pairs), "effects": _sheet(view, effects)}
    return Section("Comparisons", tables=tables, sheets={k: v for k, v in sheets.items() if len(v)})


def _names_data(view: View, axis: str) -> bool:
    """Whether the values of this axis come with data of their own, whose seeds form no pairs."""
    grid = view.stored.manifest.grid
    of_variants = {"variant"}.union(*grid.variants.values())
    several = grid.variants_name_data and len(view.datasets) > 1
    return axis == "dataset" or (several and axis in of_variants)


def _pairs(view: View, metric: str) -> Compared:
    margin, axis = view.options.margin, view.compare
    found: Compared = []
    for group in view.groups:
        tests = method_tests(group, metric, margin) | reference_tests(group, metric, margin)
        for (a, b), test in tests.items():
            which = {"first": a.labels[axis], "second": b.labels[axis]}
            found.append(Comparison.of(group.labels, which, test, [(a, b)], metric))
    return found


def _effects(view: View, metric: str) -> Compared:
    """Each value of an axis minus its first, averaged within each seed over the pairs of cells.

    A seed counts only if each pair with results has it, so all seeds average over the same cells.
    """
    found: Compared = []
    for axis in (name for name in view.axes if not _names_data(view, name)):
        levels = [v for v in view.levels[axis] if any(c.labels[axis] == v for c in view.methods)]
        every = {level: pairs_along(view, axis, level, levels[0]) for level in levels[1:]}
        comparable = {level: pairs for level, pairs in every.items() if pairs is not None}
        usable = [[p for p in pairs if shared_seeds([p], metric)] for pairs in comparable.values()]
        tests = mean_tests(usable, metric, view.options.margin)
        for level, pairs, test in zip(comparable, usable, tests, strict=True):
            which = {"first": level, "second": levels[0]}
            which |= {"cells_used": len(pairs), "cells": len(comparable[level])}
            found.append(Comparison.of({"axis": axis}, which, test, pairs, metric))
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
            "margin": test.margin,
            "p_equivalent": test.difference.p_within(test.margin),
            "p_equivalent_holm": test.p_equivalent_holm,
            "verdict": test.verdict,
            "median": median(by_seed),
            "seeds_needed": test.seeds_needed,
        }
        | _collapse_columns(collapses)
        | test.difference.further_columns()
        | {"detectable": test.detectable}
        for metric, compared in by_metric.items()
        for where, which, test, by_seed, collapses in compared
    )


def _collapse_columns(collapses: dict[str, Collapses]) -> Values:
    return {
        f"{side}_{name}": each
        for side in collapses
        for name, each in collapses[side].columns().items()
    }


def _difference(comparison: Comparison, axis: str) -> Filled:
    mean, middle = comparison.test.difference.mean, median(comparison.by_seed)
    notes = [
        f"{words.label(axis, comparison.which[side]).text}: {each.note}"
        for side, each in comparison.collapses.items()
        if each.note
    ]
    mark = max(each.mark for each in comparison.collapses.values())
    if mark and len(comparison.by_seed) > 1:
        notes.append(f"median {words.percent(middle, '+')}")
    entry = Entry(words.percent(mean, "+"), marks=mark, note="; ".join(notes))
    data = {"": 100 * mean, "median": 100 * middle} | _collapse_columns(comparison.collapses)
    return Filled(entry, data)


def _places(comparison: Comparison, axis: str, metric: str) -> dict[str, Filled]:
    test = comparison.test
    estimate = test.difference
    low, high = estimate.interval
    needed = f"{test.seeds_needed:,}" if test.seeds_needed else ""
    needed = "out of reach" if test.seeds_needed == MOST_SEEDS else needed
    return {
        "Difference": _difference(comparison, axis),
        "95% interval": Filled(
            Entry(words.interval(estimate, metric, difference=True)),
            {"low": 100 * low, "high": 100 * high},
        ),
        "n": value(str(estimate.n), estimate.n),
        "p (differ)": value(words.p_value(test.p_holm), test.p_holm),
        "p (equiv.)": value(words.p_value(test.p_equivalent_holm), test.p_equivalent_holm),
        "Verdict": value(test.verdict, test.verdict),
        "Margin": value(f"{100 * test.margin:.2g}", 100 * test.margin),
        "Detectable": value(words.percent(test.detectable), 100 * test.detectable),
        "Seeds needed": value(needed, test.seeds_needed),
    }


def _contrast(axis: str, which: Values) -> Values:
    names = (words.label(axis, which[side]).text for side in ("first", "second"))
    return {"Contrast": " − ".join(names)}


def _tests(view: View, metric: str) -> str:
    return (
        "Paired t-tests for a difference, and for equivalence within the margin, with Holm's "
        f"correction. {captions.covered(view)} Detectable: the least true difference that is found "
        f"with a power of {POWER:.0%}. Seeds needed: to detect the margin. "
        f"{captions.other_name(view, metric)} {captions.collapses(view)}"
    )


def _pair_table(view: View, metric: str, compared: Compared) -> Table:
    within = f"over all pairs with {view.within}"
    if any(cell.is_reference for cell in view.cells):
        within += " (pairs with a reference form a family of their own)"
    return listing(
        [
            (each.where | _contrast(view.compare, each.which), _places(each, view.compare, metric))
            for each in compared
        ],
        name=f"pairs-{metric.lower()}",
        title=f"Pairs of {view.other} on {captions.heading(metric)}, in points",
        caption=f"{_tests(view, metric)} {different_test_sets(view)}",
        details=f"Pairs are corrected {within}.",
        folded=True,
    )


def _effect_table(view: View, metric: str, compared: Compared) -> Table:
    lines: list[Line] = []
    for each in compared:
        where, which = each.where, each.which
        used, cells = which["cells_used"], which["cells"]
        count = value(str(used) + f" of {cells}" * (used < cells), used)
        labels = {"Axis": words.axis(where["axis"]).text} | _contrast(where["axis"], which)
        lines.append((labels, {"Cells": count} | _places(each, where["axis"], metric)))
    return listing(
        lines,
        name=f"effects-{metric.lower()}",
        title=f"Effect of each axis on {captions.heading(metric)}, in points",
        caption=f"Each value of an axis minus its first. {_tests(view, metric)}",
        details="An effect is averaged within a seed over that many pairs of cells, leaving out "
        "the references and any cell that ignores the axis, and is corrected within its axis. An "
        "average can hide effects that differ between cells.",
    )


def _variants(view: View) -> Table:
    base, lead = view.levels["variant"][0], view.main[0]
    cells = {repr(view.named(cell)): cell for cell in view.cells}

    def fill(cell: CellResult) -> dict[str, Filled]:
        other = cells.get(repr(view.named(cell) | {"variant": base}))
        if other is cell:
            change = BLANK
        elif other is None:
            change = Filled(Entry(words.NOTHING, note="n = 0"), Estimate.of([]).columns())
        elif other.scale != cell.scale:
            change = Filled(Entry(words.NOTHING, note=captions.OTHER_SCALE), {})
        else:
            change = paired_difference(view, cell, other, lead)
        return {lead: over_seeds(view, cell, lead), "change": change}

    return pivot(
        view,
        fill,
        name="variants",
        title=f"What each variant does to {captions.heading(lead)}, in percent",
        caption=f"{captions.over_seeds(view)} The change is "
        f"from the variant {base}, paired by seed, with its 95% interval. "
        f"{captions.covered(view)} "
        f"{captions.collapses(view)}".rstrip(),
        terminal=True,
        lead=2,
    )
