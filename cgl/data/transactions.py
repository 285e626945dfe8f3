"""Tables of transactions in any layout, as one clean table."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cgl.data import limits, values
from cgl.data.cells import PLAIN_TEXT, Frame, Source
from cgl.data.request import Data
from cgl.data.tables import Column, Table, bare, open_table
from cgl.data.values import Kind

#: What plain tables, XBlock, Etherscan and ethereum-etl call each column. The first found is taken.
_NAMES = {
    "from": ("from", "from_address"),
    "to": ("to", "to_address", "TxTo"),
    "timestamp": ("timestamp", "UnixTimestamp", "block_timestamp", "DateTime (UTC)"),
    "value": ("value", "Value_IN(ETH)", "amount"),
    "hash": ("hash", "Txhash", "Transaction Hash"),
    "status": ("receipt_status", "txreceipt_status", "status"),
    "is_error": ("isError",),
}
_NEEDED = ["from", "to", "timestamp", "value"]
_PLACE_IN_TRANSACTION = ("log_index", "trace_address")
_MORE_THAN_ALL_ETHER = 1e9
_SERIAL_DATES = 36526, 73051  # the years 2000 to 2100
_UNKNOWN_STATUS = 2


@dataclass(frozen=True)
class Transactions:
    """The rows that count, and what became of the others."""

    table: pd.DataFrame  # from, to, timestamp (Unix seconds), value (ether)
    dropped: dict[str, int]
    notes: list[str]


def read_transactions(sources: list[Path] | Frame, data: Data) -> Transactions:
    """Drop failed transactions, contract creations, and rows that repeat both hash and content."""
    notes: list[str] = []
    parts, rows = [], 0
    for table in _tables(sources, data):
        parts.append(_read(table, data, notes))
        limits.check_rows(f"{table.name}, with the files before it", rows := rows + len(parts[-1]))
    every = pd.concat(parts, ignore_index=True)
    parts.clear()
    failed = every["failed"].to_numpy()
    created = (every["to"] == "").to_numpy() & ~failed
    hashed = every["hash"][~(failed | created) & (every["hash"] != 0)]
    again = every.iloc[hashed.index[hashed.duplicated(keep=False)]].duplicated([*_NEEDED, "hash"])
    kept = ~(failed | created)
    kept[again.index[again]] = False
    dropped = {"failed": failed, "contract_creations": created, "repeated": again}
    table = every[_NEEDED] if kept.all() else every.loc[kept, _NEEDED]
    counts = {name: int(mask.sum()) for name, mask in dropped.items()}
    return Transactions(table, counts, list(dict.fromkeys(notes)))


def _tables(sources: list[Path] | Frame, data: Data) -> Iterator[Table]:
    """Thousands of small files are read in one go, where they begin with the same header."""
    wanted = [{bare(name) for name in _names(role, data)} for role in _NEEDED]
    groups: list[Source] = [sources] if isinstance(sources, Frame) else [*_alike(sources)]
    for group in groups:
        with open_table(group) as table:
            table.find_header(lambda row: sum(not n.isdisjoint(map(bare, row)) for n in wanted))
            if table.above > 1 and isinstance(group, list) and len(group) > 1:
                groups += [[path] for path in group]  # what they share is only a title
            else:
                yield table


def _alike(paths: list[Path]) -> list[list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        with path.open("rb") as file:
            line = file.readline(1 << 16).strip() if path.suffix.lower() in PLAIN_TEXT else b""
        groups[line or path].append(path)
    return list(groups.values())


def _names(role: str, data: Data) -> tuple[str, ...]:
    return (data.columns[role],) if role in data.columns else _NAMES[role]


def _read(table: Table, data: Data, notes: list[str]) -> pd.DataFrame:
    columns = _columns(table, data)
    rows = table.read(columns)
    if "out" in rows:
        both = (rows["value"] > 0) & (rows["out"] > 0) & (rows["value"] != rows["out"])
        table.refuse(both, lambda _: "Value_IN and Value_OUT hold two different amounts")
        rows["value"] = np.maximum(rows["value"], rows["out"])
    if "status" in rows and (rows["status"] == _UNKNOWN_STATUS).any():
        del rows["status"]
        notes.append(
            "The column 'status' holds words other than success and failure, so it is ignored. "
            "To see the first such row, give --column status=status."
        )
    if data.value_unit is None and rows["value"].max() > _MORE_THAN_ALL_ETHER:
        notes.append("Some amounts exceed all ether. If they are in wei, give --value-unit wei.")
    if data.time_unit is None and len(rows) and rows["timestamp"].between(*_SERIAL_DATES).all():
        notes.append("The times look like a spreadsheet's day counts: give --time-unit serial.")
    failed, digest = np.zeros(len(rows), bool), np.zeros(len(rows), np.uint64)
    for name in {"status", "is_error"}.intersection(rows.columns):
        failed |= rows[name].to_numpy(bool)
    if "hash" in rows:
        digest = rows["hash"].to_numpy()
        digest = digest + rows["index"].to_numpy() * (digest != 0) if "index" in rows else digest
    return rows[_NEEDED].assign(failed=failed, hash=digest)


def _columns(table: Table, data: Data) -> dict[str, Column]:
    found: dict[str, int] = {}
    for role in _NAMES:
        names = _names(role, data)
        if role in _NEEDED or data.columns.get(role):
            found[role] = table.need(*names, remedy=f". Name it with --column {role}=NAME")
        elif (position := table.find(*names)) is not None:
            found[role] = position
    called = {role: bare(table.headers[position]) for role, position in found.items()}
    if called["value"] == "valueineth":
        found["out"] = table.need("Value_OUT(ETH)")
    if "hash" in found and (position := table.find(*_PLACE_IN_TRANSACTION)) is not None:
        found["index"] = position
    etl = [called[role] for role in _NEEDED] == [
        "fromaddress",
        "toaddress",
        "blocktimestamp",
        "value",
    ]
    unit = data.value_unit or ("wei" if etl else "ether")
    amounts = values.amounts(unit, data.decimal, whole=etl and data.value_unit is None)
    status = values.STATUS
    plain = [called[role] for role in _NEEDED] == _NEEDED
    if plain and called.get("status") == "status" and "status" not in data.columns:
        # In a table of the user's own making, the word can mean anything.
        status = Kind(f"coalesce(({status.sql})::TINYINT, {_UNKNOWN_STATUS})", status.expected)
    kinds = {
        "from": [values.ADDRESS],
        "to": [values.RECEIVER],
        "timestamp": values.times(data.time_unit, data.decimal, data.date_order),
        "value": amounts,
        "out": amounts,
        "hash": [values.DIGEST],
        "index": [values.DIGEST],
        "status": [status],
        "is_error": [values.IS_ERROR],
    }
    return {role: Column(position, kinds[role]) for role, position in found.items()}
