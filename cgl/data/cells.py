"""The cells of a CSV file, a Parquet file, a workbook or a DataFrame, for DuckDB to query."""

import bz2
import glob
import lzma
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import duckdb
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from cgl.data import limits
from cgl.errors import InputError

PLAIN_TEXT = (".csv", ".tsv", ".txt")
_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_UNPACKED_HERE = (".bz2", ".xz", ".zip")  # DuckDB unpacks the other two itself
TABLE_ENDINGS = (*PLAIN_TEXT, *_PARQUET, *_WORKBOOKS, *_UNPACKED_HERE, ".gz", ".zst")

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
    if ".tar." in path.name.lower():
        raise InputError(f"{path}: is an archive; unpack it, and name its folder")
    if ending in _WORKBOOKS:
        return _of_frame(database, str(path), _only_sheet(path), None)
    actual = paths
    if ending in _UNPACKED_HERE:
        actual = [Path(stack.enter_context(tempfile.TemporaryDirectory()), "table.csv")]
        _unpack(path, actual[0])
    literal = [glob.escape(str(each.absolute())) for each in actual]
    if ending in _PARQUET:
        relation, named = "read_parquet($path, hive_partitioning = false)", {"path": literal[0]}
        headers = [
            row[0] for row in database.execute(f"DESCRIBE FROM {relation}", named).fetchall()
        ]
        cells = Cells(database, str(path), len(headers), relation, named, headers)
        limits.check_rows(str(path), cells.query("SELECT count(*) FROM cells").fetchall()[0][0])
        return cells
    ((delimiter, quote, escape, width),) = database.execute(_SNIFF, {"path": literal[0]}).fetchall()
    quote = quote if len(quote) == 1 else '"'  # the lines that it looked at had none
    arguments = {
        "paths": literal,
        "delimiter": delimiter,
        "quote": quote,
        "escape": escape if len(escape) == 1 else quote,
        "columns": {f"c{i}": "VARCHAR" for i in range(width + _SPARE)},
    }
    return Cells(database, str(path), width + _SPARE, _CSV, arguments, None, tuple(paths))


def _of_frame(
    database: duckdb.DuckDBPyConnection, name: str, table: pd.DataFrame, headers: list[str] | None
) -> Cells:
    def column(values: pd.Series) -> pa.Array:
        if values.dtype.kind == "f":  # whole ids turn into floats once one of them is missing
            values = values.convert_dtypes()
        return pa.array(values.astype("str") if values.dtype.kind == "O" else values)

    if not table.shape[1]:
        raise InputError(f"{name}: is empty")
    columns = {f"c{i}": column(table.iloc[:, i]) for i in range(table.shape[1])}
    database.register("frame", pa.table(columns))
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
