"""A stream's tables, whose columns have fixed names."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io.cells import Cells, open_cells
from cgl.io.tables import Column, Table, bare
from cgl.io.text import HeaderScore
from cgl.io.values import ADDRESS, TEXT, Kind


class Named(Table):
    """A file whose header names the column `key`."""

    def __init__(self, cells: Cells, score: HeaderScore, key: str) -> None:
        super().__init__(cells, score)
        self.find_header()
        self.path, self.key = Path(self.name), key

    def has(self, name: str) -> bool:
        """Whether it has this column, in any letter case, spacing and punctuation."""
        return name in map(bare, self.headers)

    def others(self, names: Sequence[str]) -> dict[int, str]:
        """The headers of the remaining columns, in lower case and by position."""
        taken = set(map(self.find, names))
        return {i: name.lower() for i, name in enumerate(self.headers) if name and i not in taken}

    def texts(self, name: str) -> pd.Series:
        """One column as it is written, indexed by data row from 1."""
        return self.named({self.key: ADDRESS, name: TEXT})[name]

    def named(self, kinds: Mapping[str, Kind | list[Kind]]) -> pd.DataFrame:
        """As `read`, for columns by their names. A list gives several ways to read one."""
        rows = self.read(
            {
                name: Column(self.need(name), ways if isinstance(ways, list) else [ways])
                for name, ways in kinds.items()
            }
        )
        if rows.empty:
            raise InputError(f"{self.path}: has no rows below its header")
        return rows

    def positions(self, ids: pd.Series, known: pd.Index, source: str) -> np.ndarray:
        """Where each of a column's nodes stands among `known`, which come from `source`."""
        found = known.get_indexer(ids)
        unknown = pd.Series(found < 0, ids.index)
        self.refuse(unknown, lambda row: f"unknown node {ids[row]}; it is not in {source}")
        return found


@contextmanager
def open_named(path: Path, key: str) -> Iterator[Named]:
    """The table, for the length of the block."""

    def score(row: list[str]) -> bool:
        return key in map(bare, row)

    with open_cells([path], score) as cells:
        yield Named(cells, score, key)
