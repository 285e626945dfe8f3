"""A stream's tables, whose columns have fixed names."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from cgl.data.tables import Column, Table, bare, open_table
from cgl.data.values import ADDRESS, TEXT, Kind
from cgl.errors import InputError

#: A cell as it is written.
_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xls", ".ods")


class Named:
    """A file whose header names the column `key`."""

    def __init__(self, path: Path, key: str) -> None:
        self.path, self.key = path, key
        self._table: Table | None = None

    @property
    def is_typed(self) -> bool:
        """Whether the file can hold numbers as such, and not only as text."""
        return self.path.suffix.lower() in (*_PARQUET, *_WORKBOOKS)

    @cached_property
    def headers(self) -> list[str]:
        """The names of the columns, in lower case. One without a name is left out."""
        with self.open() as table:
            return [header.lower() for header in table.headers if header]

    def has(self, name: str) -> bool:
        """Whether it has this column, in any letter case, spacing and punctuation."""
        return name in map(bare, self.headers)

    def others(self, names: Sequence[str]) -> list[str]:
        """The headers that remain once each of these names has found its column."""
        loosely = set(names) - set(self.headers)
        return [each for each in self.headers if each not in names and bare(each) not in loosely]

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
        """
        finite = numbers.where(np.isfinite(numbers))
        fits = (finite.abs().max() < 1000) & (finite % 1 == 0).any()
        fits &= ~((finite.abs() < 1) & (finite != 0)).any() & (finite > 1).any()
        if self.is_typed or not fits.any():
            return
        names = list(numbers.columns[fits])
        texts = self.read({self.key: ADDRESS} | dict.fromkeys(names, TEXT))
        for name in names:
            whole = texts[name].str.fullmatch(r"-?[0-9]+")
            grouped = texts[name].str.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
            padded = grouped & texts[name].str.endswith("0")
            if whole.any() and padded.any() and (whole | grouped | (texts[name] == "")).all():
                row = padded.idxmax()
                raise InputError(
                    f"{self.place(row)}: column {name!r} holds {texts[name][row]!r}; that can be "
                    "read in two ways: give --decimal point or --decimal comma"
                )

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
        with open_table([self.path]) as table:
            table.find_header(lambda row: self.key in map(bare, row))
            self._table = table
            try:
                yield table
            finally:
                self._table = None
