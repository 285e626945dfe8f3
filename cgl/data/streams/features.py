"""The feature columns of a table of nodes: which they are, and their numbers."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cgl.data import values
from cgl.data.streams.named import Named
from cgl.data.values import Kind
from cgl.errors import InputError

#: What pandas, Dask, R's readr and Spark call an index or a column that had no name.
_UNNAMED = re.compile(r"unnamed: ?\d+(\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1|_c0")
#: What `reset_index` and its like call row numbers. A real feature can have such a name too.
_ROW_NUMBERS = re.compile(r"index|level_\d+|row[ _]?(id|nr|number|names?)?")
_EXPECTED = (
    "a finite number written like the others (see --decimal), since every further column is a "
    "feature"
)


def _kind(text: str) -> Kind:
    number = f"TRY_CAST({text} AS DOUBLE)"
    return Kind(f"CASE WHEN abs({number}) < 3.4e38 THEN {number}::FLOAT END", _EXPECTED)


def _marked(decimal: str) -> Kind:
    """A number with this decimal mark, and perhaps with its thousands set apart."""
    (text,) = values._numbers(decimal).values()
    unsigned = text.replace("{0}", "regexp_replace({0}, '^[-\u2212]', '')")
    return _kind(f"if(regexp_matches({{0}}, '^[-\u2212]'), '-', '') || {unsigned}")


_PLAIN = _kind("{0}")


def split_off_indexes(file: Named, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """Divide these columns into the features and the indexes that were saved with the table."""
    declared = file.pandas_indexes()

    def is_index(name: str) -> bool:
        if name in declared or _UNNAMED.fullmatch(name):
            return True
        if not _ROW_NUMBERS.fullmatch(name):
            return False
        texts = file.texts(name)
        return bool(texts.is_unique and texts.str.fullmatch(r"[0-9]+([.,]0+)?").all())

    indexes = list(filter(is_index, names))
    return [name for name in names if name not in indexes], indexes


def read_features(
    file: Named, names: Sequence[str], decimal: str | None
) -> tuple[np.ndarray, str | None]:
    """Return the features, [N, F], and the decimal mark if it is given or the numbers show it.

    One mark holds for the whole file, so a column of 1.500 beside one of 0,5 means 1500.
    """
    key = {file.key: values.ADDRESS}

    def attempt(kind: Kind) -> pd.DataFrame:
        lenient = Kind(f"coalesce({kind.sql}, 'nan'::FLOAT)", kind.expected)
        return file.read(key | dict.fromkeys(names, lenient))[list(names)]

    plain = pd.DataFrame()
    if decimal is None or file.is_typed:
        plain = attempt(_PLAIN)
        if plain.notna().all(axis=None):
            return plain.to_numpy(np.float32), decimal
    ways = {mark: attempt(_marked(mark)) for mark in values.DECIMALS if decimal in (None, mark)}
    if file.is_typed:  # its real numbers have a point, whatever its text has
        real = plain.columns[plain.notna().all()]
        for table in ways.values():
            table[real] = plain[real]

    misses = {mark: int(table.isna().sum().sum()) for mark, table in ways.items()}
    best = min(misses, key=misses.__getitem__)
    table = ways[best]
    if misses[best]:
        _refuse(file, table.isna(), f"expected {_EXPECTED}")
    for mark, other in ways.items():
        if not misses[mark] and not other.equals(table):
            cause = f"that can be read in two ways: give --decimal {best} or --decimal {mark}"
            _refuse(file, other != table, cause)
    shown = best if list(misses.values()).count(0) == 1 else None
    return table.to_numpy(np.float32), shown


def _refuse(file: Named, bad: pd.DataFrame, cause: str) -> None:
    row = bad.any(axis=1).idxmax()
    name = bad.loc[row].idxmax()
    held = file.texts(name)[row]
    problem = f"holds {held[:80]!r}" if held else "is empty"
    raise InputError(f"{file.place(row)}: column {name!r} {problem}; {cause}")


def row_number_notes(name: str, x: np.ndarray) -> tuple[str, ...]:
    """A warning for a file with no header whose first column counts its lines."""
    if len(x) > 2 and x.shape[1] and x[0, 0] in (0, 1) and (np.diff(x[:, 0]) == 1).all():
        return (
            f"The first column of {name} counts its lines, and is used as a feature. If it is an "
            "index or the node's id, delete it: the line alone says which node is meant.",
        )
    return ()
