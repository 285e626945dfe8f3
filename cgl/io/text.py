"""Text files, which one call of DuckDB turns into rows.

The text must be UTF-8, and a table must be valid CSV as in RFC 4180: a cell that begins with `"`
ends with one, and doubles every `"` between them. The delimiter is the comma, semicolon, tab or `|`
that splits the header into known names. Line ends, a byte-order mark, a title above the header and
empty rows need no option. If two stray quotes would make one cell of several whole rows, the file
is refused.

A file may be compressed as `.gz`, `.zst`, `.bz2`, `.xz` or `.zip`. A single uncompressed file with
Unix line ends and no quotes is read in place. Any other text takes room in the temporary folder,
unpacked, while it is read.
"""

import codecs
import glob
import io
import lzma
import os
import re
import tempfile
import zipfile
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import IO, Any

import pyarrow as pa

from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.database import connect

HEAD_ROWS = 100  # the header is among this many rows, below any comments
MARKS = ("#", "%")  # with which a comment begins
DELIMITERS = (",", ";", "\t", "|")
BLANKS = " "  # as a delimiter, it stands for any run of spaces and tabs
PACKED = (".gz", ".zst", ".bz2", ".xz", ".zip")
#: The line that follows each file. DuckDB would drop all text after a quote that is never closed,
#: and say nothing. With the quote in this line, such a file is an error.
END = '\x1cend"of file'
_BLOCK = 1 << 18  # characters
_MOST_COMMENTS = 1000  # lines above the first row
_SPARE = 2  # columns beyond the last, in which a long line shows
# Titles are padded, and `Table` refuses any other short row. No unquoted cell equals the `nullstr`.
_READ = """read_csv($path, auto_detect = false, header = false, delim = $delimiter, quote = $quote,
    escape = $quote, comment = '', columns = $columns, null_padding = true, strict_mode = true,
    nullstr = chr(10), allow_quoted_nulls = false, parallel = false, hive_partitioning = false,
    compression = 'none', max_line_size = $room, buffer_size = $room, store_rejects = $explain)"""
_FIELD = r'(?:"[^"]*"|\S)+'  # between blanks, unless they are in quotes
_BETWEEN_BLANKS = f"""CASE WHEN contains(c0, '"')
    THEN [regexp_replace(f, '^"(.*)"$', '\\1') FOR f IN regexp_extract_all(c0, '{_FIELD}')]
    ELSE list_filter(string_split(replace(c0, chr(9), ' '), ' '), lambda f: f != '') END"""
#: What each of DuckDB's errors means.
_FAULTS = {
    "INVALID ENCODING": "is not UTF-8 text; save it as CSV UTF-8",
    "TOO MANY COLUMNS": "has more fields than the first rows; does a cell lack its quotes?",
    "UNQUOTED VALUE": (
        "a cell begins with a quote, and does not end with one. Is the file cut off, or is a quote "
        'within a cell not written as ""?'
    ),
}

#: How well a row would do as the header. 0 means that it names no known column.
HeaderScore = Callable[[list[str]], int]


@dataclass(frozen=True)
class Dialect:
    """How lines are split. With no delimiter, each is one cell."""

    delimiter: str = ""
    width: int = 1  # a row has at most this many cells
    head: int = HEAD_ROWS  # the header is among this many rows


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes. A failure to read them within the block is raised as `InputError`."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        with _opened(path) as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, RuntimeError) as error:
        raise InputError(f"{path}: cannot be read: {error}") from None


def _opened(path: Path) -> IO[bytes]:
    if (ending := path.suffix.lower()) not in PACKED:
        return path.open("rb")
    if ending == ".xz":
        return lzma.open(path)
    if ending != ".zip":
        codec = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}[ending]
        return pa.input_stream(path.absolute(), codec)
    with zipfile.ZipFile(path) as archive:
        members = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX" not in n]
        if len(members) != 1:
            raise InputError(f"{path}: holds {len(members)} files; unpack it, and name its folder")
        return archive.open(members[0])


def _blocks(path: Path) -> Iterator[str]:
    """The text, with `\\n` for every line end. DuckDB refuses what is not UTF-8, with its line."""
    with unpacked(path) as file:
        text = io.TextIOWrapper(file, "utf-8-sig", "surrogateescape")
        while block := text.read(_BLOCK):
            yield block + text.readline(_BLOCK)


def first_rows(
    path: Path, score: HeaderScore, delimiters: Sequence[str] = DELIMITERS
) -> tuple[str, list[list[str]]]:
    """The delimiter that gives the best header, and the first lines as it splits them.

    The header decides, so that no text in the rows can. Where no row names a known column, the
    delimiter that splits most rows is taken. Quotes play no part, so these are not yet the cells.
    """
    lines = [line for line in next(_blocks(path), "").split("\n") if line.strip()]
    first = (i for i, line in enumerate(lines[:_MOST_COMMENTS]) if not line.startswith(MARKS))
    lines = lines[: next(first, 0) + HEAD_ROWS]

    def split(delimiter: str) -> list[list[str]]:
        blanks = delimiter == BLANKS
        rows = (re.findall(_FIELD, line) if blanks else line.split(delimiter) for line in lines)
        return [[cell.strip(' \t"') for cell in row] for row in rows]

    def fitness(delimiter: str) -> tuple[int, int]:
        rows = split(delimiter)
        best, several = max(((score(row), len(row) > 1) for row in rows), default=(0, False))
        return best, sum(len(row) > 1 for row in rows) if several else 0

    delimiter = max(delimiters, key=fitness)
    return delimiter, split(delimiter)


def dialect_of(path: Path, score: HeaderScore, delimiters: Sequence[str]) -> Dialect:
    """With room for the header, for most rows, and for a title that is somewhat wider."""
    delimiter, rows = first_rows(path, score, delimiters)
    if not rows:
        raise InputError(f"{path}: is empty")
    usual = max(len(max(rows, key=score)), median_high(map(len, rows)))
    limits.check_columns(str(path), usual)
    width = min(max(map(len, rows)), usual + HEAD_ROWS) + _SPARE
    return Dialect(delimiter, width, max(len(rows), HEAD_ROWS))


class Text:
    """Files, one after the other in a copy that has one kind of line end, as DuckDB needs it.

    With no `copy`, the one file is read in place.
    """

    def __init__(self, paths: Sequence[Path], dialect: Dialect, copy: Path | None) -> None:
        self.paths, self._file, width = paths, copy or paths[0].absolute(), dialect.width
        self._is_csv = dialect.delimiter not in ("", BLANKS)
        self._first_lines, lines, size = [], 0, 0
        written = copy or Path(os.devnull)
        with written.open("w", encoding="utf-8", errors="surrogateescape", newline="\n") as file:
            for path in paths:
                self._first_lines.append(lines)
                block = "\n"
                for block in _blocks(path):
                    size += file.write(block)
                    lines += block.count("\n")
                    limits.check_bytes(f"{path}, unpacked", size)
                    if self._is_csv:  # a comment may hold more delimiters than a row
                        for comment in re.findall("\n[#%].*", "\n" + block):
                            width = max(width, comment.count(dialect.delimiter) + 1)
                end = "\n" * (block[-1] != "\n") + f"{END}\n"
                file.write(end)
                lines += end.count("\n")
        #: How many lines the files have.
        self.lines = lines - len(paths)
        self.dialect = dialect = replace(dialect, width=min(width, dialect.width + HEAD_ROWS))
        #: The values of the parameters in `relation`.
        self.arguments: dict[str, Any] = {
            "path": glob.escape(str(self._file)),
            "delimiter": dialect.delimiter * self._is_csv,
            "quote": '"' * self._is_csv,
            "columns": {f"c{i}": "VARCHAR" for i in range(dialect.width if self._is_csv else 1)},
            "room": min(limits.MOST_ROW_BYTES, self._file.stat().st_size) + 1024,
            "explain": False,
        }

    @property
    def relation(self) -> str:
        """SQL for the rows, with the cells c0, c1, …. NULL is a field that the line lacks."""
        rows = f"(FROM {_READ} WHERE c0 IS DISTINCT FROM '{END}')"
        if self.dialect.delimiter != BLANKS:
            return rows
        cells = ", ".join(f"fields[{i + 1}] AS c{i}" for i in range(self.dialect.width))
        return f"(SELECT {cells} FROM (SELECT {_BETWEEN_BLANKS} AS fields FROM {rows}))"

    def file_starts(self) -> list[int]:
        """The first row of each file. Rows count from 0, without blank lines."""
        if len(self.paths) == 1:
            return [0]
        ends = self._fetch(f"SELECT row FROM numbered WHERE c0 = '{END}'")
        return [0, *(row - number for number, (row,) in enumerate(ends[:-1]))]

    def place(self, row: int) -> str:
        """The file and the line on which this row begins."""
        row += bisect_right(self.file_starts(), row) - 1
        return self._place(self._line_of(row))

    def check_line_breaks(self, rows: int) -> None:
        """Two stray quotes, such as ditto marks, can make one valid cell of the rows between them.

        `rows` is how many were read. A cell of two lines is far more often a real one, unless its
        last quote stands alone.
        """
        if rows == self.lines:
            return
        delimiter = self.dialect.delimiter
        for row, cells in self._with_line_breaks().items():
            lines = [line.split(delimiter) for line in delimiter.join(cells).split("\n") if line]
            if len(lines) < 2 or any(len(line) != len(cells) for line in lines):
                continue
            if len(lines) == 2 and not any("\n" in c and c.endswith(delimiter) for c in cells):
                continue
            if any(all(re.search("[0-9]", c) for c in each) for each in zip(*lines, strict=True)):
                raise InputError(
                    f"{self._place(self._line_of(row))}: this and the next lines can be read as "
                    f"{len(lines):,} rows, or as one row with a quoted cell. If they are several "
                    "rows, delete the quote in this line; otherwise save the table as Parquet"
                )

    def fault(self, error: Exception) -> InputError:
        """The first row that DuckDB cannot read, with its place and its cause."""
        import duckdb

        too_long = f"a row is longer than the limit of {limits.MOST_ROW_BYTES / 1e6:g} MB"
        first = "SELECT line_byte_position, error_type FROM reject_errors ORDER BY 1 LIMIT 1"
        try:
            with connect() as database:
                arguments = self.arguments | {"explain": True}
                database.execute(f"SELECT max(COLUMNS(*)) FROM {_READ}", arguments).fetchall()
                ((position, kind),) = database.execute(first).fetchall()
        except (duckdb.Error, ValueError):
            said = " ".join(str(error).split("Possible")[0].split())[:400]
            return InputError(f"{self.paths[0]}: cannot be read as a table: {said}")
        with self._file.open("rb") as file:
            line = next(n for n, text in enumerate(file) if (position := position - len(text)) < 0)
        cause = _FAULTS.get(kind, f"{too_long}, or a quote is not closed")
        return InputError(f"{self._place(line)}: {cause}")

    def _fetch(self, sql: str) -> list[tuple[Any, ...]]:
        """Run SQL over `numbered`, which still has the ends of the files."""
        numbered = f"SELECT *, row_number() OVER () - 1 AS row FROM {_READ}"
        with connect() as database:
            query = database.execute(f"WITH numbered AS ({numbered}) {sql}", self.arguments)
            return query.fetchall()

    def _with_line_breaks(self) -> dict[int, list[str]]:
        """The cells of each row of `numbered` that takes several lines."""
        if not self._is_csv:
            return {}
        cells = "concat(*COLUMNS('^c[0-9]+$'))"
        found = self._fetch(f"FROM numbered WHERE contains({cells}, chr(10))")
        return {row[-1]: [cell for cell in row[:-1] if cell is not None] for row in found}

    def _line_of(self, row: int) -> int:
        """The line of the whole text, from 0, on which this row of `numbered` begins."""
        breaks = {at: "".join(cells).count("\n") for at, cells in self._with_line_breaks().items()}
        with self._file.open("rb") as file:
            lines = enumerate(file)
            for at in range(row + 1):
                number = next(n for n, line in lines if line != b"\n")
                list(islice(lines, breaks.get(at, 0)))
        return number

    def _place(self, line: int) -> str:
        file = bisect_right(self._first_lines, line) - 1
        return f"{self.paths[file]}, line {line - self._first_lines[file] + 1}"


def _is_plain(path: Path) -> bool:
    """Whether DuckDB reads the same rows from the file itself as from its copy."""
    name = path.absolute().as_posix()  # DuckDB needs it as Unicode, and splits it at a backslash
    if path.suffix.lower() in PACKED or "\\" in name or not name.isprintable():
        return False
    last = b""
    with unpacked(path) as file:
        while block := file.read(_BLOCK):
            if b'"' in block or b"\r" in block or block.startswith(codecs.BOM_UTF8):
                return False
            last = block
    return last.endswith(b"\n")


@contextmanager
def open_text(paths: Sequence[Path], dialect: Dialect) -> Iterator[Text]:
    """The files' text, for the length of the block."""
    if len(paths) == 1 and _is_plain(paths[0]):
        yield Text(paths, dialect, None)
        return
    with ExitStack() as stack:
        try:
            scratch = stack.enter_context(tempfile.TemporaryDirectory())
            text = Text(paths, dialect, Path(scratch, "text"))
        except OSError as error:
            folder = f" {tempfile.tempdir}" if tempfile.tempdir else ""  # unset if none is usable
            raise InputError(
                f"{paths[0]}: is read through a copy, which cannot be written in the temporary "
                f"folder{folder}: {error.strerror}. Make room there, or set TMPDIR"
            ) from None
        yield text
