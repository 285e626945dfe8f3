"""ε-k convergence of every run, and why ACC moved."""

import math
from itertools import product
from statistics import median_low

import numpy as np
import pandas as pd

from cgl.evaluation.collapse import Collapse
from cgl.evaluation.convergence import changes, converged_spans, why_acc_moved
from cgl.evaluation.metrics import acc, bwt
from sweep.config.grid import Values
from sweep.reporting import captions, words
from sweep.reporting.collapses import RUN_COLUMNS, Collapses, run_columns
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.figures.stages import steps
from sweep.reporting.inference import Estimate
from sweep.reporting.layout import Filled, Line, listing, value
from sweep.reporting.view import View
from sweep.storage.reader import CellResult

_CURVES = {"ACC": acc, "BWT": bwt}
_TERMS = {
    "delta_acc": "ΔACC",
    "transfer": "transfer",
    "carried": "carried",
    "new_stage": "new stage",
    "influence": "influence",
}
_MOST_STAGES_PRINTED = 30  # beyond this, the terms are in the CSV file alone
_RULE = (
    "A run converges at stage t if the metric changes by ε or less at each of the k stages from t "
    "on. A run that ends collapsed to one class never converges, and in one that recovers the "
    "collapsed stages do not count."
)

Verdicts = dict[tuple[float, int], dict[int, Values]]  # by ε and k, then by seed


def convergence(view: View) -> Section:
    """Each seed is judged alone: the curve of means is smoother than any run."""
    verdicts = {m: {cell: _verdicts(view, cell, m) for cell in view.cells} for m in _CURVES}
    stages = {
        cell: {seed: _stages(each.r) for seed, each in cell.done.items()}
        for cell in view.cells
        if cell.done
    }
    tables = [_counts(view, metric, verdicts[metric]) for metric in _CURVES]
    if not stages:
        return Section("Convergence", tables=tables)
    tables += [_spans(view, metric, verdicts[metric]) for metric in _CURVES]
    if 2 <= max(cell.stages for cell in view.cells) <= _MOST_STAGES_PRINTED:
        tables.append(_terms(view, stages))
    runs = pd.DataFrame(
        cell.labels | {"seed": seed, "metric": metric, "epsilon": epsilon, "k": k} | verdict
        for metric, cells in verdicts.items()
        for cell, settings in cells.items()
        for (epsilon, k), seeds in settings.items()
        for seed, verdict in seeds.items()
    ).astype({"first_stage": "Int64"} | RUN_COLUMNS)
    by_stage = pd.DataFrame(
        cell.labels
        | {"seed": seed, "stage": stage}
        | dict(zip(curves, row, strict=True))
        | run_columns(cell.done[seed].collapse)
        | {"collapsed_here": stage in cell.done[seed].collapse.stages}
        for cell, seeds in stages.items()
        for seed, curves in seeds.items()
        for stage, row in enumerate(zip(*curves.values(), strict=True), 1)
    ).astype(RUN_COLUMNS)
    sheets = {"convergence": runs, "stages": by_stage}
    return Section("Convergence", tables=tables, figures=steps(view), sheets=sheets)


def _verdicts(view: View, cell: CellResult, metric: str) -> Verdicts:
    curves = {seed: _CURVES[metric](each.r) for seed, each in cell.done.items()}
    return {
        (epsilon, k): {
            seed: _verdict(curves[seed], epsilon, k, each.collapse)
            for seed, each in cell.done.items()
        }
        for epsilon, k in product(view.options.epsilons, view.options.ks)
    }


def _verdict(curve: np.ndarray, epsilon: float, k: int, collapse: Collapse) -> Values:
    spans = converged_spans(curve, epsilon, k, collapse)
    lasts = bool(spans) and spans[-1][1] == len(curve)
    return {
        "converges": bool(spans),
        "first_stage": spans[0][0] if spans else None,
        "at_end": lasts,
        "lost": len(spans) - lasts,
        "regained": len(spans[1:]),
        "spans": ", ".join(f"{first} to {last}" for first, last in spans),
    } | run_columns(collapse)


def _stages(r: np.ndarray) -> dict[str, np.ndarray]:
    curves = {"acc": acc(r), "bwt": bwt(r)}
    curves |= {f"delta_{name}": changes(curve) for name, curve in curves.items()}
    return curves | why_acc_moved(r)


def _counts(view: View, metric: str, verdicts: dict[CellResult, Verdicts]) -> Table:
    lines: list[Line] = []
    for cell, settings in verdicts.items():
        n = len(cell.done)
        collapses = Collapses.of(cell.runs)
        entry = collapses.marked(Entry(str(n), note=captions.causes(cell)))
        places = {"n": Filled(entry, {"": n} | collapses.columns())}
        places |= _sampling_error(cell)
        for (epsilon, k), seeds in settings.items():
            first = [each["first_stage"] for each in seeds.values() if each["converges"]]
            data = {
                "converge": len(first),
                "first": median_low(first) if first else None,
                "at end": sum(each["at_end"] for each in seeds.values()),
            }
            for name, number in data.items():
                text = str(number) if seeds and number is not None else words.NOTHING
                places[f"ε = {epsilon:g} / k = {k} / {name}"] = value(text, number)
        lines.append((view.named(cell), places))
    return listing(
        lines,
        name=f"convergence-{metric.lower()}",
        title=f"ε-k convergence on {metric}",
        caption="How many of the n seeds converge, the stage at which they first do (their lower "
        f"median), and how many are converged at the end. {captions.collapses(view)}",
        details=f"{_RULE} The errors beside these counts are the test sets' sampling (binomial "
        "standard) errors, of one stage's score R and of the final ACC, as a fraction like ε: a "
        "smaller ε measures noise.",
        terminal=True,
    )


def _sampling_error(cell: CellResult) -> dict[str, Filled]:
    variances = [each.variance for each in cell.done.values()]
    errors = {
        "R": Estimate.of(each.mean() for each in variances).mean ** 0.5,
        "ACC": Estimate.of(each.mean() / len(each) for each in variances).mean ** 0.5,
    }
    return {
        f"Error of / {name}": value(words.NOTHING if math.isnan(e) else f"{e:.3f}", e)
        for name, e in errors.items()
    }


def _spans(view: View, metric: str, verdicts: dict[CellResult, Verdicts]) -> Table:
    lines: list[Line] = []
    for cell, settings in verdicts.items():
        for seed, measures in cell.done.items():
            places = {
                f"ε = {epsilon:g} / k = {k}": value(
                    seeds[seed]["spans"].replace(" to ", "–") or "never", seeds[seed]["spans"]
                )
                for (epsilon, k), seeds in settings.items()
            }
            if collapsed := _collapsed_stages(measures.collapse):
                places["Collapsed"] = value(collapsed.replace(" to ", "–"), collapsed)
            lines.append((view.named(cell) | {"Seed": seed}, places))
    return listing(
        lines,
        name=f"spans-{metric.lower()}",
        title=f"Where each finished run is converged on {metric}",
        caption="Entries are all maximal spans of stages. Convergence is lost "
        "where one ends before the last stage, and regained where another follows.",
        folded=True,
    )


def _collapsed_stages(collapse: Collapse) -> str:
    firsts = [stage for stage in collapse.stages if stage - 1 not in collapse.stages]
    lasts = [stage for stage in collapse.stages if stage + 1 not in collapse.stages]
    return ", ".join(
        str(first) if first == last else f"{first} to {last}"
        for first, last in zip(firsts, lasts, strict=True)
    )


def _terms(view: View, stages: dict[CellResult, dict[int, dict[str, np.ndarray]]]) -> Table:
    lines: list[Line] = []
    for cell, seeds in stages.items():
        collapses = Collapses.of(cell.runs)
        for term, name in _TERMS.items():
            count = Entry(str(len(seeds)), marks=collapses.mark)
            if term == "delta_acc":  # the note stands once, in the cell's first row
                count = collapses.marked(Entry(count.text))
            means = np.mean([curves[term] for curves in seeds.values()], axis=0)
            places = {"Seeds": Filled(count, {"": len(seeds)} | collapses.columns())} | {
                f"Stage n / {stage}": value(words.percent(mean), 100 * mean)
                for stage, mean in enumerate(means[1:], 2)
            }
            lines.append((view.named(cell) | {"Term": name}, places))
    return listing(
        lines,
        name="acc-changes",
        title="Why ACC moved, in points",
        caption=f"Means over seeds. {captions.collapses(view)}",
        details="From stage 3, ΔACC(n) is the sum of transfer = ΔBWT(n) × "
        "(n − 1) / n, carried = BWT(n − 1) / (n (n − 1)), and new stage = (R[n, n] − S) / n, "
        "where S is the mean of R[j, j] over j < n. The influence I(n) is the sum of "
        f"R[n, j] − R[n − 1, j] over j < n. {view.words.convergence_note}",
        folded=True,
    )
