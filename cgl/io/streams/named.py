"""A stream's tables, whose columns have fixed names."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from cgl.common.errors import InputError
from cgl.io.cells import PARQUET, WORKBOOKS, Cells, open_cells
from cgl.io.tables import Column, Table, bare, stacked
from cgl.io.text import Merit
from cgl.io.values import ADDRESS, TEXT, Kind

_WHOLE = "-?[0-9]+"
_GROUPED = r"-?[1-9][0-9]{0,2}\.[0-9]{2}"  # all of 1.200 but its last digit


class Named(Table):
    """A file whose header names the column `key`."""

    def __init__(self, cells: Cells, merit: Merit, key: str) -> None:
        super().__init__(cells, merit)
        self.find_header()
        self.path, self.key = Path(self.name), key
        #: Whether the file can hold numbers as such, and not only as text.
        self.is_typed = self.path.suffix.lower() in (*PARQUET, *WORKBOOKS)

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

    def positions(self, ids: pd.Series, known: pd.Index, source: str) -> np.ndarray:
        """Where each of a column's nodes stands among `known`, which come from `source`."""
        found = known.get_indexer(ids)
        unknown = pd.Series(found < 0, ids.index)
        self.refuse(unknown, lambda row: f"unknown node {ids[row]}; it is not in {source}")
        return found


@contextmanager
def open_named(path: Path, key: str) -> Iterator[Named]:
    """The table, for the length of the block."""

    def merit(row: list[str]) -> bool:
        return key in map(bare, row)

    with open_cells([path], merit) as cells:
        yield Named(cells, merit, key)
