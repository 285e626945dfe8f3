"""The cells of a CSV, JSON or Parquet file, a workbook or a DataFrame, for DuckDB to query.

A workbook must have one sheet. CSV, JSON and JSON Lines may be compressed as `.gz`, `.zst`, `.bz2`,
`.xz` or `.zip`, and are then unpacked into the temporary folder while they are read.
"""

from __future__ import annotations

import glob
import lzma
import os
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from cgl.common.errors import InputError
from cgl.io import json_rows, limits, other_kinds
from cgl.io.delimited import Merit, find_delimiter, open_delimited

if TYPE_CHECKING:  # synthetic and cached data do without DuckDB
    import duckdb

PLAIN_TEXT = (".csv", ".tsv", ".txt")
_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_PACKED = (".gz", ".zst", ".bz2", ".xz", ".zip")
TABLE_ENDINGS = (*PLAIN_TEXT, *json_rows.ENDINGS, *_PARQUET, *_WORKBOOKS, *_PACKED)

_OFFLINE: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
# The lenient mode lets titles, ragged rows and mixed line ends pass. `Table` refuses ragged rows
# itself, and `Delimited` has settled every quote. No unquoted cell can equal the `nullstr`.
_CSV = """read_csv($paths, auto_detect = false, header = false, delim = $delimiter, quote = '"',
    escape = '"', comment = '', columns = $columns, null_padding = true, strict_mode = false,
    nullstr = chr(10), allow_quoted_nulls = false, parallel = false, filename = true,
    hive_partitioning = false, max_line_size = $room, buffer_size = $room)"""
_SPARE = 2  # columns beyond the last, in which a long line shows


@dataclass(frozen=True)
class Frame:
    """A table in memory, and what messages call it."""

    name: str
    table: pd.DataFrame


#: One file, several text files that begin with the same header, or a table in memory.
Source = list[Path] | Frame


@dataclass(frozen=True)
class TextFile:
    """A CSV file as the user named it, and where its unpacked text lies."""

    name: Path
    path: Path
    delimiter: bytes

    def line_of_row(self, row: int) -> int:
        """The line, from 1, on which this row begins. Rows count from 0, without blank lines."""
        with open_delimited(self.name, self.path, self.delimiter) as text:
            return text.line_of_row(row)


@dataclass(frozen=True)
class Cells:
    """A relation with the columns c0, c1, …. In text, NULL is a field that the line lacks."""

    database: duckdb.DuckDBPyConnection
    name: str
    width: int
    relation: str
    arguments: dict[str, Any]
    headers: list[str] | None = None  # None where the header is one of the rows
    text_files: tuple[TextFile, ...] = ()
    nested: frozenset[int] = frozenset()  # the columns in which JSON holds lists or objects
    api_reply: bool = False  # whether it is a saved reply of Etherscan's API

    @cached_property
    def numbers(self) -> set[int]:
        """The columns of numbers that are the same as doubles and as the doubles of their text."""
        kinds = [] if self.text_files else self.query("FROM cells LIMIT 0").types
        return {i for i, kind in enumerate(kinds) if str(kind) in ("DOUBLE", "BIGINT", "INTEGER")}

    @cached_property
    def file_starts(self) -> list[int]:
        """The first row of each file."""
        if len(self.text_files) < 2:
            return [0]
        firsts = self.query("SELECT min(row) FROM numbered GROUP BY filename ORDER BY 1")
        return [row for (row,) in firsts.fetchall()]

    def query(self, sql: str) -> duckdb.DuckDBPyRelation:
        """Run SQL over `cells`, and over `numbered`, which adds `row`, from 0."""
        names = ", ".join(f"c{i}" for i in range(self.width))
        return self.database.sql(
            f"""WITH cells AS NOT MATERIALIZED (FROM {self.relation} AS t({names})),
                numbered AS NOT MATERIALIZED (SELECT *, row_number() OVER () - 1 AS row FROM cells)
                {sql}""",
            params=self.arguments,
        )

    def converted(self, texts: pa.Array, sql: str) -> pa.ChunkedArray:
        """As the function `converted`, which takes longer to start. A query may be under way."""
        return _converted(self.database.cursor(), texts, sql)


@contextmanager
def open_cells(source: Source, merit: Merit = len) -> Iterator[Cells]:
    """Whatever DuckDB cannot read within the block is raised as `InputError`.

    `merit` knows the header of a CSV file, and so its delimiter.
    """
    import duckdb
    from python_calamine import CalamineError

    name = source.name if isinstance(source, Frame) else str(source[0])
    texts: Sequence[TextFile] = ()
    with ExitStack() as stack:
        try:
            database = stack.enter_context(duckdb.connect(config=_OFFLINE))
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            if isinstance(source, Frame):
                headers = list(map(str, source.table.columns))
                cells = _of_frame(database, name, source.table, headers)
            else:
                cells = _of_files(database, source, merit, stack)
            texts = cells.text_files
            yield cells
        except (duckdb.Error, pa.ArrowException, CalamineError, OSError) as error:
            cause = " ".join(str(error).split("Possible")[0].split())
            if "unicode" in cause.lower():
                cause = (
                    f"it is not UTF-8 text; save it as CSV UTF-8 ({cause.split(' Original')[0]})"
                )
            if len(texts) > 1:
                for each in texts:  # the one at fault raises
                    with open_cells([each.name], merit) as alone:
                        alone.query("SELECT max(COLUMNS(*)) FROM cells").fetchall()
            elif texts:
                with open_delimited(texts[0].name, texts[0].path, texts[0].delimiter) as text:
                    text.check_row_sizes()
            raise InputError(f"{name}: cannot be read as a table: {cause[:400]}") from None


def converted(texts: pa.Array | pd.Series, sql: str) -> pa.ChunkedArray:
    """What the SQL over `{0}` makes of each of these texts."""
    import duckdb

    return _converted(duckdb.connect(config=_OFFLINE), texts, sql)


def _converted(
    database: duckdb.DuckDBPyConnection, texts: pa.Array | pd.Series, sql: str
) -> pa.ChunkedArray:
    with database:
        database.execute("SET enable_progress_bar = false")
        database.register("texts", pa.table({"text": texts}))
        query = database.sql(f"SELECT {sql.replace('{0}', 'text')} FROM texts")
        return query.to_arrow_table().column(0)


def _of_files(
    database: duckdb.DuckDBPyConnection, paths: list[Path], merit: Merit, stack: ExitStack
) -> Cells:
    path, ending = paths[0], paths[0].suffix.lower()
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if kind := other_kinds.by_ending(path):
        raise InputError(f"{path}: is {kind}")
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    actual = [_unpacked(path, scratch / "unpacked")] if ending in _PACKED else paths
    if not actual[0].stat().st_size:
        raise InputError(f"{path}: is empty")
    if ending in _WORKBOOKS:
        return _of_frame(database, str(path), _only_sheet(path), None)
    if ending in _PARQUET:
        return _of_parquet(database, path, scratch)
    with actual[0].open("rb") as file:
        beginning = file.read(1024)
    if kind := other_kinds.by_beginning(beginning):
        raise InputError(f"{path}: is {kind}")
    if is_json(path, beginning):
        return _of_json(database, str(path), actual[0])
    delimiter, header_width, width = find_delimiter(path, actual[0], merit)
    files = [TextFile(name, each, delimiter) for name, each in zip(paths, actual, strict=True)]
    regular = []
    for number, each in enumerate(files):
        copy = scratch / f"regular-{number}"
        with open_delimited(each.name, each.path, delimiter) as text:
            regular.append(copy if text.write_regular(copy, header_width) else each.path)
    longest = min(limits.MOST_ROW_BYTES, max(each.stat().st_size for each in regular))
    arguments = {
        "paths": _patterns(regular, scratch),
        "delimiter": delimiter.decode(),
        "columns": {f"c{i}": "VARCHAR" for i in range(width + _SPARE)},
        "room": longest + 1024,
    }
    return Cells(database, str(path), width + _SPARE, _CSV, arguments, None, tuple(files))


def _of_parquet(database: duckdb.DuckDBPyConnection, path: Path, scratch: Path) -> Cells:
    relation = "read_parquet($path, hive_partitioning = false)"
    named = {"path": _patterns([path], scratch)[0]}
    headers = [row[0] for row in database.execute(f"DESCRIBE FROM {relation}", named).fetchall()]
    limits.check_columns(str(path), len(headers))
    cells = Cells(database, str(path), len(headers), relation, named, headers)
    limits.check_rows(str(path), cells.query("SELECT count(*) FROM cells").fetchall()[0][0])
    return cells


def is_json(path: Path, beginning: bytes = b"") -> bool:
    """Whether a file's name or its first bytes say that it holds JSON."""
    unpacked = path.with_suffix("") if path.suffix.lower() in _PACKED else path
    named = unpacked.suffix.lower() in json_rows.ENDINGS
    return named or bool(json_rows.BEGINNING.match(beginning))


def _patterns(paths: list[Path], scratch: Path) -> list[str]:
    """A glob for each file that matches it alone, since DuckDB takes every name for a glob."""
    patterns = []
    for number, path in enumerate(each.absolute() for each in paths):
        if os.sep != "\\" and "\\" in str(path):  # where DuckDB would split a glob
            (link := scratch / f"{number}{path.suffix}").symlink_to(path)
            path = link
        patterns.append(glob.escape(str(path)))
    return patterns


def _of_json(database: duckdb.DuckDBPyConnection, name: str, path: Path) -> Cells:
    limits.check_bytes(name, path.stat().st_size, limits.MOST_JSON_BYTES)
    with path.open("rb") as file:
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


def _unpacked(path: Path, target: Path) -> Path:
    try:
        with _packed(path) as packed, target.open("wb") as file:
            while block := packed.read(1 << 24):
                file.write(block)
                limits.check_bytes(f"{path}, unpacked", file.tell())
    except (EOFError, lzma.LZMAError, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"{path}: cannot be unpacked: {error}") from None
    return target


def _packed(path: Path) -> IO[bytes]:
    if (ending := path.suffix.lower()) == ".xz":
        return lzma.open(path)
    if ending != ".zip":
        return pa.input_stream(
            path.absolute(), {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}[ending]
        )
    with zipfile.ZipFile(path) as archive:
        members = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(members) != 1:
            raise InputError(f"{path}: holds {len(members)} files; unpack it, and name its folder")
        return archive.open(members[0])
