"""The DuckDB in which files are read and cells are converted. It fetches and stores nothing."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

if TYPE_CHECKING:  # synthetic and cached data do without DuckDB
    import duckdb


@cache
def _database() -> duckdb.DuckDBPyConnection:
    """Starting one takes longer than reading a small file."""
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    database.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL enable_external_file_cache = false")
    return database


def connect() -> duckdb.DuckDBPyConnection:
    """A connection that sees no table of any other."""
    return _database().cursor().execute("SET enable_progress_bar = false")


def converted(texts: pa.Array | pd.Series, sql: str) -> pa.ChunkedArray:
    """What the SQL over `{0}` makes of each of these texts."""
    with connect() as database:
        database.register("texts", pa.table({"text": texts}))
        query = database.sql(f"SELECT {sql.replace('{0}', 'text')} FROM texts")
        return query.to_arrow_table().column(0)
