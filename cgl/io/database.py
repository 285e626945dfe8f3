"""The DuckDB in which files are read and cells are converted. It fetches and stores nothing."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import pandas as pd
import pyarrow as pa

if TYPE_CHECKING:  # synthetic and cached data do without DuckDB
    import duckdb


def start() -> duckdb.DuckDBPyConnection:
    """A new database, which gives its memory back when it is closed."""
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    return database.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")


_shared = cache(start)


def connect() -> duckdb.DuckDBPyConnection:
    """A connection for work that needs little memory. Starting takes longer than most of that."""
    return _shared().cursor().execute("SET enable_progress_bar = false")


def converted(texts: pa.Array | pd.Series, sql: str) -> pa.ChunkedArray:
    """What the SQL over `{0}` makes of each of these texts."""
    with connect() as database:
        database.register("texts", pa.table({"text": texts}))
        query = database.sql(f"SELECT {sql.replace('{0}', 'text')} FROM texts")
        return query.to_arrow_table().column(0)
