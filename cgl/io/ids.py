"""Whole-number ids that were saved as floating-point numbers.

pandas stores a column of integers as floats once one cell is empty, and then writes 12 as `12.0`.

In a column of whole numbers, `12.0` is therefore read as the id `12`.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

_PLAIN = r"-?[0-9]+"
_ZEROS = r"[.,]0+"
_EXPONENT = r"-?[0-9](\.[0-9]+)?[eE]\+[0-9]+"
_EXACT_BELOW = 2**53
_PIECE = 1 << 16  # bytes that fit a core's cache
ROUNDED = (
    "the id was saved as a floating-point number, which loses its last digits; "
    "export the column again as text"
)


def in_final_form(cells: pa.Array) -> np.ndarray:
    """Which cells hold ASCII with no capital and no space. Reading those as ids changes nothing."""
    cells = cells.cast(pa.large_string())
    _, offsets, content = cells.buffers()
    ends = np.frombuffer(offsets, np.int64)[cells.offset : cells.offset + len(cells) + 1]
    final = (np.diff(ends) > 0) & cells.is_valid().to_numpy(zero_copy_only=False)
    if not final.any():
        return final
    text = np.frombuffer(content, np.uint8)[: ends[-1]]
    if any(_unusual(text[at : at + _PIECE]).any() for at in range(ends[0], len(text), _PIECE)):
        final[final] = ~np.logical_or.reduceat(_unusual(text), ends[:-1][final])
    return final


def _unusual(text: np.ndarray) -> np.ndarray:
    return (text <= ord(" ")) | (text > ord("~")) | ((text >= ord("A")) & (text <= ord("Z")))


def whole_ids(columns: Sequence[pd.Series]) -> list[pd.Series]:
    """These columns of one table, with integers in those that hold nothing but whole numbers.

    An id that has lost digits becomes missing. If any id is like `1.5`, the point is a part of the
    ids' text, and they all stay as they are.
    """
    floats = [_saved_as_floats(ids) for ids in columns]
    fraction = rf"{_PLAIN}[.,]0*[1-9][0-9]*"
    if not any(floats) or any(ids.str.fullmatch(fraction).any() for ids in columns):
        return list(columns)
    return [_integers(ids) if float_ else ids for ids, float_ in zip(columns, floats, strict=True)]


def _saved_as_floats(ids: pd.Series) -> bool:
    whole = rf"(?:{_PLAIN}(?:{_ZEROS})?|{_EXPONENT})?"
    if not ids.iloc[:100].str.fullmatch(whole).all():  # which spares a long column of addresses
        return False
    return bool(ids.str.contains("[.,+]").any() and ids.str.fullmatch(whole).all())


def _integers(ids: pd.Series) -> pd.Series:
    plain = ids.str.replace(f"{_ZEROS}$", "", regex=True)
    doubtful = ids.str.fullmatch(rf"{_EXPONENT}|-?[0-9]{{16,}}{_ZEROS}")
    return plain.mask(doubtful, plain[doubtful].map(_exactly)).astype("str")


def _exactly(text: str) -> str | None:
    """Spreadsheets write a capital E, and only the digits that fit the cell."""
    number = float(text)
    if "E" in text or abs(number) >= _EXACT_BELOW or not number.is_integer():
        return None
    return str(int(number))
