"""Named columns of a CSV or Parquet file, converted and checked. DuckDB does the parsing."""

import glob
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd

from cgl.errors import InputError

_OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
_PARQUET_ENDINGS = (".parquet", ".pq")
_PARQUET = "read_parquet($path, hive_partitioning = false)"
# Text is kept as text, and no line is taken for a comment, so that nothing is lost to a guess.
# A ragged line is set aside with its number; otherwise it would mislead the choice of delimiter.
_CSV = """read_csv($path, all_varchar = true, header = true, comment = '', store_rejects = true,
                   hive_partitioning = false)"""
_FIRST_REJECT = "SELECT line, error_message FROM reject_errors ORDER BY line LIMIT 1"


@dataclass(frozen=True)
class Kind:
    """How to read a column: SQL over its trimmed text `{0}` that gives NULL for a bad value."""

    sql: str
    expected: str


ADDRESS = Kind(
    "CASE WHEN regexp_full_match({0}, '0[xX][0-9a-fA-F]+') THEN lower({0}) ELSE {0} END",
    "an address or id",
)


def only_file(folder: Path, stem: str, remedy: str = "keep one") -> Path:
    """The folder's one file of this name, with any ending."""
    found = sorted(folder.glob(f"{stem}.*"))
    if not found:
        raise InputError(f"{folder}: holds no {stem}.csv or {stem}.parquet")
    if len(found) > 1:
        raise InputError(f"{folder}: holds {' and '.join(path.name for path in found)}; {remedy}")
    return found[0]


def headers_of(path: Path) -> list[str]:
    """The names of the columns, in lower case."""
    with _opened(path, "LIMIT 0") as database:
        return _plain(database.table("file").columns)


def read_columns(path: Path, kinds: Mapping[str, Kind]) -> pd.DataFrame:
    """Read the named columns, indexed by data row from 1. Headers match in any letter case."""
    with _opened(path) as database:
        return _convert(database, path, kinds)


def refuse(path: Path, bad: pd.Series, cause: Callable[[int], str]) -> None:
    """Raise `InputError` for the first data row that is `bad`, if any is."""
    if bad.any():
        raise InputError(f"{_place(path, row := bad.idxmax())}: {cause(row)}")


def positions(path: Path, ids: pd.Series, known: pd.Index, source: str) -> np.ndarray:
    """Where each of a column's nodes stands among `known`, which come from `source`."""
    found = known.get_indexer(ids)
    unknown = pd.Series(found < 0, ids.index)
    refuse(path, unknown, lambda row: f"unknown node {ids[row]}; it is not in {source}")
    return found


def _place(path: Path, row: int) -> str:
    """The line too, where each row of the file is one line."""
    if path.suffix.lower() not in _PARQUET_ENDINGS:
        with _opened(path) as database, path.open("rb") as file:
            lines = [number for number, line in enumerate(file, 1) if line.strip(b"\r\n")]
            if len(lines) == len(database.table("file")) + 1:
                return f"{path}, line {lines[row]}, data row {row}"
    return f"{path}, data row {row}"


@contextmanager
def _opened(path: Path, limit: str = "") -> Iterator[duckdb.DuckDBPyConnection]:
    """A database whose table `file` holds the file."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    source = _PARQUET if path.suffix.lower() in _PARQUET_ENDINGS else _CSV
    argument = {"path": glob.escape(str(path.absolute()))}
    try:
        with duckdb.connect(config=_OFFLINE) as database:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            database.execute(f"CREATE TABLE file AS FROM {source} {limit}", argument)
            if source == _CSV and not limit and (found := database.sql(_FIRST_REJECT).fetchall()):
                raise InputError("{}, line {}: {}".format(path, *found[0]))
            yield database
    except duckdb.Error as error:
        cause = " ".join(str(error).split("Possible")[0].split("The search space")[0].split())
        raise InputError(f"{path}: cannot be read as a table: {cause}") from None


def _convert(
    database: duckdb.DuckDBPyConnection, path: Path, kinds: Mapping[str, Kind]
) -> pd.DataFrame:
    headers = database.table("file").columns
    found = _positions(path, headers, kinds)
    text = {name: _text(position) for name, position in found.items()}
    # The file's own names never enter the SQL: some come from the user.
    values = ", ".join(f"{kinds[name].sql.format(text[name])} AS c{found[name]}" for name in kinds)
    filled = f"coalesce({', '.join(_text(i + 1) for i in range(len(headers)))}) IS NOT NULL"
    rows = "(SELECT *, row_number() OVER () AS row_in_file FROM file)"
    table = database.sql(f"SELECT row_in_file, {values} FROM {rows} WHERE {filled}").df()
    table = table.set_index("row_in_file").set_axis(list(kinds), axis=1)
    if table.empty:
        raise InputError(f"{path}: has no rows below its header")

    def cause(row: int) -> str:
        name = table.loc[row].isna().idxmax()
        held = database.sql(f"SELECT {text[name]} FROM {rows} WHERE row_in_file = {row}").fetchall()
        problem = "is empty" if held[0][0] is None else f"holds {held[0][0]!r}"
        return f"column {name!r} {problem}; expected {kinds[name].expected}"

    refuse(path, table.isna().any(axis=1), cause)
    return table


def _text(position: int) -> str:
    return f"nullif(trim(CAST(#{position} AS VARCHAR)), '')"


def _plain(headers: list[str]) -> list[str]:
    return [header.strip().lower() for header in headers]


def _positions(path: Path, headers: list[str], names: Collection[str]) -> dict[str, int]:
    plain = _plain(headers)
    for name in names:
        if name not in plain:
            raise InputError(f"{path}: no column {name!r}; its columns are {headers}")
        if plain.count(name) > 1 or f"{name}_1" in plain:  # DuckDB renames a repeated header so
            raise InputError(f"{path}: more than one column is called {name!r} (or {name}_1)")
    return {name: plain.index(name) + 1 for name in names}
