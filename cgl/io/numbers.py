"""Text files of numbers with no header, read so that an error can name its line."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cgl.common.errors import InputError
from cgl.io.cells import open_lines
from cgl.io.database import converted
from cgl.io.row_counts import RowCount
from cgl.io.text import BLANKS, Dialect, open_text

_LARGEST = float(np.finfo(np.float32).max)
_BATCH = 1 << 15


@dataclass(frozen=True)
class Numbers:
    """The rows of one file."""

    path: Path
    values: np.ndarray  # [rows, columns] float64
    rows: np.ndarray  # the place of each among the lines that are not blank

    @property
    def count(self) -> RowCount:
        """Its rows, with none dropped so far."""
        return RowCount(self.path.name, len(self.rows))

    def refuse(self, bad: np.ndarray, cause: Callable[[int], str]) -> None:
        """Raise `InputError` for the first row that is `bad`, if any is."""
        if bad.any():
            refuse_line(self.path, self.rows[bad.argmax()], cause(int(bad.argmax())))

    def whole(self, columns: int | slice = slice(None)) -> np.ndarray:
        """These columns as integers."""
        values = self.values[:, columns]
        bad = (values != np.floor(values)) | (np.abs(values) > 2**53)
        self.refuse(bad.any(axis=1) if bad.ndim > 1 else bad, lambda _: "expected whole numbers")
        return values.astype(np.int64)

    def nodes(self, columns: slice, known: pd.Index, source: str) -> np.ndarray:
        """The positions among `known`, which come from `source`, of the nodes in these columns."""
        ids = self.whole(columns)
        found = known.get_indexer(ids.ravel()).reshape(ids.shape)
        self.refuse(
            (found < 0).any(axis=1),
            lambda row: f"unknown node {ids[row, found[row].argmin()]}; it is not in {source}",
        )
        return found


def refuse_line(path: Path, row: int, cause: str) -> NoReturn:
    """Raise `InputError` for this row of `read_lines`."""
    with open_text([path], Dialect()) as text:
        raise InputError(f"{text.place(int(row))}: {cause}")


def read_lines(path: Path) -> Iterator[pd.Series]:
    """The trimmed lines that hold any text, in batches, indexed by row."""
    seen = 0
    with open_lines(path) as cells:
        for batch in cells.batches("FROM cells", _BATCH):
            lines = pc.utf8_trim_whitespace(batch[0]).to_pandas()
            lines.index += seen
            seen += len(lines)
            yield lines[lines != ""]


def read_numbers(path: Path, delimiter: str, columns: int | None = None) -> Numbers:
    """Finite numbers, equally many on each line."""
    return parse_numbers(path, read_lines(path), delimiter, columns)


def parse_numbers(
    path: Path, batches: Iterable[pd.Series], delimiter: str, columns: int | None = None
) -> Numbers:
    """As `read_numbers`, for these texts, which are indexed as by `read_lines`."""
    values, rows = [], []
    for lines in filter(len, batches):
        texts = pa.array(lines)
        if delimiter == BLANKS:
            lists = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(texts))
        else:
            lists = pc.split_pattern(texts, delimiter)
        counts = pc.list_value_length(lists).to_numpy()
        columns = columns or int(counts[0])
        if counts[at := (counts != columns).argmax()] != columns:
            refuse_line(path, lines.index[at], f"has {counts[at]} values, not {columns}")
        numbers = converted(pc.list_flatten(lists), "TRY_CAST({0} AS DOUBLE)").to_numpy()
        numbers = numbers.reshape(len(lines), columns)
        if (bad := ~(np.abs(numbers) <= _LARGEST)).any():
            at, column = np.argwhere(bad)[0]
            held = lists[at][column].as_py()[:80]
            cause = f"value {column + 1} is {held!r}; expected a finite number"
            refuse_line(path, lines.index[at], cause)
        values.append(numbers)
        rows.append(lines.index.to_numpy(np.int32))
    if not values:
        return Numbers(path, np.empty((0, columns or 0)), np.empty(0, np.int32))
    return Numbers(path, np.concatenate(values), np.concatenate(rows))
