"""Timed edges with no labels, and the plain lists that hold them.

A text file with no header, as SNAP has them, holds `source target time` or
`source,target,rating,time`, divided by spaces, tabs, commas or semicolons. The rating is ignored.
It may be gzipped and unsorted, and may have comments that begin with `#` or `%`. A time is a number
in any unit, or a date such as `2018-04-03T12:00:00`. Self-loops are dropped.
"""

import gzip
import hashlib
import io
import json
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cgl.common.arrays import Features
from cgl.common.errors import InputError
from cgl.io import ids, limits
from cgl.io.row_counts import RowCount
from cgl.io.tables import bare
from cgl.io.values import HEX

#: What headers call each column, by the role that `--column` gives it.
_NAMES = {
    "from": ("source", "src", "from", "sender", "u", "fromnodeid", "fromaddress", "sourceid"),
    "to": ("target", "dst", "to", "receiver", "destination", "v", "i", "tonodeid", "toaddress"),
    "timestamp": ("time", "timestamp", "t", "ts", "unixts", "unixtime", "date", "datetime"),
}
_COMMENT = re.compile(rb"^[ \t]*[#%].*$", re.MULTILINE)
_FIRST_ROW = re.compile(rb"^[ \t]*[^\s#%].*$", re.MULTILINE)
_BOM = b"\xef\xbb\xbf"
_BLOCK = 1 << 18  # bytes


@dataclass(frozen=True, eq=False)
class EdgeList:
    """Rows in order of time, and nodes in order of their first row. No row is a self-loop."""

    names: np.ndarray  # [nodes]
    ends: np.ndarray  # [2, rows] source and target
    time: np.ndarray  # [rows]
    x: Features | None = None
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    inputs: tuple[RowCount, ...] = ()

    @classmethod
    def of(
        cls,
        name: str,
        names: np.ndarray,
        ends: np.ndarray,
        time: np.ndarray,
        x: Features | None = None,
    ) -> "EdgeList":
        """From rows in any order, whose `ends` are positions in `names`. Errors begin with `name`.

        Nodes that arrive at one time are in order of name, so no later row moves an earlier node.
        """
        apart = ends[0] != ends[1]
        count = RowCount(Path(name).name, len(time)).dropping(self_loops=np.sum(~apart))
        ends, time, names = ends[:, apart], time[apart], np.asarray(names).astype(str)
        if not len(time):
            raise InputError(f"{name}: has no edge between two different nodes")
        if not np.isfinite(time).all():
            raise InputError(f"{name}: the time of an edge is not finite")
        if time.min() == time.max():
            raise InputError(
                f"{name}: all edges have the same time, so there is no later edge to predict"
            )
        first = np.full(len(names), len(time))
        moment = np.unique(time, return_inverse=True)[1]
        for each in ends:
            np.minimum.at(first, each, moment)
        order = np.lexsort((names, first))[: np.count_nonzero(first < len(time))]
        number = np.empty(len(names), np.int32)
        number[order] = np.arange(len(order))
        ends = number[ends]
        rows = np.lexsort((ends[0].astype(np.int64) * len(order) + ends[1], moment))
        features = None if x is None else x[order]
        return cls(
            np.array(names[order].tolist()), ends[:, rows], time[rows], features, inputs=(count,)
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, whatever file it came from."""
        digest, x = hashlib.sha256(json.dumps(self.names.tolist()).encode()), self.x
        features = (x.data, x.indices, x.indptr) if isinstance(x, csr_array) else (x,)
        for array in (self.ends, self.time.astype(np.float64), *features):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def counts(self) -> dict[str, int]:
        """How many nodes and rows it has."""
        return {"nodes": len(self.names), "timed edges": len(self.time)}


def first_row(path: Path) -> list[str]:
    """The cells of a text file's first line that is no comment."""
    found = _FIRST_ROW.search(_content(path, head_only=True))
    line = found[0].decode(errors="replace").strip() if found else ""
    return [cell.strip(' "') for cell in re.split(_separator(line), line)] if line else []


def read_text(path: Path, columns: Mapping[str, str]) -> EdgeList:
    """`source target time` or `source target rating time`, or else the columns of a header."""
    content, head = _COMMENT.sub(b"", _content(path)), first_row(path)
    if not (found := _FIRST_ROW.search(content)):
        raise InputError(f"{path}: has no rows")
    has_header = not _is_time(head[-1]) or _position(head, "from", columns) is not None
    if not has_header and len(head) not in (3, 4):
        cause = "no times" if len(head) < 3 else f"{len(head)} columns and no header"
        raise InputError(
            f"{path}: has {cause}; write `source target time` or `source,target,rating,time`"
        )
    positions = _positions(str(path), head, columns) if has_header else [0, 1, len(head) - 1]
    above = content.count(b"\n", 0, found.start()) + has_header
    try:
        table = pd.read_csv(
            io.BytesIO(content),
            sep=_separator(found[0].decode(errors="replace").strip()),
            header=None,
            names=range(len(head) + 1),  # the last catches a row with a cell too many
            skiprows=above,
            dtype="str",
            na_filter=False,
            skip_blank_lines=False,
        )
    except (pd.errors.ParserError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: cannot be read as a list of edges ({error})".strip()) from None
    del content, found

    def place(row: int) -> str:
        return f"{path}, line {above + row + 1}"

    if not isinstance(table.index, pd.RangeIndex):  # pandas makes an index of surplus cells
        raise InputError(f"{place(0)}: has more than the {len(head)} cells of the header")
    filled = table.fillna("").apply(lambda column: column.str.strip() != "")
    if (surplus := filled[len(head)]).any():
        raise InputError(f"{place(surplus.idxmax())}: has more than {len(head)} cells")
    return _edge_list(str(path), table.loc[filled.any(axis=1), positions], place)


def read_frame(name: str, frame: pd.DataFrame, columns: Mapping[str, str]) -> EdgeList:
    """A table whose columns have names."""
    positions = _positions(name, list(map(str, frame.columns)), columns)
    table = frame.iloc[:, positions].reset_index(drop=True)
    return _edge_list(name, table, lambda row: f"{name}, data row {row + 1}")


def names_ends(header: Sequence[str], columns: Mapping[str, str]) -> bool:
    """Whether this is a header with a column of sources and one of targets."""
    return all(_position(header, role, columns) is not None for role in ("from", "to"))


def _edge_list(name: str, table: pd.DataFrame, place: Callable[[int], str]) -> EdgeList:
    """From the columns of the sources, the targets and the times."""
    limits.check_rows(name, len(table))
    if table.empty:
        raise InputError(f"{name}: has no rows below its header")
    texts = [table.iloc[:, end].astype("str").fillna("").str.strip() for end in (0, 1)]
    whole = ids.whole_ids(texts)
    for column, what in zip(whole, ("source", "target"), strict=True):
        if column.hasnans:
            raise InputError(f"{place(column.isna().idxmax())}: {ids.ROUNDED}")
        if (empty := column == "").any():
            raise InputError(f"{place(empty.idxmax())}: has no {what}")
    ends, spelt = pd.factorize(pd.concat(whole))
    same, names = pd.factorize(spelt.where(~spelt.str.fullmatch(HEX), spelt.str.lower()))
    time = _times(table.iloc[:, 2], place)
    return EdgeList.of(name, names.to_numpy(), same[ends].reshape(2, -1), time)


def _times(column: pd.Series, place: Callable[[int], str]) -> np.ndarray:
    """Numbers, or dates as in ISO 8601. Only their order matters, so they need no unit."""
    is_date = pd.api.types.is_datetime64_any_dtype(column)
    if is_date or not _is_number(str(column.iloc[0])):
        dates = pd.to_datetime(column, format="ISO8601", utc=True, errors="coerce")
        times = (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    else:
        times = pd.to_numeric(column, errors="coerce").astype(np.float64)
    if (bad := ~np.isfinite(times)).any():
        row = bad.idxmax()
        found = (
            "no time" if pd.isna(column[row]) or column[row] == "" else f"the time {column[row]!r}"
        )
        raise InputError(
            f"{place(row)}: has {found[:80]}; all times must be numbers, or all be dates such as "
            "2018-04-03T12:00:00"
        )
    return times.to_numpy()


def _positions(name: str, header: Sequence[str], columns: Mapping[str, str]) -> list[int]:
    found = []
    for role, what in zip(_NAMES, ("sources", "targets", "times"), strict=True):
        if (position := _position(header, role, columns)) is None:
            raise InputError(
                f"{name}: has no {what}; its columns are {[each[:60] for each in header[:30]]}. "
                f"Name the column with --column {role}=NAME"
            )
        found.append(position)
    return found


def _position(header: Sequence[str], role: str, columns: Mapping[str, str]) -> int | None:
    plain = list(map(bare, header))
    wanted = [bare(columns[role])] if role in columns else _NAMES[role]
    return next((plain.index(each) for each in wanted if each in plain), None)


def _is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _is_time(text: str) -> bool:
    return _is_number(text) or bool(re.match(r"\d{4}-\d\d-\d\d", text))


def _separator(line: str) -> str:
    if marks := [mark for mark in "\t;," if mark in line]:
        return marks[0]
    return r"\s+"


def _content(path: Path, head_only: bool = False) -> bytes:
    blocks: list[bytes] = []
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            while not (head_only and blocks) and (block := file.read(_BLOCK)):
                blocks.append(block)
                limits.check_bytes(str(path), len(blocks) * _BLOCK, limits.MOST_EDGE_LIST_BYTES)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read ({error})") from None
    return b"".join(blocks).removeprefix(_BOM)
