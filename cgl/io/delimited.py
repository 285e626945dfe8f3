"""Where the cells of a CSV file begin and end.

There is one dialect, that of RFC 4180. A cell is quoted if it begins and ends with `"` and doubles
every `"` between them. Any other quote, apostrophe or backslash is part of the text.
So is a carriage return within a line, which pandas leaves unquoted, unless lines end with those.

The text must be in UTF-8. The delimiter is the comma, semicolon, tab or `|` that splits the header
into known names. Line ends, a byte-order mark, a title above the header and empty rows need no
option. If two stray quotes would make one cell of several whole rows, the file is refused.
"""

import codecs
import mmap
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from cgl.common.errors import InputError
from cgl.io import limits

HEAD_ROWS = 100  # the header is among this many rows
_HEAD_BYTES = 1 << 18
_DELIMITERS = (b",", b";", b"\t", b"|")
_QUOTED = rb'"[^"]*+(?:""[^"]*+)*"'
_LINE_END = re.compile(rb"\r*+\n|\r")
_LONE_RETURN = rb"\r\r*+(?!\n|\Z)"
_ODD_RETURNS = rb"\r(?!\n)\r*"  # a file that Windows has translated twice ends its lines with two
_REST_OF_LINE = re.compile(rb"[^\r\n]*")
_DIGIT = re.compile(rb"[0-9]")

#: How well a row would do as the header. 0 means that it names no known column.
Merit = Callable[[list[str]], int]


class Delimited:
    """The bytes of one file, read with one delimiter."""

    def __init__(self, name: Path, content: mmap.mmap, delimiter: bytes) -> None:
        self._name, self._content, self.delimiter = name, content, delimiter
        self._start = len(codecs.BOM_UTF8) if content[:3] == codecs.BOM_UTF8 else 0
        first_end = _LINE_END.search(content)
        self._line_end = b"\r" if first_end and first_end[0] == b"\r" else b"\n"
        mark = re.escape(delimiter)
        inside = rb"[^%b\r\n]" % mark
        text = rb"(?:%b++|%b)" % (inside, _LONE_RETURN) if self._line_end == b"\n" else inside
        cell = rb"(?: *+(%b) *+(?!%b)|%b*)" % (_QUOTED, text, text)
        self._cell = re.compile(cell)
        self._row = re.compile(rb"(?=%b|%b)%b(?:%b%b)*" % (text, mark, cell, mark, cell))
        # Passes many ordinary quoted cells in one call. The bound keeps the matcher's stack small.
        ordinary = rb'[^"]*+(?<!%b)"[^"\r\n]*+"(?!%b)' % (inside, inside)
        self._ordinary = re.compile(rb"(?:%b){0,1000}" % ordinary)

    def head(self) -> list[list[str]]:
        """The first rows that are not blank lines."""
        rows = []
        for row in islice(self._rows(), HEAD_ROWS):
            if row.start() > _HEAD_BYTES:
                break
            self._check_size(row)
            cells: list[str] = []
            at = row.start()
            while at <= row.end() and len(cells) <= limits.MOST_COLUMNS:
                cell = self._cell_at(at)
                cells.append((cell[1][1:-1] if cell[1] else cell[0]).decode(errors="replace"))
                at = cell.end() + 1
            rows.append([cell.strip() for cell in cells])
        return rows

    def line_of_row(self, row: int) -> int:
        """The line, from 1, on which this row begins. Rows count from 0, without blank lines."""
        return self._line(next(islice(self._rows(), row, None)).start())

    def check_row_sizes(self) -> None:
        """Raise `InputError` for the first row that is longer than the limit."""
        for row in self._rows():
            self._check_size(row)

    def write_regular(self, target: Path, width: int) -> bool:
        """Write a copy that every CSV parser reads alike, unless this file is such a one already.

        Returns whether it wrote one. `width` is the header's number of cells.
        """
        changes = self._irregular(width)
        if (first := next(changes, None)) is None:
            return False
        with target.open("wb") as file, memoryview(self._content) as content:
            done = 0
            for odd, regular in chain([first], changes):
                file.writelines([content[done : odd.start()], regular])
                done = odd.end()
            file.write(content[done:])
        return True

    def _irregular(self, width: int) -> Iterator[tuple[re.Match[bytes], bytes]]:
        """Cells that lack quotes or have spaces around them, and odd line ends, with their fix."""
        content, at = self._content, self._start
        returns = self._line_end == b"\n" and re.search(_ODD_RETURNS, content)
        sought = re.compile(b'"|' + _ODD_RETURNS if returns else b'"')
        while special := sought.search(content, at):
            before, after = special.start() - 1, special.end()
            around = content[before : before + 1], content[after : after + 1]
            if special[0] != b'"' and (b"\n" in around or after == len(content)):
                yield special, b""
                at = after
                continue
            ordinary = not returns and self._ordinary.match(content, special.start())
            if ordinary and ordinary[0]:
                at = ordinary.end()
                continue
            begin = self._after_last(at, special.start(), self.delimiter, b"\n", self._line_end)
            cell = self._cell_at(begin)
            at = cell.end()
            if cell[1] is None:
                if at == len(content) and cell[0].startswith(b'"') and cell[0].count(b'"') == 1:
                    raise InputError(
                        f"{self._name}, line {self._line(begin)}: ends in a quote that is not "
                        "closed; is the file cut off?"
                    )
                yield cell, b'"%b"' % cell[0].replace(b'"', b'""')
                continue
            if _LINE_END.search(cell[1]):
                self._check_swallowed_rows(cell, width)
            if cell[1] != cell[0]:
                yield cell, cell[1]

    def _check_swallowed_rows(self, cell: re.Match[bytes], width: int) -> None:
        """Two stray quotes, such as ditto marks, can make one valid cell of the rows between them.

        A cell of two lines is far more often a real one, unless its last quote stands alone.
        """
        inner = cell[1][1:-1].splitlines()
        if inner[-1].count(self.delimiter) >= width or (
            len(inner) < 3 and not inner[-1].endswith(self.delimiter)
        ):
            return
        begin = self._content.rfind(self._line_end, 0, cell.start()) + 1
        rest = _REST_OF_LINE.match(self._content, cell.end())
        lines = self._content[begin : rest.end() if rest else None].splitlines()
        rows = [line.split(self.delimiter) for line in lines if line]
        if len(rows) < 2 or any(len(row) != width for row in rows):
            return
        if any(all(map(_DIGIT.search, column)) for column in zip(*rows, strict=True)):
            first = self._line(cell.start())
            raise InputError(
                f"{self._name}, lines {first} to {first + len(lines) - 1}: can be read as "
                f"{len(rows):,} rows, or as one row with a quoted cell. If they are several rows, "
                f"delete the quote on line {first}; otherwise save the table as Parquet"
            )

    def _rows(self) -> Iterator[re.Match[bytes]]:
        at = self._start
        while row := self._row.search(self._content, at):
            yield row
            at = row.end()

    def _cell_at(self, begin: int) -> re.Match[bytes]:
        cell = self._cell.match(self._content, begin)
        assert cell is not None  # a cell may be empty
        return cell

    def _after_last(self, start: int, end: int, *marks: bytes) -> int:
        for mark in marks:
            start = max(start, self._content.rfind(mark, start, end) + 1)
        return start

    def _line(self, position: int) -> int:
        return 1 + sum(1 for _ in re.compile(self._line_end).finditer(self._content, 0, position))

    def _check_size(self, row: re.Match[bytes]) -> None:
        if row.end() - row.start() > limits.MOST_ROW_BYTES:
            raise InputError(
                f"{self._name}, line {self._line(row.start())}: the row is longer than the limit "
                f"of {limits.MOST_ROW_BYTES / 1e6:g} MB; save the table as Parquet"
            )


@contextmanager
def open_delimited(name: Path, path: Path, delimiter: bytes) -> Iterator[Delimited]:
    """The file at `path`, which must not be empty. Messages call it `name`."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield Delimited(name, content, delimiter)


def find_delimiter(name: Path, path: Path, merit: Merit) -> tuple[bytes, int, int]:
    """The delimiter that gives the best header, and the widths of that and of the widest first row.

    The header decides, so that no text in the rows can. Where no row names a known column, the
    delimiter that splits most of the first rows is taken.
    """
    options = []
    for delimiter in _DELIMITERS:
        with open_delimited(name, path, delimiter) as text:
            rows = text.head() or [[]]
        header = max(rows, key=lambda row: (merit(row), len(row) > 1))
        known = merit(header)
        split = 0 if known and len(header) == 1 else sum(len(row) > 1 for row in rows)
        options.append(((known, split), delimiter, len(header), max(map(len, rows))))
    _, delimiter, header_width, widest = max(options, key=lambda each: each[0])
    limits.check_columns(str(name), header_width)
    return delimiter, header_width, min(widest, header_width + HEAD_ROWS)
