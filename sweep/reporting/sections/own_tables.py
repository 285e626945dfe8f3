"""The tables that the user laid out under `[tables.NAME]`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from pylatexenc.latex2text import LatexNodes2Text

from sweep.config.presentation import TableSpec
from sweep.config.table_checks import Shown, check_table, matches
from sweep.reporting import captions, uncertainty, words
from sweep.reporting.cautions import different_test_sets
from sweep.reporting.collapses import Collapses
from sweep.reporting.comparing import paired_runs, standings
from sweep.reporting.document import Entry, Section, Table
from sweep.reporting.figures.future import over_time
from sweep.reporting.figures.stages import by_stage
from sweep.reporting.inference import Estimate
from sweep.reporting.layout import Filled, padded
from sweep.reporting.view import View
from sweep.storage.reader import CellResult, Stored, read_folders

_SPREADS = {"std": "Mean ± std", "interval": "Mean and 95% interval", "none": "Mean"}
_NOT_RUN = Filled(Entry(words.NOTHING), {})


def names_of(spec: TableSpec) -> words.Names:
    """The display names of a table's rows and columns."""
    return {
        (axis, key): _entry(spec, key, Entry(key))
        for axis in (spec.row_axis, spec.across)
        for key in spec.names | spec.latex_names
    }


def own_tables(view: View) -> Section:
    """The tables, each with a figure of its rows. Raises `InputError` if one cannot be made."""
    tables, figures = [], []
    for name, spec in view.tables.items():
        with words.naming(names_of(spec)):
            sweeps = list(_sweeps(view, name, spec))
            tables.append(_Layout(spec, sweeps).table(name))
            if not spec.sweeps and sweeps[0].view.cells:
                own = (by_stage if "ACC" in view.words.metrics else over_time)(sweeps[0].view)
                figures += [
                    replace(each, name=f"own-{name}-{each.name}", inputs="") for each in own
                ]
    return Section("Your tables", tables=tables, figures=figures)


@dataclass(frozen=True)
class _Sweep:
    """The cells of one sweep that a table shows."""

    name: str
    view: View
    whole: View  # of all its cells


def _sweeps(report: View, name: str, spec: TableSpec) -> Iterator[_Sweep]:
    stored: list[tuple[str, Stored, dict[str, Any]]] = [
        (label, read_folders([Path(each.folder)]), spec.where | each.where)
        for label, each in spec.sweeps.items()
    ] or [("", report.stored, spec.where)]
    shown = [Shown(s.manifest.grid, [c.labels for c in s.cells], where) for _, s, where in stored]
    check_table(name, spec, shown)
    options = replace(report.options, tables={name: spec}, figures=report.figures)
    for label, each, where in stored:
        cells = [cell for cell in each.cells if matches(cell.labels, where)]
        for axis, values in ((spec.row_axis, spec.rows), (spec.across, spec.columns)):
            if values:
                cells = [c for c in cells if any(matches(c.labels, {axis: v}) for v in values)]
        view = View(replace(each, cells=cells), options, each.axes, [], spec.row_axis)
        yield _Sweep(label, view, replace(view, stored=each))


def _entry(spec: TableSpec, key: str, usual: Entry) -> Entry:
    """What the table calls something. Other formats get its maths as plain Unicode."""
    parts = spec.latex_names.get(key, "").split("$")
    plain = (LatexNodes2Text().latex_to_text(f"${p}$") if i % 2 else p for i, p in enumerate(parts))
    text = spec.names.get(key) or "".join(plain) or usual.text
    return replace(usual, text=text, typed=None, latex=spec.latex_names.get(key, ""))


@dataclass(frozen=True)
class _Column:
    heading: tuple[Entry, ...]
    view: View
    metric: str
    cells: dict[str, CellResult]  # by the typed value of their row

    @cached_property
    def standings(self) -> tuple[set[CellResult], set[CellResult]]:
        """The best rows and those near them. Different data form no pairs, and have none."""
        return (
            (set(), set()) if self.view.compare == "dataset" else standings(self.view, self.metric)
        )


class _Layout:
    def __init__(self, spec: TableSpec, sweeps: Sequence[_Sweep]) -> None:
        self._spec, self._sweeps = spec, sweeps
        self._columns = [column for each in sweeps for column in self._columns_of(each)]
        present = (value for each in sweeps for value in each.view.levels[spec.row_axis])
        self._rows = {words.typed(value): value for value in spec.rows or present}

    def table(self, name: str) -> Table:
        spec, lines = self._spec, []
        for key in self._rows:
            lines.append((self._stub(key), [self._result(each, key) for each in self._columns]))
        if spec.baseline is not None:
            base = words.typed(spec.baseline)
            last = [key for key in self._rows if key != base][-1:]
            for key in list(map(words.typed, spec.differences)) or last:
                sides = self._stub(key), self._stub(base)
                latex = " − ".join(each.latex or each.text.replace("$", "") for each in sides)
                stub = Entry(" − ".join(each.text for each in sides))
                stub = replace(stub, latex=latex) if any(each.latex for each in sides) else stub
                lines.append((stub, [self._gap(each, key, base) for each in self._columns]))
        corner = _entry(spec, spec.row_axis, words.axis(spec.row_axis))
        header = [(corner,), *(each.heading for each in self._columns)]
        records = [
            {spec.row_axis: stub.text}
            | {
                " ".join([*(part.text for part in column.heading), kind]): raw
                for column, place in zip(self._columns, places, strict=True)
                for kind, raw in place.data.items()
            }
            for stub, places in lines
        ]
        rows = [[stub, *(each.entry for each in places)] for stub, places in lines]
        marks = captions.marks(*(each.view.stored for each in self._sweeps))
        return Table(
            name=f"own-{name}",
            title=spec.caption.strip().removesuffix(".") or "Results in percent",
            caption=self._key([entry for row in rows for entry in row]),
            header=padded(header),
            rows=rows,
            stubs=1,
            data=pd.DataFrame(records),
            lead=3,
            label=spec.label or f"tab:{name}",
            foreign=marks if spec.sweeps else None,
        )

    def _stub(self, key: str) -> Entry:
        return _entry(self._spec, key, words.label(self._spec.row_axis, self._rows[key]))

    def _columns_of(self, sweep: _Sweep) -> Iterator[_Column]:
        spec, view = self._spec, sweep.view
        above = [_entry(spec, sweep.name, Entry(sweep.name))] if sweep.name else []
        across = spec.across in view.levels
        for value in (spec.columns or view.levels[spec.across]) if across else [None]:
            usual = words.lone_label(spec.across, value)
            middle = [_entry(spec, words.typed(value), usual)] if across else []
            own = (cell for cell in view.cells if matches(cell.labels, {spec.across: value}))
            cells = {words.typed(cell.labels[spec.row_axis]): cell for cell in own}
            for metric in spec.metrics or view.main:
                below = _entry(spec, metric, Entry(captions.heading(metric)))
                yield _Column((*above, *middle, below), view, metric, cells)

    def _text(self, estimate: Estimate, metric: str, difference: bool) -> str:
        digits, spread = self._spec.digits, self._spec.spread if estimate.n > 1 else "none"
        mean = words.percent(estimate.mean, "+" if difference else "", digits)
        if spread == "interval":
            return f"{mean} {words.interval(estimate, metric, difference, digits)}"
        return f"{mean} ± {words.percent(estimate.std, '', digits)}" if spread == "std" else mean

    def _result(self, column: _Column, key: str) -> Filled:
        if not (cell := column.cells.get(key)):
            return _NOT_RUN
        values, (best, near) = cell.values(column.metric).values(), column.standings
        estimate, collapses = uncertainty.estimate(cell, column.metric), Collapses.of(cell.runs)
        text, marks = self._text(estimate, column.metric, False), "†" if cell in near else ""
        entry = Entry(
            text, cell in best, marks, captions.shortfall(column.view, cell, column.metric)
        )
        return Filled(collapses.marked(entry, values), estimate.columns(100) | collapses.columns())

    def _gap(self, column: _Column, key: str, base: str) -> Filled:
        if not {key, base} <= column.cells.keys():
            return _NOT_RUN
        metric, cell, other = column.metric, column.cells[key], column.cells[base]
        if cell.scale != other.scale:
            return Filled(Entry(words.NOTHING, note=captions.OTHER_SCALE), {})
        gap = uncertainty.difference(cell, other, metric)
        mark = Collapses.of(paired_runs(cell, other, metric)).mark
        note = f"n = {gap.n}" if 0 < gap.n < column.view.seeds else ""
        return Filled(Entry(self._text(gap, metric, True), marks=mark, note=note), gap.columns(100))

    def _key(self, entries: list[Entry]) -> str:
        """What no caption may leave out: the seeds, the marks, and where the numbers come from."""
        spec, views = self._spec, [each.view for each in self._sweeps if each.view.cells]
        seeds = words.listed([view.seeds for view in views] or [0], "or")
        sentences = [
            f"{_SPREADS[spec.spread]} over n = {seeds} seeds, in percent.",
            "Differences are paired by seed." if spec.baseline is not None else "",
            captions.bold(*views) if any(each.bold for each in entries) else "",
            captions.NEAR_BEST if any("†" in each.marks for each in entries) else "",
            Collapses.of(run for v in views for cell in v.cells for run in cell.runs).key,
            f"The rows {captions.OTHER_TESTS}" if any(map(different_test_sets, views)) else "",
            captions.covered(*views) if spec.spread == "interval" else "",
            f"With {words.place(spec.where)}." if spec.where else "",
        ]
        for each in self._sweeps if spec.sweeps else ():
            where = spec.sweeps[each.name].where
            own = f" ({words.place(where)})" if where else ""
            view = each.view if each.view.cells else each.whole
            sentences.append(f"{each.name}{own}: {captions.provenance(view)}")
        return " ".join(sentences)
