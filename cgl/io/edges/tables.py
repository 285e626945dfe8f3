"""A table of timed edges, row by row.

The rows may be unsorted. A time is a number in any unit, or a date. A line that begins with `#` or
`%` is a comment if a space follows that mark, or if the line has no time. Otherwise the mark is a
part of an id. Below a header, a row of full width that has a time is never a comment.
"""

from functools import partial

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io import dates
from cgl.io.cells import Frame, Source, form_of
from cgl.io.edge_lists import EdgeList
from cgl.io.edges import layouts, sides
from cgl.io.edges.layouts import Columns, Layout
from cgl.io.request import Data
from cgl.io.tables import Column, Table, open_table
from cgl.io.text import BLANKS, MARKS, first_rows
from cgl.io.values import ADDRESS, Kind

_DELIMITERS = ("::", "\t", ";", ",", "|", BLANKS)
_NUMBER = "TRY_CAST({0} AS DOUBLE)"
_FEATURE = Kind(f"CASE WHEN abs({_NUMBER}) < 3.4e38 THEN {_NUMBER}::FLOAT END", "a finite number")
_REMOVES = Kind(f"{_NUMBER} = -1", "a weight")


def header_of(source: Source, columns: Columns) -> list[str]:
    """The table's header, which is empty if it has none."""
    if isinstance(source, Frame):
        return list(map(str, source.table.columns))
    score = partial(layouts.header_score, columns=columns)
    if form_of(source[0]) == "text":  # of which only the beginning is read
        delimiter, rows = first_rows(source[0], score, _DELIMITERS)
        return layouts.header_in(rows, delimiter, columns)[1]
    with open_table(source, score) as table:
        own = table.head[0] if table.has_own_header else None
        return own or layouts.header_in(table.head, None, columns)[1]


def read(source: Source, data: Data) -> EdgeList:
    """As `EdgeList.as_written`. Raises `InputError` for a row that is no edge."""
    score = partial(layouts.header_score, columns=data.columns)
    with open_table(source, score, _delimiters(source)) as table:
        layout = layouts.layout_of(table, data.columns)
        rows = _rows(table, layout, data)
        (count,) = table.row_counts()
    if not layout.has_header:
        count = count.dropping(above_header=-table.above, comments=table.above)
    notes: tuple[str, ...] = ()
    if layout.removals is not None and (removed := rows["removes"].sum()):
        rows, count = rows[~rows["removes"]], count.dropping(removals=removed)
        notes = (f"{removed:,} rows have the weight −1, which removes an edge. Here it stays.",)
    codes, ids = pd.factorize(pd.concat([rows["from"], rows["to"]]))
    names, ends = ids.to_numpy(), codes.reshape(2, -1)
    if layout.sides:
        found = layout.sides
    elif layout.users:
        found = sides.of_users(table.name, names, ends, data, layout.users)
    elif layout.has_header:
        found = sides.with_header(ends)
    else:
        placed = "from" in data.columns or "to" in data.columns
        found = sides.without_header(table.name, names, ends, data, placed)
    features = rows[[f"x{position}" for position in layout.features]]
    return sides.edge_list(
        table.name,
        names,
        ends,
        rows["time"].to_numpy(),
        data,
        found,
        layout.undirected_because,
        edge_x=features.to_numpy(np.float32) if layout.features else None,
        notes=notes,
        inputs=(count,),
        reading=_columns_taken(table, layout),
    )


def _delimiters(source: Source) -> tuple[str, ...]:
    """KONECT may begin with tabs alone, and go on with spaces."""
    if isinstance(source, Frame) or form_of(source[0]) != "text":
        return _DELIMITERS
    is_konect = layouts.konect_words(str(source[0]), first_rows(source[0], len, [BLANKS])[1])
    return (";", ",", BLANKS) if is_konect else _DELIMITERS


def _comment(table: Table, layout: Layout) -> str:
    """SQL for the lines that are comments."""
    time, width = f"c{layout.roles[2]}", len(table.headers)
    surely = f"regexp_matches(c0, '{layouts.SURELY_COMMENT}')"
    timed = f"regexp_matches(coalesce(trim({time}), ''), '^(?:{layouts.TIME.pattern})')"
    comment = f"{surely} OR NOT {timed}"
    # Between blanks, a header may itself be one of several comments.
    among_comments = table.delimiter == BLANKS and "".join(table.head[table.above - 1]).startswith(
        MARKS
    )
    if layout.has_header and not among_comments:
        last = max(i for i, header in enumerate(table.headers) if header)
        full = f"c{last} IS NOT NULL AND coalesce(trim(c{width}), '') = ''"
        comment = f"if({full}, {surely} AND NOT {timed}, {comment})"
    return f"regexp_matches(c0, '^\\s*[#%]') AND ({comment})"


def _rows(table: Table, layout: Layout, data: Data) -> pd.DataFrame:
    source, target, time = layout.roles
    if table.delimiter:
        table.comment = _comment(table, layout)
    ways = dates.ordered_times(data.time_unit, data.decimal, data.date_order, table.is_typed)
    columns = {"from": Column(source, [ADDRESS]), "to": Column(target, [ADDRESS])}
    for end, bank in zip(("from", "to"), layout.banks, strict=False):
        account = Kind(f"{table.text(bank)} || '/' || {{0}}", "an account, beside its bank")
        columns[end] = Column(bank + 1, [account], beside=[bank])
    columns |= {"time": Column(time, ways), "is_date": Column(time, [dates.IS_DATE])}
    columns |= {f"x{position}": Column(position, [_FEATURE]) for position in layout.features}
    if layout.removals is not None:
        columns["removes"] = Column(layout.removals, [_REMOVES])
    rows = table.read(columns)
    if rows.empty:
        raise InputError(f"{table.name}: has no rows below its header")
    if (odd := rows["is_date"] != rows["is_date"].iloc[0]).any():
        table.refuse_cell(odd.idxmax(), time, "all times must be numbers, or all be dates")
    if data.decimal is None and data.time_unit is None:
        table.refuse_thousands_points(rows[["time"]].set_axis([time], axis=1))
    if not layout.has_header and not rows["to"].str.startswith(MARKS).any():
        cause = "may be a comment or an edge. Put a space after its mark, or give the file a header"
        table.refuse(rows["from"].str.startswith(MARKS), lambda _: cause)
    elif table.delimiter == BLANKS and not rows["to"].isin(MARKS).any():  # such as `# part 2`
        cause = "may be a comment or an edge. Delete it, or put tabs or commas between the columns"
        table.refuse(rows["from"].isin(MARKS), lambda _: cause)
    return rows


def _columns_taken(table: Table, layout: Layout) -> tuple[str, ...]:
    def called(position: int) -> str:
        header = table.headers[position][:60] if layout.has_header else ""
        return f"column {position + 1}" + f" ({header})" * bool(header)

    source, target, time = map(called, layout.roles)
    said = [f"The sources are in {source}, the targets in {target}, and the times in {time}."]
    if layout.banks:
        said.append("A node is an account together with the bank that stands before it.")
    if layout.features:
        said.append(f"The last {len(layout.features):,} cells of a row are the edge's features.")
    if layout.removals is not None:
        said.append(f"A weight of −1 in {called(layout.removals)} marks a removal, and no edge.")
    return tuple(said)
