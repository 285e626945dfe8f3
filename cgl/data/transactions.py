"""Tables of transactions in any layout, as one clean table."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from cgl.data import limits, units
from cgl.data.cells import PLAIN_TEXT, Frame, Source, is_json
from cgl.data.labels import labels_in_log, merged, no_labels
from cgl.data.layouts import (
    MORE_THAN_ALL_ETHER,
    NEEDED,
    NO_TRANSFERS,
    UNKNOWN_STATUS,
    Layout,
    Scale,
    header_merit,
    layout_of,
)
from cgl.data.network import PHISHING
from cgl.data.request import Data
from cgl.data.tables import Table, open_table
from cgl.data.units import Unit
from cgl.errors import InputError

#: Why a row is dropped, in words. A row's `cause` counts these from 1, and is 0 if it is kept.
CAUSES = {
    "delegatecall": "of the type delegatecall (which moves no ether)",
    "callcode": "of the type callcode (which moves no ether)",
    "staticcall": "of the type staticcall (which moves no ether)",
    "reward": "of the type reward (which has no sender)",
    "genesis": "of the type genesis (which has no sender)",
    "failed": "failed",
    "contract_creations": "with no receiver (contract creations)",
    "repeated": "that repeat both hash and content",
    "other_tokens": "of other tokens",
}
_ALWAYS_COUNTED = ("failed", "contract_creations", "repeated")
_FAILED, _CREATION, _REPEATED, _OTHER_TOKEN = range(len(NO_TRANSFERS) + 1, len(CAUSES) + 1)
_SERIAL_DATES = 36526, 73051  # the years 2000 to 2100
_MOST_WARNINGS = 3


@dataclass(frozen=True)
class Transactions:
    """The rows that count, and what became of the others."""

    table: pd.DataFrame  # from, to, timestamp (Unix seconds), value
    unit: str  # of the values
    labels: pd.Series  # those that stand in the log itself, if they were asked for
    dropped: dict[str, int]
    notes: list[str]


@dataclass
class _Part:
    """One table, or several files with one header."""

    name: str
    rows: pd.DataFrame  # the needed columns, hash and cause
    units: list[Unit]
    unit: np.ndarray  # of each row, as a position among `units`
    scale: Scale
    labels: pd.Series
    status_column: str | None


def read_transactions(
    sources: list[Path] | Frame, data: Data, name: str, needs_labels: bool
) -> Transactions:
    """Keep the successful transfers of one token, each once. `name` stands for all the sources."""
    notes: list[str] = []
    parts, count = [], 0
    for table, files in _tables(sources, data):
        parts.append(_read(table, files, data, needs_labels, notes))
        count += len(parts[-1].rows)
        limits.check_rows(f"{table.name}, with the files before it", count)
    if not count:
        raise InputError(f"{name}: has no rows below its header")
    unit = _keep_one_token(parts, data, name)
    every = pd.concat([part.rows for part in parts], ignore_index=True)
    cause = every["cause"].to_numpy(copy=True)
    hashed = every["hash"][(cause == 0) & (every["hash"] != 0)]
    again = every.iloc[hashed.index[hashed.duplicated(keep=False)]].duplicated([*NEEDED, "hash"])
    cause[again.index[again]] = _REPEATED
    if cause.all():
        advice = _status_advice(parts[0], cause)
        raise InputError(f"{name}: every row was dropped: {in_words(_counts(cause))}.{advice}")
    notes = _warnings(parts, cause) + notes
    labels = no_labels()
    for part in parts if needs_labels else []:
        labels = merged(labels, part.labels, f"{part.name} and the files before it")
    scales = {part.scale for part in parts}
    parts.clear()
    table = every.loc[cause == 0, NEEDED] if cause.any() else every[NEEDED]
    notes += _scale_notes(unit, scales, table["value"].max(), data)
    phishing = labels[labels == PHISHING]
    return Transactions(table, str(unit), phishing, _counts(cause), list(dict.fromkeys(notes)))


def in_words(dropped: Mapping[str, int]) -> str:
    """The counts of dropped rows, as a part of a sentence."""
    return ", ".join(f"{count:,} {CAUSES[cause]}" for cause, count in dropped.items() if count)


def _counts(cause: np.ndarray) -> dict[str, int]:
    found = np.bincount(cause[cause > 0], minlength=len(CAUSES) + 1)[1:].tolist()
    counts = dict(zip(CAUSES, found, strict=True))
    return {key: counts[key] for key in _ALWAYS_COUNTED} | {k: n for k, n in counts.items() if n}


def _keep_one_token(parts: list[_Part], data: Data, name: str) -> Unit:
    """Mark the rows of all other tokens as dropped."""
    rows: Counter[Unit] = Counter()
    for part in parts:
        counts = np.bincount(part.unit).tolist() if len(part.units) > 1 else [len(part.rows)]
        for unit, count in zip(part.units, counts, strict=False):
            rows[unit] += count
    chosen = units.choose(+rows, data.token, name)
    for part in parts:
        others = np.array([unit not in chosen for unit in part.units], bool)
        if others.any():
            part.rows.loc[others[part.unit], "cause"] = _OTHER_TOKEN
    return next((unit for unit in chosen if unit.symbol), chosen[0])


def _warnings(parts: list[_Part], cause: np.ndarray) -> list[str]:
    """One for each table that lost most of its rows, not counting those that --token left out."""
    warnings = []
    ends = np.cumsum([len(part.rows) for part in parts])
    for part, own in zip(parts, np.split(cause, ends[:-1]), strict=True):
        own = own[own != _OTHER_TOKEN]
        if (lost := np.count_nonzero(own)) > len(own) / 2:
            warnings.append(
                f"WARNING: most rows of {part.name} were dropped, {lost:,} of {len(own):,}: "
                f"{in_words(_counts(own))}.{_status_advice(part, own)}"
            )
    if (more := len(warnings) - _MOST_WARNINGS) > 0:
        warnings[_MOST_WARNINGS:] = [f"WARNING: so were most rows of {more:,} more files."]
    return warnings


def _status_advice(part: _Part, cause: np.ndarray) -> str:
    if part.status_column is None or not (cause == _FAILED).any():
        return ""
    return (
        f" If the column {part.status_column!r} is an error flag, in which 0 is success, give "
        f"--column is_error={part.status_column}. To ignore it, give --column status="
    )


def _scale_notes(unit: Unit, scales: set[Scale], largest: float, data: Data) -> list[str]:
    if unit.raw:
        return [
            "The amounts are in the token's smallest unit, since the file does not give its "
            "decimals. To count whole tokens, give --token-decimals."
        ]
    if data.token_decimals and "exported" in scales:
        return ["An explorer's export counts whole tokens, so it ignores --token-decimals."]
    if "unknown" not in scales or largest <= MORE_THAN_ALL_ETHER:
        return []
    if unit == Unit():
        return ["Some amounts exceed all ether. If they are in wei, give --value-unit wei."]
    return [
        "Some amounts exceed a billion. If they are in a token's smallest unit, give "
        "--token-decimals."
    ]


def _tables(sources: list[Path] | Frame, data: Data) -> Iterator[tuple[Table, int]]:
    """Each table, with its number of files.

    Thousands of small files are read in one go, where they begin with the same header.
    """
    groups: list[Source] = [sources] if isinstance(sources, Frame) else [*_alike(sources)]
    for group in groups:
        files = group if isinstance(group, list) else []
        with open_table(group) as table:
            table.find_header(partial(header_merit, data=data))
            if table.above > 1 and len(files) > 1:
                groups += [[path] for path in files]  # what they share is only a title
            else:
                yield table, len(files)


def _alike(paths: list[Path]) -> list[list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        with path.open("rb") as file:
            line = file.readline(1 << 16).strip() if path.suffix.lower() in PLAIN_TEXT else b""
        groups[path if not line or line in b"[{" or is_json(path, line) else line].append(path)
    return list(groups.values())


def _read(table: Table, files: int, data: Data, needs_labels: bool, notes: list[str]) -> _Part:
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
    status = table.headers[columns["status"].position] if "status" in rows else None
    if status and (rows["status"] == UNKNOWN_STATUS).any():
        del rows["status"]
        notes.append(
            f"The column {status!r} holds words other than success and failure, so it is ignored. "
            f"To see the first such row, give --column status={status}."
        )
    if data.time_unit is None and len(rows) and rows["timestamp"].between(*_SERIAL_DATES).all():
        notes.append("The times look like a spreadsheet's day counts: give --time-unit serial.")
    digest = np.zeros(len(rows), np.uint64)
    if "hash" in rows:
        digest = rows["hash"].to_numpy()
        digest = digest + rows["index"].to_numpy() * (digest != 0) if "index" in rows else digest
    return _Part(
        Path(table.name).name + (" and the files with its header" if files > 1 else ""),
        rows[NEEDED].assign(hash=digest, cause=_causes(rows)),
        *_units(rows, layout),
        layout.scale,
        labels_in_log(table, rows) if needs_labels else no_labels(),
        status if "status" in rows else None,
    )


def _causes(rows: pd.DataFrame) -> np.ndarray:
    cause = np.zeros(len(rows), np.int8)
    cause[(rows["to"] == "").to_numpy()] = _CREATION
    for name in {"status", "is_error"}.intersection(rows.columns):
        cause[rows[name].to_numpy(bool)] = _FAILED
    if "trace" in rows:
        trace = rows["trace"].to_numpy()
        cause = np.where(trace > 0, trace, cause)
    return cause


def _units(rows: pd.DataFrame, layout: Layout) -> tuple[list[Unit], np.ndarray]:
    """The table's units, and which of them each row has."""
    names = [name for name in ("token", "token_address", "decimals") if name in rows]
    if not names:
        return [layout.coin], np.broadcast_to(0, len(rows))
    codes = rows.groupby(names, sort=False).ngroup().to_numpy()
    found = []
    for row in rows[names].drop_duplicates().to_dict("records"):
        symbol, address = row.get("token", ""), row.get("token_address", "")
        raw = layout.scale == "raw" and row.get("decimals", -1) < 0
        found.append(Unit.of(symbol, address, raw) if symbol or address else layout.coin)
    return found, codes
