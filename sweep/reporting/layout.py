"""Arrange values in tables: by cell across and down, or as a list."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from sweep.config.grid import Values
from sweep.reporting import captions, uncertainty, words
from sweep.reporting.collapses import Collapses
from sweep.reporting.comparing import paired_runs
from sweep.reporting.document import Entry, Table
from sweep.reporting.inference import median
from sweep.reporting.view import View
from sweep.storage.reader import CellResult


class Filled(NamedTuple):
    """What one place of a table prints, and the columns that it becomes in the CSV file."""

    entry: Entry
    data: Values


BLANK = Filled(Entry(""), {})
#: The labels of a row, and its places by heading: a text, or an `Entry` for a user's name.
Line = tuple[Values, dict[Any, Filled]]


def value(text: str, raw: Any) -> Filled:
    """A place that holds one value."""
    return Filled(Entry(text), {"": raw})


def over_seeds(view: View, cell: CellResult, metric: str, interval: bool = False) -> Filled:
    """A cell's mean with its ± or its interval, and with its missing and collapsed runs."""
    values = cell.values(metric).values()
    estimate, collapses = uncertainty.estimate(cell, metric), Collapses.of(cell.runs)
    text = words.with_interval(estimate, metric) if interval else words.spread(estimate)
    entry = collapses.marked(Entry(text, note=captions.shortfall(view, cell, metric)), values)
    data = estimate.columns(100) | {"median": 100 * median(values)} | collapses.columns()
    return Filled(entry, data)


def paired_difference(view: View, first: CellResult, second: CellResult, metric: str) -> Filled:
    """`first` minus `second`, with its interval, and with its n if seeds are missing."""
    gap = uncertainty.difference(first, second, metric)
    text = words.with_interval(gap, metric, difference=True)
    mark = Collapses.of(paired_runs(first, second, metric)).mark
    note = f"n = {gap.n}" if gap.n < view.seeds else ""
    return Filled(Entry(text, marks=mark, note=note), gap.columns(100))


def collapse_column(view: View, cell: CellResult) -> dict[str, Filled]:
    """For a table with many numbers in a row: the count and the stages, once. Empty if needless."""
    if not any(Collapses.of(each.runs).note for each in view.cells):
        return {}
    collapses = Collapses.of(cell.runs)
    return {"Collapses": Filled(collapses.marked(Entry("")), {"": collapses.note or "none"})}


def pivot(
    view: View,
    fill: Callable[[CellResult], dict[str, Filled]],
    beside: Callable[[list[CellResult]], dict[str, Filled]] | None = None,
    **about: Any,
) -> Table:
    """The view's rows down and columns across.

    `fill` gives a cell's places by subheading, and `beside` those that end the row of some cells.
    """
    lines: dict[tuple[int, ...], tuple[Values, dict[tuple[Entry, ...], Filled]]] = {}
    ranks: dict[tuple[Entry, ...], tuple[int, ...]] = {}
    for cell in sorted(view.cells, key=lambda cell: view.rank(cell.labels, view.rows)):
        above = tuple(words.lone_label(name, cell.labels[name]) for name in view.columns)
        for below, filled in fill(cell).items():
            heading = (*above, Entry(below)) if below or not above else above
            labels = {name: cell.labels[name] for name in view.rows}
            lines.setdefault(view.rank(labels, view.rows), (labels, {}))[1][heading] = filled
            ranks[heading] = view.rank(cell.labels, view.columns)
    headings = dict.fromkeys(sorted(ranks, key=ranks.__getitem__))
    for rank, (_, places) in lines.items():
        cells = [cell for cell in view.cells if view.rank(cell.labels, view.rows) == rank]
        for name, filled in (beside(cells) if beside else {}).items():
            places[Entry(name),], headings[Entry(name),] = filled, None
    return _table(view.rows, list(headings), list(lines.values()), about)


def listing(lines: Sequence[Line], **about: Any) -> Table:
    """One row for each line, of which there is one at least. A `/` in a heading starts a level."""

    def levels(name: str | Entry) -> tuple[Entry, ...]:
        return (name,) if isinstance(name, Entry) else tuple(map(Entry, name.split(" / ")))

    split = [(labels, {levels(n): each for n, each in places.items()}) for labels, places in lines]
    headings = list(dict.fromkeys(heading for _, places in split for heading in places))
    return _table(list(lines[0][0]), headings, split, about)


def padded(header: list[tuple[Entry, ...]]) -> list[tuple[Entry, ...]]:
    """Give all columns the same number of headings, by adding empty ones on top."""
    depth = max(map(len, header))
    return [(Entry(""),) * (depth - len(each)) + each for each in header]


def _table(
    stubs: list[str],
    headings: list[tuple[Entry, ...]],
    lines: list[tuple[Values, dict[tuple[Entry, ...], Filled]]],
    about: dict[str, Any],
) -> Table:
    rows, records = [], []
    if len(lines) > 1:  # a column with one value goes into the caption
        same = [name for name in stubs if len({repr(labels[name]) for labels, _ in lines}) == 1]
        for name in (each for each in same if each != "dataset"):  # the provenance names the data
            only = words.label(name, lines[0][0][name])
            about["caption"] += f" {words.axis(name).text}: {only.text}."
        stubs = [name for name in stubs if name not in same]
    for labels, places in lines:
        filled = [places.get(heading, BLANK) for heading in headings]
        rows.append([words.label(n, labels[n]) for n in stubs] + [each.entry for each in filled])
        record = dict(labels)
        for heading, each in zip(headings, filled, strict=True):
            prefix = " ".join(part.typed or part.text for part in heading)
            record |= {f"{prefix} {name}".strip(): raw for name, raw in each.data.items()}
        records.append(record)
    header = padded([(words.axis(name),) for name in stubs] + headings)
    return Table(header=header, rows=rows, stubs=len(stubs), data=pd.DataFrame(records), **about)
