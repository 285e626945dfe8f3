"""The cells of a CSV, JSON or Parquet file, a workbook or a DataFrame, for DuckDB to query.

A workbook must have one sheet.
"""

from __future__ import annotations

import glob
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from cgl.common.errors import InputError
from cgl.io import json_rows, limits, other_kinds
from cgl.io.database import connect, start
from cgl.io.text import (
    DELIMITERS,
    PACKED,
    Dialect,
    HeaderScore,
    Text,
    dialect_of,
    open_text,
    unpacked,
)

if TYPE_CHECKING:  # synthetic and cached data do without DuckDB
    import duckdb

PLAIN_TEXT = (".csv", ".tsv", ".txt")
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xls", ".ods")
TABLE_ENDINGS = (*PLAIN_TEXT, *json_rows.ENDINGS, *PARQUET, *WORKBOOKS, *PACKED)


@dataclass(frozen=True)
class Frame:
    """A table in memory, and what messages call it."""

    name: str
    table: pd.DataFrame


#: One file, several text files that begin with the same header, or a table in memory.
Source = list[Path] | Frame


@dataclass(frozen=True)
class Cells:
    """A relation with the columns c0, c1, …. In text, NULL is a field that the line lacks.

    Queries run over `cells`, and over `numbered`, which adds `row`, from 0. Whatever DuckDB cannot
    read is raised as `InputError`.
    """

    database: duckdb.DuckDBPyConnection
    name: str
    width: int
    relation: str
    arguments: dict[str, Any]
    headers: list[str] | None = None  # None where the header is one of the rows
    text: Text | None = None
    nested: frozenset[int] = frozenset()  # the columns in which JSON holds lists or objects
    api_reply: bool = False  # whether it is a saved reply of Etherscan's API

    @cached_property
    def numbers(self) -> set[int]:
        """The columns of numbers that are the same as doubles and as the doubles of their text."""
        kinds = [] if self.text else self._query("FROM cells LIMIT 0").types
        return {i for i, kind in enumerate(kinds) if str(kind) in ("DOUBLE", "BIGINT", "INTEGER")}

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        """The rows of a short result."""
        with _refusing(self.name, self.text):
            return self._query(sql).fetchall()

    def batches(self, sql: str, size: int = 1 << 17) -> Iterator[pa.RecordBatch]:
        """The rows of a query that keeps them all, in at least one batch."""
        rows = 0
        with _refusing(self.name, self.text), self._query(sql).to_arrow_reader(size) as reader:
            for batch in reader:
                limits.check_rows(self.name, rows := rows + len(batch))
                yield batch
            if not rows:
                yield pa.RecordBatch.from_pylist([], reader.schema)
            if self.text:
                self.text.check_line_breaks(rows)

    def _query(self, sql: str) -> duckdb.DuckDBPyRelation:
        names = ", ".join(f"c{i}" for i in range(self.width))
        return self.database.sql(
            f"""WITH cells AS NOT MATERIALIZED (FROM {self.relation} AS t({names})),
                numbered AS NOT MATERIALIZED (SELECT *, row_number() OVER () - 1 AS row FROM cells)
                {sql}""",
            params=self.arguments,
        )


@contextmanager
def _refusing(name: str, text: Text | None = None) -> Iterator[None]:
    import duckdb
    from python_calamine import CalamineError

    try:
        yield
    except (duckdb.Error, pa.ArrowException, CalamineError, OSError) as error:
        if text:
            raise text.fault(error) from None
        cause = " ".join(str(error).split())[:400]
        raise InputError(f"{name}: cannot be read as a table: {cause}") from None


@contextmanager
def open_cells(
    source: Source, score: HeaderScore = len, delimiters: Sequence[str] = DELIMITERS
) -> Iterator[Cells]:
    """`score` knows the header of a text file, and so which of the `delimiters` it has."""
    name = source.name if isinstance(source, Frame) else str(source[0])
    with ExitStack() as stack:
        database = stack.enter_context(start())
        with _refusing(name):
            if isinstance(source, Frame):
                headers = list(map(str, source.table.columns))
                cells = _of_frame(database, name, source.table, headers)
            elif (form := form_of(source[0])) == "workbook":
                cells = _of_frame(database, name, _only_sheet(source[0]), None)
            elif form == "parquet":
                cells = _of_parquet(database, source[0], stack)
            elif form == "json":
                cells = _of_json(database, source[0])
            else:
                dialect = dialect_of(source[0], score, delimiters)
                cells = _of_text(database, stack.enter_context(open_text(source, dialect)))
        yield cells


@contextmanager
def open_lines(path: Path) -> Iterator[Cells]:
    """A text file, with each line that is not blank as one cell."""
    with connect() as database, open_text([path], Dialect()) as text:
        yield _of_text(database, text)


def form_of(path: Path) -> str:
    """`workbook`, `parquet`, `json` or `text`. Raises `InputError` for a file that is no table."""
    if path.is_file() and (kind := other_kinds.by_ending(path)):
        raise InputError(f"{path}: is {kind}")
    with unpacked(path) as file:
        if not (beginning := file.read(1024)):
            raise InputError(f"{path}: is empty")
    if (ending := path.suffix.lower()) in (*WORKBOOKS, *PARQUET):
        return "parquet" if ending in PARQUET else "workbook"
    if kind := other_kinds.by_beginning(beginning):
        raise InputError(f"{path}: is {kind}")
    return "json" if is_json(path, beginning) else "text"


def is_json(path: Path, beginning: bytes = b"") -> bool:
    """Whether a file's name or its first bytes say that it holds JSON."""
    inner = path.with_suffix("") if path.suffix.lower() in PACKED else path
    return inner.suffix.lower() in json_rows.ENDINGS or bool(json_rows.BEGINNING.match(beginning))


def _of_text(database: duckdb.DuckDBPyConnection, text: Text) -> Cells:
    name, width = str(text.paths[0]), text.dialect.width
    return Cells(database, name, width, text.relation, text.arguments, text=text)


def _of_parquet(database: duckdb.DuckDBPyConnection, path: Path, stack: ExitStack) -> Cells:
    name, path = str(path), path.absolute()
    if os.sep != "\\" and "\\" in str(path):  # DuckDB takes a name for a glob, and splits it there
        link = Path(stack.enter_context(tempfile.TemporaryDirectory()), "table.parquet")
        link.symlink_to(path)
        path = link
    relation = "read_parquet($path, hive_partitioning = false)"
    named = {"path": glob.escape(str(path))}
    headers = [row[0] for row in database.execute(f"DESCRIBE FROM {relation}", named).fetchall()]
    limits.check_columns(name, len(headers))
    cells = Cells(database, name, len(headers), relation, named, headers)
    limits.check_rows(name, cells.fetch("SELECT count(*) FROM cells")[0][0])
    return cells


def _of_json(database: duckdb.DuckDBPyConnection, path: Path) -> Cells:
    content = bytearray()
    with unpacked(path) as file:
        while block := file.read(1 << 24):
            content += block
            limits.check_bytes(str(path), len(content), limits.MOST_JSON_BYTES)
    rows = json_rows.read_json(str(path), content)
    headers = rows.table.column_names
    cells = _of_columns(database, str(path), rows.table.columns, headers)
    nested = frozenset(map(headers.index, rows.nested))
    return replace(cells, nested=nested, api_reply=rows.api_reply)


def _of_frame(
    database: duckdb.DuckDBPyConnection, name: str, table: pd.DataFrame, headers: list[str] | None
) -> Cells:
    def column(values: pd.Series) -> pa.Array:
        if values.dtype.kind == "f":  # whole ids turn into floats once one of them is missing
            values = values.convert_dtypes()
        return pa.array(values.astype("str") if values.dtype.kind == "O" else values)

    limits.check_columns(name, table.shape[1])
    columns = [column(table.iloc[:, i]) for i in range(table.shape[1])]
    return _of_columns(database, name, columns, headers)


def _of_columns(
    database: duckdb.DuckDBPyConnection,
    name: str,
    columns: list[pa.Array],
    headers: list[str] | None,
) -> Cells:
    if not columns:
        raise InputError(f"{name}: is empty")
    database.register("frame", pa.table({f"c{i}": each for i, each in enumerate(columns)}))
    return Cells(database, name, len(columns), "frame", {}, headers)


def _only_sheet(path: Path) -> pd.DataFrame:
    sheets = pd.read_excel(path, None, header=None, dtype=str, na_filter=False, engine="calamine")
    filled = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
    if len(filled) > 1:
        raise InputError(f"{path}: has the sheets {list(filled)}; save the one to read by itself")
    return next(iter(filled.values()), pd.DataFrame())
