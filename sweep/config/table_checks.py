"""Check a paper's tables and figures against the cells that they are to show."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from cgl.common.errors import InputError, unknown
from cgl.common.phrases import listed, typed
from sweep.config.grid import Grid, Values
from sweep.config.presentation import FigureSpec, TableSpec


class Shown(NamedTuple):
    """One sweep of a table."""

    grid: Grid
    labels: list[Values]  # of its cells
    where: Values


def matches(labels: Values, where: Values) -> bool:
    """Whether a cell has these values, on the axes that it has."""
    return all(typed(labels[axis]) == typed(v) for axis, v in where.items() if axis in labels)


def check_in_grid(grid: Grid) -> None:
    """Raise `InputError` for a table or figure that the sweep could not give."""
    labels = [cell.labels for cell in grid.cells]
    for name, table in grid.tables.items():
        if table.sweeps:
            raise InputError(f"tables.{name}: sweeps belongs in a file for the report's --tables")
        check_table(name, table, [Shown(grid, labels, table.where)])
    check_figures(grid.figures, grid, labels)


def check_table(name: str, table: TableSpec, sweeps: Sequence[Shown]) -> None:
    """Raise `InputError` for a name that means nothing, or for a place that fits several cells."""
    try:
        _check_table(table, sweeps)
    except InputError as error:
        raise InputError(f"tables.{name}: {error}") from None


def _check_table(table: TableSpec, sweeps: Sequence[Shown]) -> None:
    axes = dict.fromkeys(axis for each in sweeps for axis in each.labels[0])
    wanted = [(table.row_axis, table.rows), (table.across, table.columns)]
    wanted += [(axis, [value]) for each in sweeps for axis, value in each.where.items()]
    for axis, values in wanted:
        if axis and axis not in axes:
            raise InputError(unknown("axis", axis, axes))
        for value in values:
            _check_value(axis, value, sweeps)
    metrics = dict.fromkeys(m for each in sweeps for m in (*each.grid.words.metrics, "FWT"))
    for metric in table.metrics:
        if metric not in metrics:
            raise InputError(unknown("metric", metric, metrics))
    rows = list(map(typed, table.rows)) or _present(table.row_axis, sweeps)
    for value in [*table.differences, *([] if table.baseline is None else [table.baseline])]:
        if typed(value) not in rows:
            raise InputError(f"{typed(value)} is in baseline or differences, and is no row")
    if table.baseline is not None and table.row_axis == "dataset":
        raise InputError("the seeds of different data form no pairs, so there is no baseline")
    columns = list(map(typed, table.columns)) or _present(table.across, sweeps)
    nameable = [*rows, *columns, *metrics, *table.sweeps, table.row_axis]
    for key in table.names | table.latex_names:
        if key not in nameable:
            raise InputError(f"names: {unknown('row, column or metric', key, nameable)}")
    for each in sweeps:
        if table.row_axis not in each.labels[0]:
            raise InputError(f"one of the sweeps has no axis {table.row_axis}")
        _check_one_cell_in_each_place(table, each, rows, columns)


def _present(axis: str, sweeps: Sequence[Shown]) -> list[str]:
    return [typed(cell[axis]) for each in sweeps for cell in each.labels if axis in cell]


def _check_value(axis: str, value: Any, sweeps: Sequence[Shown]) -> None:
    """A legal value that was not run is allowed, so that `--set` can narrow a grid."""
    if typed(value) in (present := _present(axis, sweeps)):
        return
    if axis not in ("dataset", "variant"):
        for each in sweeps:
            with suppress(InputError):
                each.grid.settings_schema.parse_field(axis, value)
                return
    raise InputError(unknown(axis, typed(value), dict.fromkeys(present)))


def _check_one_cell_in_each_place(
    table: TableSpec, sweep: Shown, rows: list[str], columns: list[str]
) -> None:
    places: dict[tuple[str, str], Values] = {}
    for cell in sweep.labels:
        place = typed(cell[table.row_axis]), typed(cell.get(table.across, ""))
        shown = place[0] in rows and (table.across not in cell or place[1] in columns)
        if shown and matches(cell, sweep.where) and places.setdefault(place, cell) != cell:
            axis = next(name for name in cell if cell[name] != places[place][name])
            values = listed((typed(each[axis]) for each in sweep.labels), "or")
            raise InputError(
                f"several cells fit one place, and no table averages over an axis. Choose {values} "
                f"with where = {{ {axis} = … }}, or put {axis} across"
            )


def check_figures(figures: FigureSpec, grid: Grid, labels: list[Values]) -> None:
    """Raise `InputError` for a sensitivity that cannot be drawn, or an unknown highlight."""
    values = dict.fromkeys(typed(value) for cell in labels for value in cell.values())
    values |= dict.fromkeys(name for kind, name in grid.settings_schema.parts if kind == "strategy")
    if figures.highlight is not None and typed(figures.highlight) not in values:
        raise InputError(unknown("method to highlight", typed(figures.highlight), values))
    numeric = [n for n, each in grid.settings_schema.grid_fields.items() if each.is_numeric]
    for field, _, metric in (each.partition(":") for each in figures.sensitivity):
        if field not in numeric:
            raise InputError(f"sensitivity: {unknown('numeric field', field, numeric)}")
        metrics = (*grid.words.metrics,) if field in grid.search else (*grid.words.metrics, "FWT")
        if metric and metric not in metrics:
            raise InputError(f"sensitivity of {field}: {unknown('metric', metric, metrics)}")
        if field not in grid.search and field not in labels[0]:
            raise InputError(f"sensitivity: {field} is neither an axis nor searched")
