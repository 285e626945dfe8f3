"""The labels of whole graphs: whole numbers or words, with at most 1,000 classes in a column.

`1.0` is the class `1`. An empty cell is no label, and so are `NA`, `N/A`, `NaN`, `null`, `-` and
`?`. So is −1 where the other labels count from 0, but labels of −1 and 1 are two classes.
A column of `true` and `false`, or of `yes` and `no`, is one of 1 and 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cgl.common.arrays import UNLABELLED
from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.stream import MOST_CLASSES

_NO_LABEL = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "?", "-")
_TRUTH = {"false": "0", "true": "1", "no": "0", "yes": "1"}


@dataclass(frozen=True)
class LabelColumn:
    """A column that may hold labels, as its distinct values and each row's index among them."""

    name: str
    codes: np.ndarray  # [rows], UNLABELLED for a gap
    words: np.ndarray  # [values] as they are written
    numbers: np.ndarray  # [values] NaN for what is no number

    @classmethod
    def of(cls, name: str, cells: pd.Series) -> Self:
        """From texts or numbers."""
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        words = pd.Series(values).astype("str").fillna("")
        lower = words.str.lower()
        filled = ~lower.isin(_NO_LABEL).to_numpy()
        if lower[filled].isin(_TRUTH).all():
            lower = lower.replace(_TRUTH)
        plain = lower.str.replace(r"^(-?\d+),(\d\d?|\d{4,})$", r"\1.\2", regex=True)
        numbers = pd.to_numeric(plain.str.replace("−", "-"), errors="coerce").to_numpy(float)
        codes = np.where(filled, filled.cumsum() - 1, UNLABELLED)[codes]
        return cls(name, codes, words.to_numpy(object)[filled], numbers[filled])

    @property
    def is_binary(self) -> bool:
        """Whether it has labels, and only 0, 1 and −1."""
        return len(self.words) > 0 and bool(np.isin(self.numbers, (-1, 0, 1)).all())

    @property
    def rows(self) -> np.ndarray:
        """How many rows hold each of its values."""
        return np.bincount(self.codes[self.codes != UNLABELLED], minlength=len(self.words))

    @property
    def fractions(self) -> np.ndarray:
        """Which of its values are numbers, but not whole ones."""
        return np.isinf(self.numbers) | (np.floor(self.numbers) < self.numbers)


@dataclass(frozen=True)
class Labels:
    """Those of all graphs, as `GraphCollection` holds them."""

    values: np.ndarray  # [graphs, columns]
    columns: list[str]
    classes: list[list[str]]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, name: str, columns: list[LabelColumn], place: Callable[[int], str]) -> Self:
        """From these columns of the collection `name`. `place` names a row in a message."""
        numbers = np.concatenate([column.numbers for column in columns])
        has_gaps = (numbers == 0).any() and np.nanmin(numbers) == UNLABELLED
        labels, classes = [], []
        for column in columns:
            _check(column, place)
            if np.isnan(column.numbers).any():
                values, found = column.words, np.unique(column.words)
                classes.append(list(found))
            else:
                values = column.numbers
                found = np.unique(values[values != UNLABELLED] if has_gaps else values)
                found = np.arange(2) if np.isin(found, (0, 1)).all() else found
                classes.append([str(int(each)) for each in found])
            if len(found) > MOST_CLASSES:
                raise InputError(
                    f"{name}: {column.name!r} has {len(found):,} classes, more than the limit of "
                    f"{MOST_CLASSES:,}"
                )
            labels.append(np.append(pd.Index(found).get_indexer(values), UNLABELLED)[column.codes])
        if not len(numbers):
            raise InputError(f"{name}: no graph has a label")
        notes = ("The label −1 is read as no label.",) if has_gaps else ()
        return cls(np.stack(labels, axis=1), [column.name for column in columns], classes, notes)

    @classmethod
    def of_numbers(cls, name: str, y: np.ndarray, place: Callable[[int], str]) -> Self:
        """From a matrix with no header. Several columns are called `y0`, `y1` and so on."""
        limits.check_columns(name, width := y.shape[1])
        names = ["y"] if width == 1 else [f"y{i}" for i in range(width)]
        return cls.of(name, list(map(LabelColumn.of, names, map(pd.Series, y.T))), place)


def _check(column: LabelColumn, place: Callable[[int], str]) -> None:
    """Refuse measurements, and a stray word among numbers, which would become a class."""
    is_word, rows = np.isnan(column.numbers), column.rows
    stray = is_word & (rows[is_word].sum() < rows[~is_word].sum())
    for bad, cause in (
        (column.fractions, "a class is a whole number or a word, and regression is not supported"),
        (stray, "most of its labels are numbers. Leave the cell empty if it has no label"),
    ):
        if bad.any():
            row, held = int((column.codes == bad.argmax()).argmax()), column.words[bad.argmax()]
            raise InputError(f"{place(row)}: {column.name!r} holds {held[:80]!r}; {cause}")
