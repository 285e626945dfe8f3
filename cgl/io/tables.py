"""Columns of a table, converted and checked, with messages that name the file and the line.

Letter case, spaces and punctuation in a header do not matter. Each column is read in the one way
that fits all of its rows. If two ways fit and give different values, the message asks for
`--decimal`, `--date-order` or `--time-unit`. Without `--decimal`, `1.500` is 1.5 unless other rows
show that the file uses decimal commas. A line with too few or too many fields is refused, and so is
a bad or missing value, or an id that has lost digits, such as `1.23457E+11`.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cgl.common.errors import InputError
from cgl.io import ids, other_kinds
from cgl.io.cells import Cells, Source, is_json, open_cells
from cgl.io.database import converted
from cgl.io.row_counts import RowCount
from cgl.io.text import DELIMITERS, HEAD_ROWS, HeaderScore
from cgl.io.values import Kind

_HEAD_CELLS = 200_000  # so that fewer rows of a very wide table are searched for the header
_SKIP, _BLANK, _RAGGED, _COMMENT = 1, 2, 3, 4  # what a row can be, other than data
_TRIMMED = "nullif(trim({0}), '')"
_WHOLE = "-?[0-9]+"
_GROUPED = r"-?[1-9][0-9]{0,2}\.[0-9]{2}"  # all of 1.200 but its last digit
_LEFT_OUT = {_SKIP: "header", _BLANK: "empty", _COMMENT: "comments"}


@dataclass(frozen=True)
class Column:
    """Where a column is, and the ways to read it.

    The first way is taken if it fits every row. Otherwise the others that do must agree.
    """

    position: int
    kinds: Sequence[Kind]
    beside: Sequence[int] = ()  # other columns whose `Table.text` the kinds use


@lru_cache(maxsize=4096)
def bare(header: str) -> str:
    """A header without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", header.lower())


class Table:
    """Cells below a header. Rows count from 1 there, and on through all files."""

    def __init__(self, cells: Cells, score: HeaderScore) -> None:
        self._cells, self.name, self._score = cells, cells.name, score
        self.has_own_header = cells.headers is not None
        self.api_reply = cells.api_reply
        self.delimiter = cells.text.dialect.delimiter if cells.text else None
        #: Whether it can hold numbers as such, and not only as text.
        self.is_typed = not cells.text and not is_json(Path(self.name))
        #: SQL over the cells c0, c1, … for the lines of a text file that are comments.
        self.comment = "false"
        rows = [cells.headers or []]
        if not self.has_own_header:
            most = cells.text.dialect.head if cells.text else HEAD_ROWS
            count = min(most, _HEAD_CELLS // cells.width)
            found = cells.fetch(f"FROM cells LIMIT {count}")
            rows = [[c for c in row[: cells.width] if c is not None] for row in found]
        #: The first rows, among which to look for the header.
        self.head = [[cell.strip() for cell in row] for row in rows]
        if not any(map(any, self.head)):
            raise InputError(f"{self.name}: is empty")
        if any("\0" in cell for cell in next(filter(any, self.head))):
            raise InputError(f"{self.name}: is not UTF-8 text; save it as CSV UTF-8")
        self.headers: list[str] = []
        self.above = 0  # how many rows come before the data
        self._repeats = False
        self._header_rows = 0  # in each file
        self._sorts = np.empty(0, np.int8)  # of every row, as the last `read` found them

    def find_header(self) -> None:
        """Take the first row of the highest score for the header, and skip any title above it."""
        merits = [(self._score(row), len(row) - row.count("") > 1) for row in self.head]
        best = merits.index(max(merits))
        above = 0 if self.has_own_header else best + 1
        self.start(above, self.head[best], repeats=not self.has_own_header)

    def start(self, above: int, headers: list[str], repeats: bool = False) -> None:
        """Say where the data begin, what their columns are called, and if the header may recur."""
        self.above, self.headers, self._repeats = above, headers, repeats
        self._header_rows = int(above > 0 and self.head[above - 1] == headers)

    def find(self, *names: str) -> int | None:
        """The position of the first of these columns that it has, in any case and spacing."""
        for name in names:
            for form in (str.lower, bare):
                found = [i for i, h in enumerate(self.headers) if h and form(h) == form(name)]
                if len(found) > 1:
                    places = " and ".join(str(i + 1) for i in found)
                    raise InputError(
                        f"{self.name}: more than one column is called {name!r}, at the positions "
                        + places
                    )
                if found:
                    return found[0]
        return None

    def need(self, *names: str, remedy: str = "") -> int:
        """As `find`, for a column that must be there."""
        if (position := self.find(*names)) is None:
            if kind := self.other_kind():
                raise InputError(f"{self.name}: is {kind}")
            shown = [header[:60] for header in self.headers[:30]]
            raise InputError(
                f"{self.name}: no column {names[0]!r}; its columns are {shown}{remedy}"
            )
        return position

    def given(self, role: str, name: str) -> int:
        """The column that `--column` names, by its header or else by its position from 1.

        A "header" that holds numbers is a row of data, so no position counts below it.
        """
        is_position = name.isdecimal() and 1 <= int(name) <= len(self.headers)
        if is_position and not any(re.match(r"-?[0-9]", header) for header in self.headers):
            return int(name) - 1
        return self.need(name, remedy=f". Name it with --column {role}=NAME")

    def other_kind(self) -> str | None:
        """What the table is, if it has the name or the columns of one that is not read."""
        return other_kinds.by_columns(self.name, set(map(bare, self.headers)))

    @staticmethod
    def text(position: int) -> str:
        """What SQL calls the trimmed text of a column that is being read."""
        return f"t{position}"

    def any_row(self, condition: str, *positions: int) -> bool:
        """Whether a data row meets this SQL condition on the `text` of these columns."""
        columns = {str(position): Column(position, []) for position in positions}
        rows = f"FROM {self._texts(columns, True)} WHERE sort = 0 AND ({condition})"
        return bool(self._cells.fetch(f"SELECT 1 {rows} LIMIT 1"))

    def read(self, columns: Mapping[str, Column]) -> pd.DataFrame:
        """These columns, indexed by row. Empty rows and repeats of the header are left out."""
        columns = dict(columns)
        for column in columns.values():
            if column.position in self._cells.nested and not column.kinds[0].takes_lists:
                raise InputError(
                    f"{self.name}: {self.headers[column.position]!r} holds lists or objects; "
                    "write one object of plain values for each row"
                )
        while not isinstance(result := self._convert(columns), pd.DataFrame):
            row, name = result
            if name is None:
                self._refuse_ragged(row)
            column = columns[name]
            if len(column.kinds) == 1:
                self.refuse_cell(row, column.position, column.kinds[0].cause)
            columns[name] = replace(column, kinds=[self._settle(column, columns)])
        names = [name for name, column in columns.items() if column.kinds[0].is_id]
        for name, whole in zip(names, ids.whole_ids([result[each] for each in names]), strict=True):
            if whole.hasnans:
                self.refuse_cell(whole.isna().idxmax(), columns[name].position, ids.ROUNDED)
            result[name] = whole
        return result

    def stored(
        self, positions: Sequence[int], rows: pd.Index | None = None
    ) -> list[pa.ChunkedArray]:
        """These columns in their stored types, in these rows or in all below the header.

        It takes one plain query, however many columns there are.
        """
        selected = ", ".join(f"c{position}" for position in positions)
        table = pa.Table.from_batches(self._cells.batches(f"SELECT {selected} FROM cells"))
        table = table.slice(self.above)
        if rows is not None and len(rows) < len(table):
            table = table.take(rows.to_numpy() - 1)
        return table.columns

    def row_counts(self) -> list[RowCount]:
        """For each file, its rows and those that the last `read` left out."""
        paths = self._cells.text.paths if self._cells.text else [Path(self.name)]
        counts = []
        for path, sorts in zip(paths, np.split(self._sorts, self._file_starts[1:]), strict=True):
            left_out = {
                cause: np.count_nonzero(sorts[self.above :] == sort)
                for sort, cause in _LEFT_OUT.items()
            }
            count = RowCount(path.name, len(sorts) - self._header_rows)
            counts.append(count.dropping(above_header=self.above - self._header_rows, **left_out))
        return counts

    def file_of(self, rows: pd.Index) -> np.ndarray:
        """The file of each of these rows, as a position among the `row_counts`."""
        if len(starts := self._file_starts) == 1:
            return np.broadcast_to(np.int32(0), len(rows))
        return (np.searchsorted(starts, rows + self.above - 1, "right") - 1).astype(np.int32)

    def place(self, row: int) -> str:
        """The file and its row, and in a CSV file the line too."""
        cells, at = self._cells, int(row) + self.above - 1
        if not cells.text:
            return f"{self.name}, " + (f"data row {row}" if cells.headers else f"row {at + 1}")
        first = self._file_starts[bisect_right(self._file_starts, at) - 1]
        return f"{cells.text.place(at)}, data row {row - first}"

    def refuse_cell(self, row: int, position: int, cause: str | Callable[[str], str]) -> NoReturn:
        """Raise `InputError` with the text of this cell, on which the `cause` may depend."""
        held = (self._row(row, f"c{position}")[0] or "").strip()
        problem = f"holds {held[:80]!r}" if held else "is empty"
        why = cause if isinstance(cause, str) else cause(held)
        raise InputError(f"{self.place(row)}: column {self.headers[position]!r} {problem}; {why}")

    def refuse(self, bad: pd.Series, cause: Callable[[int], str]) -> None:
        """Raise `InputError` for the first row that is `bad`, if any is."""
        if bad.any():
            raise InputError(f"{self.place(row := bad.idxmax())}: {cause(row)}")

    def refuse_thousands_points(self, numbers: pd.DataFrame) -> None:
        """Raise `InputError` if a column that was read with decimal points is like 950, 1.200.

        A program that writes the zeros of 1.200 as decimals would also write 950.000.
        The columns of `numbers` are called by their positions.
        """
        if self.is_typed:
            return
        finite = numbers.where(np.isfinite(numbers))
        fits = (finite.abs().max() < 1000) & (finite % 1 == 0).any()
        fits &= ~((finite.abs() < 1) & (finite != 0)).any() & (finite > 1).any()
        if not (positions := list(numbers.columns[fits])):
            return
        texts = stacked(self.stored(positions, numbers.index))
        whole_or_grouped, whole, padded = (
            pc.match_substring_regex(texts, f"^(?:{form})$").to_numpy().reshape(len(positions), -1)
            for form in (rf"(?:{_WHOLE}|{_GROUPED}[0-9])?", _WHOLE, f"{_GROUPED}0")
        )
        doubtful = whole_or_grouped.all(axis=1) & whole.any(axis=1) & padded.any(axis=1)
        if doubtful.any():
            column = doubtful.argmax()
            cause = "that can be read in two ways: give --decimal point or --decimal comma"
            self.refuse_cell(numbers.index[padded[column].argmax()], positions[column], cause)

    @cached_property
    def _file_starts(self) -> list[int]:
        return self._cells.text.file_starts() if self._cells.text else [0]

    def _texts(self, columns: Mapping[str, Column], numbered: bool) -> str:
        """A subquery with the trimmed text t<position> of each column, and each row's `sort`.

        No name or value from the file enters the SQL unquoted.
        """
        positions = _positions(columns)
        cases = f"WHEN {self.comment} THEN {_COMMENT}"
        cases += f" WHEN coalesce({', '.join(f't{p}' for p in positions)}) IS NULL THEN {_BLANK}"
        if self._repeats:
            names = [self.headers[p].replace("'", "''") for p in positions]
            same = (f"t{p} = '{name}'" for p, name in zip(positions, names, strict=True))
            cases += f" WHEN {' AND '.join(same)} THEN {_SKIP}"
        ragged = "false"
        if self._cells.text:
            last = max(i for i, header in enumerate(self.headers) if header)
            beyond = map(self._text, range(len(self.headers), self._cells.width))
            ragged = f"c{last} IS NULL OR coalesce({', '.join([*beyond, 'NULL'])}) IS NOT NULL"
        texts = ", ".join(f"{self._text(p)} AS t{p}" for p in positions)
        origin = f"numbered WHERE row >= {self.above}" if numbered else "cells"
        return f"""(SELECT *, (CASE {cases} WHEN {ragged} THEN {_RAGGED} ELSE 0 END)::TINYINT sort
                    FROM (SELECT *, {texts} FROM {origin}))"""

    def _convert(self, columns: Mapping[str, Column]) -> pd.DataFrame | tuple[int, str | None]:
        """Each column in its first way; or else a row that fails, and its column unless ragged."""
        raw = {i: c.kinds[0] for i, c in enumerate(columns.values()) if self._holds_ids(c)}
        values = ", ".join(
            f"CAST(c{c.position} AS VARCHAR)" if i in raw else c.kinds[0].over(f"t{c.position}")
            for i, c in enumerate(columns.values())
        )
        batches, rows, sorts, seen = [], [], [], 0
        for batch in self._cells.batches(self._quick(values, columns)):
            row = np.arange(seen, seen := seen + len(batch), dtype=np.int32) + 1 - self.above
            sort = np.where(row < 1, _SKIP, batch.column(len(columns)).to_numpy())
            sorts.append(sort)
            if (ragged := sort == _RAGGED).any():
                return int(row[ragged.argmax()]), None
            if sort.any():
                batch, row = batch.filter(sort == 0), row[sort == 0]
            for i, kind in raw.items():
                batch = batch.set_column(i, batch.field(i), _ids(batch[i], kind))
            if bad := [
                (int(row[column.is_null().index(True).as_py()]), name)
                for name, column in zip(columns, batch.columns, strict=False)
                if column.null_count
            ]:
                return min(bad, key=lambda each: each[0])
            batches.append(batch)
            rows.append(row)
        self._sorts = np.concatenate(sorts)
        if (self._sorts == _BLANK).any():
            self._check_blanks(columns)
        table = pa.Table.from_batches(batches).select(range(len(columns)))
        return table.rename_columns(list(columns)).to_pandas().set_axis(np.concatenate(rows))

    def _holds_ids(self, column: Column) -> bool:
        return column.kinds[0].keeps_final_ids and column.position not in self._cells.numbers

    def _quick(self, values: str, columns: Mapping[str, Column]) -> str:
        """The query for the SQL `values` and `sort`, sparing the work that cannot change a cell.

        A stored number need not be written out as text and read again.
        """
        cells = self._cells
        if cells.text or self._repeats:
            return f"SELECT {values}, sort FROM {self._texts(columns, False)}"
        for position in cells.numbers:
            number = f"CAST(c{position} AS DOUBLE)"
            values = values.replace(f"TRY_CAST(t{position} AS DOUBLE)", number)
        positions = _positions(columns)
        filled = [f"c{p} IS NOT NULL" for p in positions if p in cells.numbers]
        filled += [f"t{p} IS NOT NULL" for p in positions]
        blank = " ".join(f"WHEN {each} THEN 0" for each in filled)
        sql = f"SELECT {values}, (CASE {blank} ELSE {_BLANK} END)::TINYINT FROM cells"
        # Written out where it is used, a text is made only for the rows that come to need it.
        return re.sub(r"\bt([0-9]+)\b", lambda found: self._text(int(found[1])), sql)

    def _settle(self, column: Column, columns: Mapping[str, Column]) -> Kind:
        """The way that fits all rows, or else the most. Raises `InputError` if two disagree."""
        kinds = column.kinds
        ways = ", ".join(
            f"{k.over(self.text(column.position))} AS k{i}" for i, k in enumerate(kinds)
        )
        pairs = list(combinations(range(len(kinds)), 2))
        counts = [f"count(*) - count(k{i})" for i in range(len(kinds))]
        counts += [f"min(CASE WHEN k{i} != k{j} THEN row END)" for i, j in pairs]
        rows = f"SELECT row, {ways} FROM {self._texts(columns, True)} WHERE sort = 0"
        (found,) = self._cells.fetch(f"SELECT {', '.join(counts)} FROM ({rows})")
        misses, differences = found[: len(kinds)], found[len(kinds) :]
        for (i, j), at in zip(pairs, differences, strict=True):
            if at is not None and not misses[i] and not misses[j]:
                cause = f"that can be read in two ways: give {kinds[i].option} or {kinds[j].option}"
                self.refuse_cell(at + 1 - self.above, column.position, cause)
        return kinds[misses.index(min(misses))]

    def _check_blanks(self, columns: Mapping[str, Column]) -> None:
        """A row that is empty in the columns that we read must be empty in the others too."""
        anything = f"trim(concat({', '.join(f'c{p}' for p in range(self._cells.width))})) != ''"
        rows = f"FROM {self._texts(columns, True)} WHERE sort = {_BLANK} AND {anything}"
        if (at := self._cells.fetch(f"SELECT min(row) {rows}")[0][0]) is not None:
            first = next(iter(columns.values()))
            self.refuse_cell(at + 1 - self.above, first.position, first.kinds[0].cause)

    def _text(self, position: int) -> str:
        text = _TRIMMED.format(f"CAST(c{position} AS VARCHAR)")
        # A stored NaN is a missing value, which pyarrow keeps apart from null and pandas does not.
        return f"nullif({text}, 'nan')" if position in self._cells.numbers else text

    def _row(self, row: int, cells: str = "COLUMNS('^c[0-9]+$')") -> tuple[str | None, ...]:
        sql = f"SELECT {cells}::VARCHAR FROM cells LIMIT 1 OFFSET {row + self.above - 1}"
        return self._cells.fetch(sql)[0]

    def _refuse_ragged(self, row: int) -> NoReturn:
        fields, expected = sum(cell is not None for cell in self._row(row)), len(self.headers)
        first = "header" if self._header_rows else "first row"
        fewer = "is the file cut off, or does a cell with a line break lack its quotes?"
        more = 'does a cell lack its quotes, or is a quote in it not written as ""?'
        raise InputError(
            f"{self.place(row)}: has {'fewer' if fields < expected else 'more'} fields than the "
            f"{expected} of the {first}; {fewer if fields < expected else more}"
        )


def _ids(cells: pa.Array, kind: Kind) -> pa.Array:
    """Most ids are in their final form already, so SQL gets only the others."""
    if not (odd := ~ids.in_final_form(cells)).any():
        return cells
    found = converted(cells.filter(odd), kind.over(_TRIMMED))
    return pc.replace_with_mask(cells, odd, found.combine_chunks().cast(cells.type))


def _positions(columns: Mapping[str, Column]) -> list[int]:
    """Of all the cells that these columns read."""
    return sorted({p for c in columns.values() for p in (c.position, *c.beside)})


def stacked(columns: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """The trimmed text of these columns, one after the other. Null and lists are empty."""
    flat = (pa.chunked_array([pa.nulls(len(c))]) if c.type.num_fields else c for c in columns)
    chunks = [chunk.cast(pa.large_string()) for column in flat for chunk in column.chunks]
    return pc.utf8_trim_whitespace(pa.chunked_array(chunks, pa.large_string())).fill_null("")


@contextmanager
def open_table(
    source: Source, score: HeaderScore, delimiters: Sequence[str] = DELIMITERS
) -> Iterator[Table]:
    """The table, for the length of the block. `score` knows its header, yet to be found."""
    with open_cells(source, score, delimiters) as cells:
        yield Table(cells, score)


def only_file(folder: Path, stem: str, remedy: str = "keep one") -> Path:
    """The folder's one file of this name, with any ending."""
    found = sorted(folder.glob(f"{stem}.*"))
    if not found:
        raise InputError(f"{folder}: holds no {stem}.csv or {stem}.parquet")
    if len(found) > 1:
        raise InputError(f"{folder}: holds {' and '.join(path.name for path in found)}; {remedy}")
    return found[0]
