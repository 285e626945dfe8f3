"""Text files of numbers with no header, read so that an error can name its line."""

import gzip
import warnings
import zlib
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io.row_counts import RowCount

_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Numbers:
    """The rows of one file."""

    path: Path
    values: np.ndarray  # [rows, columns] float64
    lines: Sequence[int]  # the line of each row, from 1

    @property
    def count(self) -> RowCount:
        """Its rows, with none dropped so far."""
        return RowCount(self.path.name, len(self.lines))

    def refuse(self, bad: np.ndarray, cause: Callable[[int], str]) -> None:
        """Raise `InputError` for the first row that is `bad`, if any is."""
        if bad.any():
            row = int(bad.argmax())
            raise InputError(f"{self.path}, line {self.lines[row]}: {cause(row)}")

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


def filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The number, from 1, and the text of each line that is not blank."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    opener = gzip.open if path.suffix == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if line.strip():
                    yield number, line
    except (UnicodeDecodeError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path}: is damaged, or is not UTF-8 text ({error})") from None


def read_numbers(path: Path, delimiter: str | None, columns: int | None = None) -> Numbers:
    """Finite numbers, equally many on each line. No `delimiter` means white space."""
    return parse_numbers(path, filled_lines(path), delimiter, columns)


def parse_numbers(
    path: Path, rows: Iterable[tuple[int, str]], delimiter: str | None, columns: int | None = None
) -> Numbers:
    """As `read_numbers`, for these lines of the file, each with its number."""
    lines = array("q")  # a list would take gigabytes for the edges of a large graph

    def texts() -> Iterator[str]:
        for number, text in rows:
            lines.append(number)
            yield text

    try:
        with warnings.catch_warnings(action="ignore"):  # of an empty file, which is no fault
            values = np.loadtxt(texts(), delimiter=delimiter, comments=None, ndmin=2)
    except ValueError as error:
        raise InputError(f"{path}, line {lines[-1]}: {str(error).split(' at row')[0]}") from None
    if lines and columns not in (None, values.shape[1]):
        raise InputError(f"{path}, line {lines[0]}: has {values.shape[1]} numbers, not {columns}")
    numbers = Numbers(path, values if lines else np.empty((0, columns or 0)), lines)
    finite = (numbers.values >= -_LARGEST) & (numbers.values <= _LARGEST)
    numbers.refuse(
        np.asarray(~finite.all(axis=1)),
        lambda row: f"number {finite[row].argmin() + 1} is not finite in single precision",
    )
    return numbers
