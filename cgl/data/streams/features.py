"""The feature columns of a table of nodes: which they are, and their numbers."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cgl.data import values
from cgl.data.cells import Frame, open_cells
from cgl.data.streams.named import TEXT, Named
from cgl.data.values import Kind
from cgl.errors import InputError

#: What pandas, Dask, R's readr and Spark call an index or a column that had no name.
_UNNAMED = re.compile(r"unnamed: ?\d+(\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1|_c0")
#: What `reset_index` and its like call row numbers. A real feature can have such a name too.
_ROW_NUMBERS = re.compile(r"index|level_\d+|row[ _]?(id|nr|number|names?)?")
_EXPECTED = (
    "a finite number written like the others (see --decimal), since every further column is a "
    "feature; delete the column if it is none"
)


def _kind(text: str) -> Kind:
    """The number in this text, or NaN if there is none."""
    number = f"TRY_CAST({text} AS DOUBLE)"
    sql = f"CASE WHEN abs({number}) < 3.4e38 THEN {number}::FLOAT ELSE 'nan'::FLOAT END"
    return Kind(sql, _EXPECTED)


def _marked(decimal: str) -> Kind:
    """A number with this decimal mark, and perhaps with its thousands set apart."""
    (text,) = values.number_readings(decimal).values()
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
    plain = pd.DataFrame()
    if decimal is None or file.is_typed:
        plain = file.read(key | dict.fromkeys(names, _PLAIN))[list(names)]
        if plain.notna().all(axis=None):
            if decimal is None:
                file.refuse_thousands_points(plain)
            return plain.to_numpy(np.float32), decimal
    texts = file.read(key | dict.fromkeys(names, TEXT))[list(names)]
    ways = _with_each_mark(texts, [decimal] if decimal else list(values.DECIMALS))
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


def _with_each_mark(texts: pd.DataFrame, marks: list[str]) -> dict[str, pd.DataFrame]:
    """The cells as numbers, by decimal mark.

    They are converted as one column, since a query for each of a thousand columns takes minutes.
    """
    codes, distinct = pd.factorize(pd.concat(column for _, column in texts.items()))
    ways = {}
    with open_cells(Frame("the features", pd.DataFrame({"text": distinct}))) as cells:
        for mark in marks:
            query = cells.query(f"SELECT {_marked(mark).over('c0')} AS number FROM cells")
            numbers = query.fetchnumpy()["number"][codes].reshape(texts.shape, order="F")
            ways[mark] = pd.DataFrame(numbers, texts.index, texts.columns)
    return ways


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
