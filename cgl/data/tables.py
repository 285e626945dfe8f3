"""Columns of a table, converted and checked, with messages that name the file and the line."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa

from cgl.data import limits, other_kinds
from cgl.data.cells import PLAIN_TEXT, Cells, Source, open_cells
from cgl.data.values import ADDRESS, DIGEST, Kind
from cgl.errors import InputError

_HEAD = 100  # the header is among this many rows
_BATCH = 1 << 19
_SKIP, _BLANK, _RAGGED = 1, 2, 3  # what a row can be, other than data


@dataclass(frozen=True)
class Column:
    """Where a column is, and the ways to read it.

    The first way is taken if it fits every row. Otherwise the others that do must agree.
    """

    position: int
    kinds: Sequence[Kind]
    beside: Sequence[int] = ()  # other columns whose `Table.text` the kinds use


def bare(header: str) -> str:
    """A header without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", header.lower())


class Table:
    """Cells below a header. Rows count from 1 there, and on through all files."""

    def __init__(self, cells: Cells) -> None:
        self._cells, self.name = cells, cells.name
        self.has_own_header = cells.headers is not None
        self.api_reply = cells.api_reply
        rows = [cells.headers or []]
        if not self.has_own_header:
            found = cells.query(f"FROM cells LIMIT {_HEAD}").fetchall()
            rows = [[c for c in row[: cells.width] if c is not None] for row in found]
        #: The first rows, among which to look for the header.
        self.head = [[cell.strip() for cell in row] for row in rows]
        if not any(map(any, self.head)):
            raise InputError(f"{self.name}: is empty")
        if any("\0" in cell for row in self.head for cell in row):
            raise InputError(f"{self.name}: is not UTF-8 text; save it as CSV UTF-8")
        self.headers: list[str] = []
        self.above = 0  # how many rows come before the data
        self._repeats = False

    def find_header(self, merit: Callable[[list[str]], int]) -> None:
        """Take the first row of the highest merit for the header, and skip any title above it."""
        merits = [(merit(row), len(row) - row.count("") > 1) for row in self.head]
        best = merits.index(max(merits))
        self.start(0 if self.has_own_header else best + 1, self.head[best])
        self._repeats = not self.has_own_header

    def start(self, above: int, headers: list[str]) -> None:
        """Say where the data begin, and what their columns are called."""
        self.above, self.headers = above, headers

    def find(self, *names: str) -> int | None:
        """The position of the first of these columns that it has, in any case and spacing."""
        for name in names:
            for form in (str.lower, bare):
                found = [i for i, h in enumerate(self.headers) if h and form(h) == form(name)]
                if len(found) > 1:
                    raise InputError(f"{self.name}: more than one column is called {name!r}")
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
        return bool(self._cells.query(f"SELECT 1 {rows} LIMIT 1").fetchall())

    def read(self, columns: Mapping[str, Column]) -> pd.DataFrame:
        """These columns, indexed by row. Empty rows and repeats of the header are left out."""
        columns = dict(columns)
        for column in columns.values():
            if column.position in self._cells.nested and column.kinds[0] != DIGEST:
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
                self._refuse_cell(row, column.position, f"expected {column.kinds[0].expected}")
            columns[name] = replace(column, kinds=[self._settle(column, columns)])
        return result

    def place(self, row: int) -> str:
        """The file and its row; the line too, where each row of the file is one line."""
        cells, at = self._cells, row + self.above - 1
        if not cells.text_files:
            return f"{self.name}, " + (f"data row {row}" if cells.headers else f"row {at + 1}")
        spans = "SELECT filename, min(row), count(*) FROM numbered GROUP BY 1 ORDER BY 2"
        files = zip(cells.text_files, cells.query(spans).fetchall(), strict=True)
        path, (_, first, count) = next(each for each in files if at < each[1][1] + each[1][2])
        line = ""
        if path.suffix.lower() in PLAIN_TEXT:
            with path.open(encoding="latin-1") as file:
                lines = [number for number, text in enumerate(file, 1) if text != "\n"]
            line = f", line {lines[at - first]}" if len(lines) == count else ""
        return f"{path}{line}, data row {row - first}"

    def refuse(self, bad: pd.Series, cause: Callable[[int], str]) -> None:
        """Raise `InputError` for the first row that is `bad`, if any is."""
        if bad.any():
            raise InputError(f"{self.place(row := bad.idxmax())}: {cause(row)}")

    def _texts(self, columns: Mapping[str, Column], numbered: bool) -> str:
        """A subquery with the trimmed text t<position> of each column, and each row's `sort`.

        No name or value from the file enters the SQL unquoted.
        """
        positions = _positions(columns)
        cases = f"WHEN coalesce({', '.join(f't{p}' for p in positions)}) IS NULL THEN {_BLANK}"
        if self._repeats:
            names = [self.headers[p].replace("'", "''") for p in positions]
            same = (f"t{p} = '{name}'" for p, name in zip(positions, names, strict=True))
            cases += f" WHEN {' AND '.join(same)} THEN {_SKIP}"
        ragged = "false"
        if self._cells.text_files:
            last = max(i for i, header in enumerate(self.headers) if header)
            beyond = map(_text, range(len(self.headers), self._cells.width))
            ragged = f"c{last} IS NULL OR coalesce({', '.join([*beyond, 'NULL'])}) IS NOT NULL"
            # A quote that is never closed makes one field of all the lines that follow it.
            swallowed = f"\\n(.*[,;|\\t]){{{min(last, 100)}}}"
            ragged += (
                f" OR regexp_matches(concat(c{last}, c{len(self.headers) - 1}), '{swallowed}')"
            )
        texts = ", ".join(f"{_text(p)} AS t{p}" for p in positions)
        origin = f"numbered WHERE row >= {self.above}" if numbered else "cells"
        return f"""(SELECT *, (CASE {cases} WHEN {ragged} THEN {_RAGGED} ELSE 0 END)::TINYINT sort
                    FROM (SELECT *, {texts} FROM {origin}))"""

    def _convert(self, columns: Mapping[str, Column]) -> pd.DataFrame | tuple[int, str | None]:
        """Each column in its first way; or else a row that fails, and its column unless ragged."""
        values = ", ".join(c.kinds[0].over(f"t{c.position}") for c in columns.values())
        query = self._cells.query(self._quick(values, columns))
        batches, rows, seen, blanks = [], [np.empty(0, np.int32)], 0, False
        with query.to_arrow_reader(_BATCH) as reader:
            schema = reader.schema
            for batch in reader:
                row = np.arange(seen, seen := seen + len(batch), dtype=np.int32) + 1 - self.above
                limits.check_rows(self.name, seen)
                sort = np.where(row < 1, _SKIP, batch.column(len(columns)).to_numpy())
                blanks |= bool((sort == _BLANK).any())
                if (ragged := sort == _RAGGED).any():
                    return int(row[ragged.argmax()]), None
                if sort.any():
                    batch, row = batch.filter(sort == 0), row[sort == 0]
                if bad := [
                    (int(row[column.is_null().index(True).as_py()]), name)
                    for name, column in zip(columns, batch.columns, strict=False)
                    if column.null_count
                ]:
                    return min(bad, key=lambda each: each[0])
                batches.append(batch)
                rows.append(row)
        if blanks:
            self._check_blanks(columns)
        table = pa.Table.from_batches(batches, schema).select(range(len(columns)))
        return table.rename_columns(list(columns)).to_pandas().set_axis(np.concatenate(rows))

    def _quick(self, values: str, columns: Mapping[str, Column]) -> str:
        """The query for the SQL `values` and `sort`, sparing the work that cannot change a cell.

        A stored number need not be written out as text and read again. An address of lower-case
        ASCII with no space at its ends is in its final form already.
        """
        cells = self._cells
        if cells.text_files or self._repeats:
            return f"SELECT {values}, sort FROM {self._texts(columns, False)}"
        for position in cells.numbers:
            number = f"CAST(c{position} AS DOUBLE)"
            values = values.replace(f"TRY_CAST(t{position} AS DOUBLE)", number)
        positions = _positions(columns)
        for position in set(positions) - cells.numbers:
            cell, whole = f"CAST(c{position} AS VARCHAR)", ADDRESS.over(f"t{position}")
            plain = f"""{cell} LIKE '0x%' AND NOT suffix({cell}, ' ')
                AND strlen({cell}) = length({cell}) AND {cell} = lower({cell})"""
            values = values.replace(whole, f"CASE WHEN {plain} THEN {cell} ELSE {whole} END")
        filled = [f"c{p} IS NOT NULL" for p in positions if p in cells.numbers]
        filled += [f"t{p} IS NOT NULL" for p in positions]
        blank = " ".join(f"WHEN {each} THEN 0" for each in filled)
        sql = f"SELECT {values}, (CASE {blank} ELSE {_BLANK} END)::TINYINT FROM cells"
        # Written out where it is used, a text is made only for the rows that come to need it.
        return re.sub(r"\bt([0-9]+)\b", lambda found: _text(int(found[1])), sql)

    def _settle(self, column: Column, columns: Mapping[str, Column]) -> Kind:
        """The way that fits all rows, or else the most. Raises `InputError` if two disagree."""
        rows = f"FROM {self._texts(columns, True)} WHERE sort = 0"
        sql = {kind: kind.over(f"t{column.position}") for kind in column.kinds}
        counts = ", ".join(f"count(*) - count({each})" for each in sql.values())
        found = self._cells.query(f"SELECT {counts} {rows}").fetchall()[0]
        misses = dict(zip(sql, found, strict=True))
        for one, other in combinations([kind for kind in sql if not misses[kind]], 2):
            differ = f"SELECT min(row) {rows} AND ({sql[one]}) != ({sql[other]})"
            if (at := self._cells.query(differ).fetchall()[0][0]) is not None:
                cause = f"that can be read in two ways: give {one.option} or {other.option}"
                self._refuse_cell(at + 1 - self.above, column.position, cause)
        return min(misses, key=misses.__getitem__)

    def _check_blanks(self, columns: Mapping[str, Column]) -> None:
        """A row that is empty in the columns that we read must be empty in the others too."""
        anything = f"coalesce({', '.join(map(_text, range(self._cells.width)))}) IS NOT NULL"
        rows = f"FROM {self._texts(columns, True)} WHERE sort = {_BLANK} AND {anything}"
        if (at := self._cells.query(f"SELECT min(row) {rows}").fetchall()[0][0]) is not None:
            first = next(iter(columns.values()))
            cause = f"expected {first.kinds[0].expected}"
            self._refuse_cell(at + 1 - self.above, first.position, cause)

    def _row(self, row: int) -> tuple[str | None, ...]:
        sql = (
            f"SELECT COLUMNS('^c[0-9]+$')::VARCHAR FROM numbered WHERE row = {row + self.above - 1}"
        )
        return self._cells.query(sql).fetchall()[0]

    def _refuse_cell(self, row: int, position: int, cause: str) -> NoReturn:
        held = (self._row(row)[position] or "").strip()
        problem = f"holds {held[:80]!r}" if held else "is empty"
        raise InputError(f"{self.place(row)}: column {self.headers[position]!r} {problem}; {cause}")

    def _refuse_ragged(self, row: int) -> NoReturn:
        fields, expected = sum(cell is not None for cell in self._row(row)), len(self.headers)
        if fields == expected:
            raise InputError(f"{self.place(row)}: has a quote that is not closed")
        raise InputError(
            f"{self.place(row)}: has {'fewer' if fields < expected else 'more'} fields than the "
            f"{expected} of the header; "
            + ("is the file cut off?" if fields < expected else "does a value lack its quotes?")
        )


def _positions(columns: Mapping[str, Column]) -> list[int]:
    """Of all the cells that these columns read."""
    return sorted({p for c in columns.values() for p in (c.position, *c.beside)})


def _text(position: int) -> str:
    return f"nullif(trim(CAST(c{position} AS VARCHAR)), '')"


@contextmanager
def open_table(source: Source) -> Iterator[Table]:
    """The table, for the length of the block. Its header is yet to be found."""
    with open_cells(source) as cells:
        yield Table(cells)


def only_file(folder: Path, stem: str, remedy: str = "keep one") -> Path:
    """The folder's one file of this name, with any ending."""
    found = sorted(folder.glob(f"{stem}.*"))
    if not found:
        raise InputError(f"{folder}: holds no {stem}.csv or {stem}.parquet")
    if len(found) > 1:
        raise InputError(f"{folder}: holds {' and '.join(path.name for path in found)}; {remedy}")
    return found[0]
