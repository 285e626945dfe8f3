"""Tables of timed edges.

A text file with no header, as SNAP has them, holds `source target time` or
`source,target,rating,time`. The rating is ignored. It may be unsorted, and may have comments that
begin with `#` or `%`. A time is a number in any unit, or a date.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pandas as pd

from cgl.common.errors import InputError
from cgl.io import dates
from cgl.io.cells import Frame, Source, form_of
from cgl.io.edge_lists import EdgeList
from cgl.io.request import Data
from cgl.io.tables import Column, Table, bare, open_table
from cgl.io.text import BLANKS, first_rows
from cgl.io.values import ADDRESS

#: What headers call each column, by the role that `--column` gives it.
HEADERS = {
    "from": ("source", "src", "from", "sender", "u", "fromnodeid", "fromaddress", "sourceid"),
    "to": ("target", "dst", "to", "receiver", "destination", "v", "i", "tonodeid", "toaddress"),
    "timestamp": ("time", "timestamp", "t", "ts", "unixts", "unixtime", "date", "datetime"),
}
_DELIMITERS = ("\t", ";", ",", "|", BLANKS)


def first_row(source: Source, columns: Mapping[str, str]) -> list[str]:
    """The header, or else the first row that is no comment."""
    if isinstance(source, Frame):
        return list(map(str, source.table.columns))
    merit = partial(_merit, columns=columns)
    if form_of(source[0]) == "text":
        rows = first_rows(source[0], merit, _DELIMITERS)[1]
    else:
        with open_table(source, merit) as table:
            rows = table.head
    return max((row for row in rows if not _is_comment(row)), key=merit, default=[])


def read(source: Source, data: Data) -> EdgeList:
    """Raises `InputError` unless every row is an edge."""
    with open_table(source, partial(_merit, columns=data.columns), _DELIMITERS) as table:
        first, second, time = _positions(table, data.columns)
        ways = dates.ordered_times(
            data.time_unit, data.decimal, data.date_order, not table.delimiter
        )
        columns = {"from": Column(first, [ADDRESS]), "to": Column(second, [ADDRESS])}
        rows = table.read(
            columns | {"time": Column(time, ways), "dated": Column(time, [dates.IS_DATE])}
        )
        if rows.empty:
            raise InputError(f"{table.name}: has no rows below its header")
        if (odd := rows["dated"] != rows["dated"].iloc[0]).any():
            table.refuse_cell(odd.idxmax(), time, "all times must be numbers, or all be dates")
        (count,) = table.row_counts()
    ends, names = pd.factorize(pd.concat([rows["from"], rows["to"]]))
    found = EdgeList.of(table.name, names.to_numpy(), ends.reshape(2, -1), rows["time"].to_numpy())
    return replace(found, inputs=(count.dropping(**found.inputs[0].dropped),))


def _is_comment(row: list[str]) -> bool:
    return not any(row) or row[0].startswith(("#", "%"))


def _names(role: str, columns: Mapping[str, str]) -> tuple[str, ...]:
    return (columns[role],) if role in columns else HEADERS[role]


def _merit(row: list[str], columns: Mapping[str, str]) -> int:
    cells = set(map(bare, row))
    named = sum(not cells.isdisjoint(map(bare, _names(role, columns))) for role in HEADERS)
    return 0 if _is_comment(row) else named


def _positions(table: Table, columns: Mapping[str, str]) -> list[int]:
    if not (rows := [row for row in table.head if not _is_comment(row)]):
        raise InputError(f"{table.name}: has no rows")
    if table.delimiter:
        table.comment = "regexp_matches(c0, '^[ \t]*[#%]')"
    if table.has_own_header or _merit(rows[0], columns) or not re.match(r"-?\d", rows[0][-1]):
        table.find_header()
        return [
            table.need(*_names(role, columns), remedy=f". Name it with --column {role}=NAME")
            for role in HEADERS
        ]
    if (width := len(rows[0])) not in (3, 4):
        cause = "no times" if width < 3 else f"{width} columns and no header"
        raise InputError(
            f"{table.name}: has {cause}; write `source target time` or `source,target,rating,time`"
        )
    table.start(0, [str(i + 1) for i in range(width)])
    return [0, 1, width - 1]
