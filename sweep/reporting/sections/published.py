"""The KAR paper's Tables 4 and 5, with its figures beside ours."""

import itertools
import tomllib
from collections.abc import Callable
from importlib import resources
from statistics import fmean
from typing import Any

from sweep.reporting import captions, words
from sweep.reporting.collapses import Collapses
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.inference import Estimate, median
from sweep.reporting.layout import Filled, pivot
from sweep.reporting.view import View
from sweep.storage.reader import CellResult, Run

_PAPER: dict[str, Any] = tomllib.loads(
    resources.files("sweep.reporting").joinpath("kar_paper.toml").read_text(encoding="utf-8")
)
_METRICS = ("ACC", "BWT")
_TRAINING = ("epochs", "lr")
_NINE = set(itertools.product(*(_PAPER["settings"][name] for name in _TRAINING)))
_TABLE_5 = (300, 0.005)
#: The fields in which a sweep can depart from the paper's experiment, with the paper's values.
_DESIGN: dict[str, Any] = _PAPER["design"]

#: For a cell and a metric: the values that we average, a note on holes, and the runs behind them.
Ours = Callable[[CellResult, str], tuple[list[float], str, list[Run]]]


def published(view: View) -> Section:
    """Each of the two tables, if the sweep holds the trials for it."""
    if "kar" not in view.words.papers or len(view.stored.datasets) > 1:
        return Section("Beside the KAR paper")
    cells = [cell for cell in view.cells if not cell.settings.strategy.is_reference]
    tables, paragraphs = [], []
    grids = all(c.grid.sampler == "grid" and set(c.plan.space) <= set(_TRAINING) for c in cells)
    if cells and grids and all(cell.grid.tries(cell.plan) for cell in cells):
        tables += [_table_4(view, metric, cells) for metric in _METRICS]
    else:
        paragraphs.append(
            "Table 4 needs a grid search over epochs and lr alone: this sweep has none."
        )
    if grids and any(_at_table_5(cell) for cell in cells):
        tables += [_table_5(view, metric) for metric in _METRICS]
    else:
        paragraphs.append("Table 5 needs trials at 300 epochs and lr 0.005: this sweep has none.")
    if tables:
        paragraphs.insert(0, f"The published figures are from “{_PAPER['title']}”. {_caveat(view)}")
    return Section("Beside the KAR paper", paragraphs, tables)


def _caveat(view: View) -> str:
    manifest = view.stored.manifest
    theirs = "{transactions:,} transactions, {accounts:,} accounts, {positives:,} phishing"
    same = manifest.data_counts == _PAPER["data"] and not manifest.synthetic
    text = (
        "Our data have the counts of the paper's network."
        if same
        else f"The data differ: the paper used XBlock's network ({theirs.format(**_PAPER['data'])})"
        ", so the two columns are not comparable, and this is no replication."
    )
    departures = [name for name, value in _DESIGN.items() if set(view.used(name)) - {value}]
    if departures:
        text += f" The settings differ from the paper's in {words.listed(departures)}."
    return text + " The paper tests on 30% and has no validation set."


def _point(cell: CellResult, point: dict[str, Any]) -> tuple[Any, ...]:
    return tuple(point.get(name, cell.settings.flat[name]) for name in _TRAINING)


def _at_table_5(cell: CellResult) -> list[Run]:
    if not cell.grid.tries(cell.plan):
        return cell.runs if _point(cell, {}) == _TABLE_5 else []
    return next((runs for point, runs in cell.search if _point(cell, point) == _TABLE_5), [])


def _holes(statuses: list[str]) -> str:
    counts = {status: statuses.count(status) for status in ("failed", "pruned", "missing")}
    causes = [f"{count} {status}" for status, count in counts.items() if count]
    done = statuses.count("done")
    return ", ".join([f"n = {done}"] * (0 < done < len(statuses)) + causes)


def _table_4(view: View, metric: str, cells: list[CellResult]) -> Table:
    def ours(cell: CellResult, metric: str) -> tuple[list[float], str, list[Run]]:
        states = [{run.status for run in runs} for _, runs in cell.search]
        statuses: list[str] = [
            next(s for s in ("failed", "pruned", "missing", "done") if s in each) for each in states
        ]
        points = [runs for _, runs in cell.search if all(run.measures for run in runs)]
        means = [fmean(r.measures.metrics[metric] for r in runs if r.measures) for runs in points]
        unasked = cell.grid.tries(cell.plan) - len(statuses)
        holes = _holes(statuses + ["missing"] * unasked)
        return means, holes, [run for runs in points for run in runs]

    count = words.listed((cell.grid.tries(cell.plan) for cell in cells), "or")
    nine = all({_point(c, point) for point, _ in c.search} == _NINE for c in cells)
    seeds = words.counted(cells[0].grid.search_seeds, "search seed")
    over = (
        f"Ours: test scores, as mean ± sample standard deviation over the n = {count} settings of "
        f"epochs and lr, each on {seeds}; this ± is not over seeds. "
        + "These are not the paper's nine settings. " * (not nine)
        + "The paper does not say what its ± is over; its nine settings are the likeliest reading."
    )
    return _beside(view, metric, 4, ours, over)


def _table_5(view: View, metric: str) -> Table:
    def ours(cell: CellResult, metric: str) -> tuple[list[float], str, list[Run]]:
        runs = _at_table_5(cell)
        values = [run.measures.metrics[metric] for run in runs if run.measures]
        return values, _holes([run.status for run in runs]) if runs else "not run", runs

    count = max(len(_at_table_5(cell)) for cell in view.cells)
    over = (
        "one run (n = 1), as in the paper, so there is no ±"
        if count == 1
        else f"mean ± sample standard deviation over n = {count} seeds; the paper has one run"
    )
    return _beside(view, metric, 5, ours, f"Ours: test scores at 300 epochs and lr 0.005, {over}.")


def _beside(view: View, metric: str, number: int, ours: Ours, over: str) -> Table:
    def fill(cell: CellResult) -> dict[str, Filled]:
        if cell.settings.strategy.is_reference:
            return {}
        values, note, runs = ours(cell, metric)
        estimate, collapses = Estimate.of(values), Collapses.of(runs)
        strategy, edges, gnn = (cell.labels[name] for name in ("strategy", "edges", "gnn"))
        row = _PAPER[f"table{number}"][metric].get(edges, {}).get(strategy, {})
        figures = dict(zip(("mean", "std"), row.get(gnn, []), strict=False))
        text = " ± ".join(f"{each:.{1 if number == 4 else 2}f}" for each in figures.values())
        own: dict[str, Any] = {k: v for k, v in estimate.columns(100).items() if k[:2] != "ci"}
        own |= {"note": note, "median": 100 * median(values)} | collapses.columns()
        return {
            "ours": Filled(collapses.marked(Entry(words.spread(estimate), note=note), values), own),
            "published": Filled(Entry(text or words.NOTHING), figures),
        }

    methods = [cell for cell in view.cells if not cell.settings.strategy.is_reference]
    key = Collapses.of(run for cell in methods for run in ours(cell, metric)[2]).key
    return pivot(
        view,
        fill,
        name=f"kar-table{number}-{metric.lower()}",
        title=f"{captions.heading(metric)} beside Table {number} of the KAR paper, in percent",
        caption=f"{over} {_caveat(view)} {key}",
    )
