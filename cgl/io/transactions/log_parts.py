"""One table of a log: its rows, and what each of them tells about itself."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io.cells import PLAIN_TEXT, Frame, Source, is_json
from cgl.io.dates import with_dates_of_digits
from cgl.io.request import Data
from cgl.io.row_counts import RowCount
from cgl.io.tables import Table, open_table
from cgl.io.transactions.chains import ETHEREUM, chain_of
from cgl.io.transactions.labels import labels_in_log, no_labels
from cgl.io.transactions.layouts import (
    NEEDED,
    NO_TRANSFERS,
    UNKNOWN_STATUS,
    Layout,
    Scale,
    header_score,
    layout_of,
)
from cgl.io.transactions.repeats import NO_INDEX
from cgl.io.transactions.units import Unit

#: Why a row of a log is dropped. A row's `cause` counts these from 1, and is 0 if it is kept.
CAUSES = (*NO_TRANSFERS, "failed", "contract_creations", "repeated", "other_tokens", "other_chains")
FAILED, CREATION, REPEATED, OTHER_TOKEN, OTHER_CHAIN = range(len(NO_TRANSFERS) + 1, len(CAUSES) + 1)
_SERIAL_DATES = 36526, 73051  # the years 2000 to 2100


@dataclass
class Part:
    """One table, or several files with one header."""

    name: str
    rows: pd.DataFrame  # the needed columns, hash, index, cause and file
    files: list[RowCount]  # which `file` indexes
    units: list[tuple[str, Unit]]  # each with its chain
    unit: np.ndarray  # of each row, as a position among `units`
    scale: Scale
    labels: pd.Series
    failure_advice: str  # how to read the table otherwise, if too many rows seem to have failed
    headers: dict[str, str]  # by role


def read_parts(
    sources: list[Path] | Frame, data: Data, needs_labels: bool, notes: list[str]
) -> Iterator[Part]:
    """Thousands of small files are read in one go, where they begin with the same header."""
    groups: list[Source] = [sources] if isinstance(sources, Frame) else [*_alike(sources)]
    for group in groups:
        with open_table(group, partial(header_score, data=data)) as table:
            table.find_header()
            if table.above > 1 and isinstance(group, list) and len(group) > 1:
                groups += [[path] for path in group]  # what they share is only a title
            else:
                yield _read(table, data, needs_labels, notes)


def _alike(paths: list[Path]) -> list[list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        with path.open("rb") as file:
            line = file.readline(1 << 16).strip() if path.suffix.lower() in PLAIN_TEXT else b""
        groups[path if not line or line in b"[{" or is_json(path, line) else line].append(path)
    return list(groups.values())


def _read(table: Table, data: Data, needs_labels: bool, notes: list[str]) -> Part:
    layout = layout_of(table, data)
    columns = dict(layout.columns)
    flags = [role for role in ("from_label", "to_label") if role in columns]
    if flags and not needs_labels:
        shown = " and ".join(table.headers[columns.pop(role).position] for role in flags)
        notes.append(f"The labels in {shown} are ignored, since other labels were given.")
    if needs_labels and not flags:
        raise InputError(
            f"{table.name} holds transactions only: name the label file with --labels, or the "
            "log's own labels with --column from_label=NAME or --column to_label=NAME"
        )
    rows = table.read(columns)
    if "out" in rows:
        both = (rows["value"] > 0) & (rows["out"] > 0) & (rows["value"] != rows["out"])
        table.refuse(both, lambda _: "Value_IN and Value_OUT hold two different amounts")
        rows["value"] = np.maximum(rows["value"], rows["out"])
    headers = {role: table.headers[column.position] for role, column in columns.items()}
    if "status" in rows and (rows["status"] == UNKNOWN_STATUS).any():
        del rows["status"]
        notes.append(
            f"The column {headers['status']!r} holds words other than success and failure, so it "
            f"is ignored. To see the first such row, give --column status={headers['status']}."
        )
    if data.time_unit is None:
        rows["timestamp"] = _times(table, rows["timestamp"], columns["timestamp"].position, notes)
    files = table.row_counts()
    return Part(
        files[0].name + (" and the files with its header" if len(files) > 1 else ""),
        rows[NEEDED].assign(
            hash=rows.get("hash", np.uint64(0)),
            index=rows.get("index", NO_INDEX),
            cause=_causes(rows),
            file=table.file_of(rows.index),
        ),
        files,
        *_units(rows, layout),
        layout.scale,
        labels_in_log(table, rows) if needs_labels else no_labels(),
        _failure_advice(rows, headers),
        headers,
    )


def _times(table: Table, seconds: pd.Series, position: int, notes: list[str]) -> pd.Series:
    """What numbers stand for where no option gives their unit."""
    if len(seconds) and seconds.between(*_SERIAL_DATES).all():
        notes.append("The times look like a spreadsheet's day counts: give --time-unit serial.")
    seconds = with_dates_of_digits(seconds)
    if seconds.hasnans:
        cause = "that is no date, as the other rows are. If none is a date, give --time-unit"
        table.refuse_cell(seconds.isna().idxmax(), position, cause)
    return seconds


def _causes(rows: pd.DataFrame) -> np.ndarray:
    cause = np.zeros(len(rows), np.int8)
    cause[(rows["to"] == "").to_numpy()] = CREATION
    for name in {"status", "is_error", "error"}.intersection(rows.columns):
        cause[rows[name].to_numpy(bool)] = FAILED
    if "call_path" in rows:
        cause[rows.index.isin(_undone_calls(rows))] = FAILED
    if "trace" in rows:
        trace = rows["trace"].to_numpy()
        cause = np.where(trace > 0, trace, cause)
    return cause


def _undone_calls(rows: pd.DataFrame) -> list[int]:
    """A call that fails undoes the calls that it made, though a node gives them no error."""
    failing = rows["hash"][rows["error"] & (rows["hash"] != 0)]
    calls = rows[rows["hash"].isin(failing)]
    paths = [
        (transaction, *path.split())
        for transaction, path in zip(calls["hash"], calls["call_path"], strict=True)
    ]
    failed = {path for path, error in zip(paths, calls["error"], strict=True) if error}
    return [
        row
        for row, path in zip(calls.index, paths, strict=True)
        if any(path[:length] in failed for length in range(1, len(path)))
    ]


def _failure_advice(rows: pd.DataFrame, headers: dict[str, str]) -> str:
    if "error" in rows and rows["error"].any():
        return f" If the column {headers['error']!r} marks no failures, give --column error="
    if "status" not in rows:
        return ""
    return (
        f" If the column {headers['status']!r} is an error flag, in which 0 is success, give "
        f"--column is_error={headers['status']}. To ignore it, give --column status="
    )


def _units(rows: pd.DataFrame, layout: Layout) -> tuple[list[tuple[str, Unit]], np.ndarray]:
    """The table's units with their chains, and which of them each row has."""
    names = [name for name in ("chain", "token", "token_address", "decimals") if name in rows]
    if not names:
        return [(ETHEREUM, layout.coin)], np.broadcast_to(0, len(rows))
    codes = rows.groupby(names, sort=False).ngroup().to_numpy()
    found = []
    for row in rows[names].drop_duplicates().to_dict("records"):
        symbol, address = row.get("token", ""), row.get("token_address", "")
        raw = layout.scale == "raw" and row.get("decimals", -1) < 0
        unit = Unit.of(symbol, address, raw) if symbol or address else layout.coin
        found.append((chain_of(row.get("chain", "")), unit))
    return found, codes
