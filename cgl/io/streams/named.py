"""A stream's tables, whose columns have fixed names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq

from cgl.common.errors import InputError
from cgl.io.row_counts import RowCount
from cgl.io.tables import Column, Table, bare, open_table, stacked
from cgl.io.values import ADDRESS, TEXT, Kind

_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_WHOLE = "-?[0-9]+"
_GROUPED = r"-?[1-9][0-9]{0,2}\.[0-9]{2}"  # all of 1.200 but its last digit


class Named:
    """A file whose header names the column `key`."""

    def __init__(self, path: Path, key: str) -> None:
        self.path, self.key = path, key
        self.count = RowCount(path.name, 0)  # of its rows, once it has been read
        self._table: Table | None = None

    @property
    def is_typed(self) -> bool:
        """Whether the file can hold numbers as such, and not only as text."""
        return self.path.suffix.lower() in (*_PARQUET, *_WORKBOOKS)

    @cached_property
    def headers(self) -> list[str]:
        """The names of the columns, in lower case."""
        with self.open() as table:
            return [header.lower() for header in table.headers]

    def has(self, name: str) -> bool:
        """Whether it has this column, in any letter case, spacing and punctuation."""
        return name in map(bare, self.headers)

    def others(self, names: Sequence[str]) -> dict[int, str]:
        """The headers, by position, that remain once each of these names has found its column."""
        loosely = set(names) - set(self.headers)
        return {
            position: header
            for position, header in enumerate(self.headers)
            if header and header not in names and bare(header) not in loosely
        }

    def pandas_indexes(self) -> list[str]:
        """The columns, in lower case, that pandas saved in a Parquet file from a table's index."""
        if self.path.suffix.lower() not in _PARQUET:
            return []
        with self.path.open("rb") as file:
            saved = pq.read_schema(file).pandas_metadata or {}
        return [name.lower() for name in saved.get("index_columns", []) if isinstance(name, str)]

    def texts(self, name: str) -> pd.Series:
        """One column as it is written, indexed by data row from 1."""
        return self.read({self.key: ADDRESS, name: TEXT})[name]

    def place(self, row: int) -> str:
        """The file and the line of a data row, for a message."""
        with self.open() as table:
            return table.place(row)

    def read(self, kinds: Mapping[str, Kind | list[Kind]]) -> pd.DataFrame:
        """The named columns, indexed by data row from 1. A list gives several ways to read one."""
        with self.open() as table:
            rows = table.read(
                {
                    name: Column(table.need(name), ways if isinstance(ways, list) else [ways])
                    for name, ways in kinds.items()
                }
            )
            (self.count,) = table.row_counts()
        if rows.empty:
            raise InputError(f"{self.path}: has no rows below its header")
        return rows

    def refuse(self, bad: pd.Series, cause: Callable[[int], str]) -> None:
        """Raise `InputError` for the first data row that is `bad`, if any is."""
        if bad.any():
            with self.open() as table:
                table.refuse(bad, cause)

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
        with self.open() as table:
            texts = stacked(table.stored(positions, numbers.index))
            whole_or_grouped, whole, padded = (
                pc.match_substring_regex(texts, f"^(?:{form})$")
                .to_numpy()
                .reshape(len(positions), -1)
                for form in (rf"(?:{_WHOLE}|{_GROUPED}[0-9])?", _WHOLE, f"{_GROUPED}0")
            )
            doubtful = whole_or_grouped.all(axis=1) & whole.any(axis=1) & padded.any(axis=1)
            if doubtful.any():
                column = doubtful.argmax()
                cause = "that can be read in two ways: give --decimal point or --decimal comma"
                table.refuse_cell(numbers.index[padded[column].argmax()], positions[column], cause)

    def positions(self, ids: pd.Series, known: pd.Index, source: str) -> np.ndarray:
        """Where each of a column's nodes stands among `known`, which come from `source`."""
        found = known.get_indexer(ids)
        unknown = pd.Series(found < 0, ids.index)
        self.refuse(unknown, lambda row: f"unknown node {ids[row]}; it is not in {source}")
        return found

    @contextmanager
    def open(self) -> Iterator[Table]:
        """The table. Opening is slow, so all reads within the block share this one."""
        if self._table is not None:
            yield self._table
            return
        with open_table([self.path], lambda row: self.key in map(bare, row)) as table:
            table.find_header()
            self._table = table
            try:
                yield table
            finally:
                self._table = None
