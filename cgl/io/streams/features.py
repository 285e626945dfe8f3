"""The feature columns of a table of nodes: which they are, and their numbers.

Every further column is a feature, where `True` and `False` are 1 and 0. A saved index is left out:
a column with no name, one that pandas has marked as the index of a Parquet file, or row numbers
under a name such as `Unnamed: 0`, `index` or `level_0`.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cgl.io import values
from cgl.io.cells import PARQUET
from cgl.io.database import converted
from cgl.io.streams.named import Named
from cgl.io.tables import Table, stacked

#: What pandas, Dask, R's readr and Spark call an index or a column that had no name.
_UNNAMED = re.compile(r"unnamed: ?\d+(\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1|_c0")
#: What `reset_index` and its like call row numbers. A real feature can have such a name too.
_ROW_NUMBERS = re.compile(r"index|level_\d+|row[ _]?(id|nr|number|names?)?")
_EXPECTED = (
    "expected True, False or a finite number written like the others (see --decimal), since every "
    "further column is a feature; delete the column if it is none"
)
_LARGEST = 3.4e38


def split_off_indexes(file: Named, headers: Mapping[int, str]) -> tuple[dict[int, str], list[str]]:
    """Divide these columns into the features and the indexes that were saved with the table."""
    declared = []
    if file.path.suffix.lower() in PARQUET:
        with file.path.open("rb") as content:
            saved = pq.read_schema(content).pandas_metadata or {}
        declared = [
            each.lower() for each in saved.get("index_columns", []) if isinstance(each, str)
        ]

    def is_index(name: str) -> bool:
        if name in declared or _UNNAMED.fullmatch(name):
            return True
        if not _ROW_NUMBERS.fullmatch(name):
            return False
        texts = file.texts(name)
        return bool(texts.is_unique and texts.str.fullmatch(r"[0-9]+([.,]0+)?").all())

    indexes = dict.fromkeys(filter(is_index, headers.values()))
    return {place: name for place, name in headers.items() if name not in indexes}, list(indexes)


def read_features(
    file: Named, positions: Sequence[int], rows: pd.Index, decimal: str | None
) -> tuple[np.ndarray, str | None]:
    """Return the features, [N, F], and the decimal mark if it is given or the numbers show it.

    One mark holds for the whole file, so a column of 1.500 beside one of 0,5 means 1500. All text
    is converted as one column, since the time of a query grows with the square of its width.
    """
    columns = file.stored(positions, rows)
    x = np.full((len(rows), len(columns)), np.nan, np.float32)
    as_text = np.array([not _holds_numbers(column.type) for column in columns])
    for i in np.flatnonzero(~as_text):
        numbers = columns[i].cast(pa.float64(), safe=False).to_numpy()
        x[:, i] = np.where(np.abs(numbers) < _LARGEST, numbers, np.nan)
    if decimal is None or file.is_typed:
        x[:, as_text] = _numbers([columns[i] for i in np.flatnonzero(as_text)], "{0}", len(x))
    found = pd.DataFrame(x, rows, positions, copy=False)
    if not np.isnan(x).any():
        if decimal is None:
            file.refuse_thousands_points(found)
        return x, decimal
    if file.is_typed:  # its real numbers have a point, whatever its text has
        as_text &= np.isnan(x).any(axis=0)
    texts, ways = [columns[i] for i in np.flatnonzero(as_text)], {}
    for mark in [decimal] if decimal else values.DECIMALS:
        x[:, as_text] = _numbers(texts, _with_mark(mark), len(x))
        ways[mark] = pd.DataFrame(x, rows, positions, copy=True)
    return _settled(file, ways)


def _holds_numbers(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)


def _with_mark(decimal: str) -> str:
    """SQL for the plain form of a number with this mark, and perhaps its thousands set apart."""
    (text,) = values.number_readings(decimal).values()
    unsigned = text.replace("{0}", "regexp_replace({0}, '^[-\u2212]', '')")
    return f"if(regexp_matches({{0}}, '^[-\u2212]'), '-', '') || {unsigned}"


def _numbers(columns: Sequence[pa.ChunkedArray], plain: str, rows: int) -> np.ndarray:
    """[rows, columns], with NaN where the SQL `plain` gives no number."""
    texts = stacked(columns).combine_chunks().dictionary_encode()
    number = f"TRY_CAST({plain} AS DOUBLE)"
    sql = f"""CASE WHEN abs({number}) < {_LARGEST} THEN {number}::FLOAT
                   WHEN lower({{0}}) = 'true' THEN 1 WHEN lower({{0}}) = 'false' THEN 0
                   ELSE 'nan'::FLOAT END"""
    distinct = converted(texts.dictionary, sql)
    return distinct.take(texts.indices).to_numpy().reshape(len(columns), rows).T


def _settled(table: Table, ways: dict[str, pd.DataFrame]) -> tuple[np.ndarray, str | None]:
    """The numbers by the decimal mark that fits all cells, and that mark if no other does."""

    def refuse(bad: pd.DataFrame, cause: str) -> None:
        row = bad.any(axis=1).idxmax()
        table.refuse_cell(row, bad.loc[row].idxmax(), cause)

    misses = {mark: int(numbers.isna().to_numpy().sum()) for mark, numbers in ways.items()}
    best = min(misses, key=misses.__getitem__)
    if misses[best]:
        refuse(ways[best].isna(), _EXPECTED)
    fitting = [mark for mark in ways if not misses[mark]]
    for mark in fitting:
        if not ways[mark].equals(ways[best]):
            cause = f"that can be read in two ways: give --decimal {best} or --decimal {mark}"
            refuse(ways[mark] != ways[best], cause)
    return ways[best].to_numpy(np.float32), best if len(fitting) == 1 else None


def row_number_notes(name: str, x: np.ndarray) -> tuple[str, ...]:
    """A warning for a file with no header whose first column counts its lines."""
    if len(x) > 2 and x.shape[1] and x[0, 0] in (0, 1) and (np.diff(x[:, 0]) == 1).all():
        return (
            f"The first column of {name} counts its lines, and is used as a feature. If it is an "
            "index or the node's id, delete it: the line alone says which node is meant.",
        )
    return ()
