"""A stream's tables, whose columns have fixed names."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cgl.data.tables import Column, Table, bare, open_table
from cgl.data.values import Kind
from cgl.errors import InputError


@dataclass(frozen=True)
class Named:
    """A file whose header names the column `key`."""

    path: Path
    key: str

    def headers(self) -> list[str]:
        """The names of the columns, in lower case. One without a name is left out."""
        with self._open() as table:
            return [header.lower() for header in table.headers if header]

    def read(self, kinds: Mapping[str, Kind]) -> pd.DataFrame:
        """The named columns, indexed by data row from 1."""
        with self._open() as table:
            rows = table.read({n: Column(table.need(n), [kind]) for n, kind in kinds.items()})
        if rows.empty:
            raise InputError(f"{self.path}: has no rows below its header")
        return rows

    def refuse(self, bad: pd.Series, cause: Callable[[int], str]) -> None:
        """Raise `InputError` for the first data row that is `bad`, if any is."""
        if bad.any():
            with self._open() as table:
                table.refuse(bad, cause)

    def positions(self, ids: pd.Series, known: pd.Index, source: str) -> np.ndarray:
        """Where each of a column's nodes stands among `known`, which come from `source`."""
        found = known.get_indexer(ids)
        unknown = pd.Series(found < 0, ids.index)
        self.refuse(unknown, lambda row: f"unknown node {ids[row]}; it is not in {source}")
        return found

    @contextmanager
    def _open(self) -> Iterator[Table]:
        with open_table([self.path]) as table:
            table.find_header(lambda row: self.key in map(bare, row))
            yield table
