"""Named columns of a CSV or Parquet file, converted and checked. DuckDB does the parsing."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from cgl.errors import InputError

_OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
_PARQUET = "read_parquet($path, hive_partitioning = false)"
# Text is kept as text, and no line is taken for a comment, so that nothing is lost to a guess.
_CSV = "read_csv($path, all_varchar = true, header = true, comment = '', hive_partitioning = false)"


@dataclass(frozen=True)
class Kind:
    """How to read a column: SQL over its trimmed text `{0}` that gives NULL for a bad value."""

    sql: str
    expected: str


def read_columns(path: Path, kinds: Mapping[str, Kind]) -> pd.DataFrame:
    """Read the named columns, indexed by data row from 1. Headers match in any letter case."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    source = _PARQUET if path.suffix.lower() in (".parquet", ".pq") else _CSV
    argument = {"path": glob.escape(str(path.absolute()))}
    try:
        with duckdb.connect(config=_OFFLINE) as database:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            database.execute(f"CREATE TABLE file AS FROM {source}", argument)
            return _convert(database, path, kinds)
    except duckdb.Error as error:
        cause = " ".join(str(error).split("Possible")[0].split("The search space")[0].split())
        raise InputError(f"{path}: cannot be read as a table: {cause}") from None


def _convert(
    database: duckdb.DuckDBPyConnection, path: Path, kinds: Mapping[str, Kind]
) -> pd.DataFrame:
    headers = database.table("file").columns
    text = {name: _text(_position(path, headers, name)) for name in kinds}
    values = ", ".join(f'{kind.sql.format(text[name])} AS "{name}"' for name, kind in kinds.items())
    filled = f"coalesce({', '.join(_text(i + 1) for i in range(len(headers)))}) IS NOT NULL"
    rows = "(SELECT *, row_number() OVER () AS row_in_file FROM file)"
    table = database.sql(f"SELECT row_in_file, {values} FROM {rows} WHERE {filled}").df()
    table = table.set_index("row_in_file")
    if table.empty:
        raise InputError(f"{path}: has no rows below its header")
    bad = table.isna()
    if bad.any(axis=None):
        row = bad.any(axis=1).idxmax()
        name = bad.loc[row].idxmax()
        found = database.sql(
            f"SELECT {text[name]} FROM {rows} WHERE row_in_file = {row}"
        ).fetchall()
        problem = "is empty" if found[0][0] is None else f"holds {found[0][0]!r}"
        raise InputError(
            f"{path}, data row {row}: column {name!r} {problem}; expected {kinds[name].expected}"
        )
    return table


def _text(position: int) -> str:
    return f"nullif(trim(CAST(#{position} AS VARCHAR)), '')"


def _position(path: Path, headers: list[str], name: str) -> int:
    plain = [header.strip().lower() for header in headers]
    if name not in plain:
        raise InputError(f"{path}: no column {name!r}; its columns are {headers}")
    if plain.count(name) > 1 or f"{name}_1" in plain:  # DuckDB renames a repeated header so
        raise InputError(f"{path}: more than one column is called {name!r}")
    return plain.index(name) + 1
