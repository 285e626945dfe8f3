"""The cells of a CSV, JSON or Parquet file, a workbook or a DataFrame, for DuckDB to query."""

import bz2
import glob
import lzma
import os
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import duckdb
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from cgl.data import json_rows, limits, other_kinds
from cgl.errors import InputError

PLAIN_TEXT = (".csv", ".tsv", ".txt")
_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_UNPACKED_HERE = (".bz2", ".xz", ".zip")  # DuckDB unpacks the other two itself
_PACKED = (*_UNPACKED_HERE, ".gz", ".zst")
TABLE_ENDINGS = (*PLAIN_TEXT, *json_rows.ENDINGS, *_PARQUET, *_WORKBOOKS, *_PACKED)

_OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
# With these options a title, a ragged line or mixed line ends cannot mislead the choice of
# delimiter. `Table` then refuses ragged lines itself, so the leniency loses nothing.
_LENIENT = "header = false, comment = '', null_padding = true, strict_mode = false"
_SNIFF = f"SELECT Delimiter, Quote, Escape, len(Columns) FROM sniff_csv($path, {_LENIENT})"
_CSV = f"""read_csv($paths, {_LENIENT}, auto_detect = false, delim = $delimiter, quote = $quote,
    escape = $escape, columns = $columns, nullstr = chr(1), parallel = false, filename = true,
    hive_partitioning = false, max_line_size = 16000000, buffer_size = 16000000)"""
_SPARE = 2  # columns beyond the last, in which a long line shows


@dataclass(frozen=True)
class Frame:
    """A table in memory, and what messages call it."""

    name: str
    table: pd.DataFrame


#: One file, several text files that begin with the same header, or a table in memory.
Source = list[Path] | Frame


@dataclass(frozen=True)
class Cells:
    """A relation with the columns c0, c1, …. In text, NULL is a field that the line lacks."""

    database: duckdb.DuckDBPyConnection
    name: str
    width: int
    relation: str
    arguments: dict[str, Any]
    headers: list[str] | None = None  # None where the header is one of the rows
    text_files: tuple[Path, ...] = ()
    nested: frozenset[int] = frozenset()  # the columns in which JSON holds lists or objects
    api_reply: bool = False  # whether it is a saved reply of Etherscan's API

    @cached_property
    def numbers(self) -> set[int]:
        """The columns of numbers that are the same as doubles and as the doubles of their text."""
        kinds = [] if self.text_files else self.query("FROM cells LIMIT 0").types
        return {i for i, kind in enumerate(kinds) if str(kind) in ("DOUBLE", "BIGINT", "INTEGER")}

    def query(self, sql: str) -> duckdb.DuckDBPyRelation:
        """Run SQL over `cells`, and over `numbered`, which adds `row`, from 0."""
        names = ", ".join(f"c{i}" for i in range(self.width))
        return self.database.sql(
            f"""WITH cells AS NOT MATERIALIZED (FROM {self.relation} AS t({names})),
                numbered AS NOT MATERIALIZED (SELECT *, row_number() OVER () - 1 AS row FROM cells)
                {sql}""",
            params=self.arguments,
        )


@contextmanager
def open_cells(source: Source) -> Iterator[Cells]:
    """Whatever DuckDB cannot read within the block is raised as `InputError`."""
    name = source.name if isinstance(source, Frame) else str(source[0])
    try:
        with ExitStack() as stack:
            database = stack.enter_context(duckdb.connect(config=_OFFLINE))
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            if isinstance(source, Frame):
                headers = list(map(str, source.table.columns))
                yield _of_frame(database, name, source.table, headers)
            else:
                yield _of_files(database, source, stack)
    except (duckdb.Error, pa.ArrowException, CalamineError, OSError) as error:
        cause = " ".join(str(error).split("Possible")[0].split("The search space")[0].split())
        if "unicode" in cause.lower():
            cause = f"it is not UTF-8 text; save it as CSV UTF-8 ({cause.split(' Original')[0]})"
        if not isinstance(source, Frame) and len(source) > 1:
            for path in source:  # the one at fault raises
                with open_cells([path]) as alone:
                    alone.query("SELECT max(COLUMNS(*)) FROM cells").fetchall()
        raise InputError(f"{name}: cannot be read as a table: {cause[:400]}") from None


def _of_files(database: duckdb.DuckDBPyConnection, paths: list[Path], stack: ExitStack) -> Cells:
    path, ending = paths[0], paths[0].suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if not path.stat().st_size:
        raise InputError(f"{path}: is empty")
    if kind := other_kinds.by_ending(path):
        raise InputError(f"{path}: is {kind}")
    if ending in _WORKBOOKS:
        return _of_frame(database, str(path), _only_sheet(path), None)
    actual = paths
    if ending in _UNPACKED_HERE:
        actual = [Path(stack.enter_context(tempfile.TemporaryDirectory()), "table.csv")]
        _unpack(path, actual[0])
    if ending not in _PARQUET:
        with pa.input_stream(actual[0].absolute()) as file:
            beginning = file.read(1024)
        if kind := other_kinds.by_beginning(beginning):
            raise InputError(f"{path}: is {kind}")
        if is_json(path, beginning):
            return _of_json(database, str(path), actual[0])
    literal = _patterns(actual, stack)
    if ending in _PARQUET:
        relation, named = "read_parquet($path, hive_partitioning = false)", {"path": literal[0]}
        headers = [
            row[0] for row in database.execute(f"DESCRIBE FROM {relation}", named).fetchall()
        ]
        cells = Cells(database, str(path), len(headers), relation, named, headers)
        limits.check_rows(str(path), cells.query("SELECT count(*) FROM cells").fetchall()[0][0])
        return cells
    ((delimiter, quote, escape, width),) = database.execute(_SNIFF, {"path": literal[0]}).fetchall()
    # Where every field is quoted, the lenient sniffer can count them rightly and yet say comma.
    between_quotes = set(re.findall(rb'[^",\n]"([,;|\t])"[^",\r\n]', beginning))
    if delimiter == "," and len(between_quotes) == 1:
        delimiter = between_quotes.pop().decode()
    quote = quote if len(quote) == 1 else '"'  # the lines that it looked at had none
    arguments = {
        "paths": literal,
        "delimiter": delimiter,
        "quote": quote,
        "escape": escape if len(escape) == 1 else quote,
        "columns": {f"c{i}": "VARCHAR" for i in range(width + _SPARE)},
    }
    return Cells(database, str(path), width + _SPARE, _CSV, arguments, None, tuple(paths))


def is_json(path: Path, beginning: bytes = b"") -> bool:
    """Whether a file's name or its first bytes say that it holds JSON."""
    unpacked = path.with_suffix("") if path.suffix.lower() in _PACKED else path
    named = unpacked.suffix.lower() in json_rows.ENDINGS
    return named or bool(json_rows.BEGINNING.match(beginning))


def _patterns(paths: list[Path], stack: ExitStack) -> list[str]:
    """A glob for each file that matches it alone, since DuckDB takes every name for a glob."""
    patterns, links = [], None
    for number, path in enumerate(each.absolute() for each in paths):
        if os.sep != "\\" and "\\" in str(path):  # where DuckDB would split a glob
            links = links or Path(stack.enter_context(tempfile.TemporaryDirectory()))
            (link := links / f"{number}{path.suffix}").symlink_to(path)
            path = link
        patterns.append(glob.escape(str(path)))
    return patterns


def _of_json(database: duckdb.DuckDBPyConnection, name: str, path: Path) -> Cells:
    limits.check_bytes(name, path.stat().st_size, limits.MOST_JSON_BYTES)
    with pa.input_stream(path.absolute()) as file:
        rows = json_rows.read_json(name, file)
    headers = rows.table.column_names
    cells = _of_columns(database, name, rows.table.columns, headers)
    nested = frozenset(map(headers.index, rows.nested))
    return replace(cells, nested=nested, api_reply=rows.api_reply)


def _of_frame(
    database: duckdb.DuckDBPyConnection, name: str, table: pd.DataFrame, headers: list[str] | None
) -> Cells:
    def column(values: pd.Series) -> pa.Array:
        if values.dtype.kind == "f":  # whole ids turn into floats once one of them is missing
            values = values.convert_dtypes()
        return pa.array(values.astype("str") if values.dtype.kind == "O" else values)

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


def _unpack(path: Path, target: Path) -> None:
    try:
        with _packed(path) as packed, target.open("wb") as file:
            while block := packed.read(1 << 24):
                file.write(block)
                limits.check_bytes(f"{path}, unpacked", file.tell())
    except (EOFError, lzma.LZMAError, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"{path}: cannot be unpacked: {error}") from None


def _packed(path: Path) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        return bz2.open(path) if path.suffix.lower() == ".bz2" else lzma.open(path)
    with zipfile.ZipFile(path) as archive:
        members = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(members) != 1:
            raise InputError(f"{path}: holds {len(members)} files; unpack it, and name its folder")
        return archive.open(members[0])
