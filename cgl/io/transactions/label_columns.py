"""Which columns of a table of labels hold the addresses and their labels.

Without a known header, the addresses are in the only column whose header ends in `address`, or in
the only column of Ethereum addresses. A block list, which has addresses and notes, lists phishing
accounts, and so does an explorer's page for a label. If one of its columns could be a label, such
as `category`, it is refused until `--column label=NAME` uses that column or `--column label=`
ignores it.
"""

import re
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io import values
from cgl.io.database import converted
from cgl.io.request import Data
from cgl.io.tables import Column, Table, bare, stacked
from cgl.io.text import HeaderScore
from cgl.io.transactions import log_values
from cgl.io.transactions.network import PHISHING

ADDRESS_HEADERS = ("address", "addresses", "account", "accounts", "wallet", "id")
LABEL_HEADERS = (
    *("label", "is_phishing", "phishing", "class", "flag"),
    *("label_status", "isp", "isPhi", "is_scam", "is_fraud"),
)
_ETHEREUM_ADDRESS = "0[xX][0-9a-fA-F]{40}"
#: Headers under which a list may tell its accounts apart, so that they are not all phishing.
_LIKE_A_LABEL = re.compile(
    r"label|class|type|categor|kind|status|flag|fraud|scam|phish|risk|score|verdict|role|group"
    r"|normal|benign|legit|white|safe|victim|^is|^y$|^target$"
)
#: An explorer's columns, in which 0 is an amount and not the label "normal".
_AMOUNTS = re.compile(r"balance(eth|usd)?|(txn?|transaction)s?count|txns|transactions")
_ROW_NUMBERS = ("", "unnamed0", "index", "id", "no")
_ALL_PHISHING = "if every listed address is phishing, give --column label="
_TOTALS = r"(?i)^(sum of [0-9,]+ |(grand )?(totals?|sum):?$)"
_TOTALS_WITHIN = 5  # a row of totals says so in one of this many first cells


def header_score(data: Data) -> HeaderScore:
    """How surely a row is the header of a table of labels."""
    return partial(_score, names=set(map(bare, _address_names(data))), data=data)


def label_columns(table: Table, data: Data) -> dict[str, Column]:
    """The column "address", which is empty in a row of totals, and "label" if there is one."""
    positions = _positions(table, data)
    first = range(min(_TOTALS_WITHIN, len(table.headers)))
    says_totals = " OR ".join(f"regexp_matches({table.text(p)}, '{_TOTALS}')" for p in first)
    address = table.text(positions["address"])
    totals = f"regexp_matches({address}, '{_TOTALS}') OR ({address} IS NULL AND ({says_totals}))"
    kinds = {
        "address": values.ADDRESS.unless(totals, "''"),
        "label": replace(
            log_values.LABEL, expected=f"{log_values.LABEL.expected}. Or, {_ALL_PHISHING}"
        ),
    }
    kinds["label"] = kinds["label"].unless(totals, str(PHISHING))
    return {name: Column(position, [kinds[name]], first) for name, position in positions.items()}


def _address_names(data: Data) -> tuple[str, ...]:
    return (data.columns["address"],) if "address" in data.columns else ADDRESS_HEADERS


def _score(row: list[str], names: set[str], data: Data) -> int:
    if not names.isdisjoint(map(bare, row)):
        return 2
    return int("address" not in data.columns and bool(_ending_in_address(row)))


def _positions(table: Table, data: Data) -> dict[str, int]:
    address = _address_names(data)
    label = (data.columns["label"],) if "label" in data.columns else LABEL_HEADERS
    loosely = "address" not in data.columns
    unknown_header = loosely and not any(map(header_score(data), table.head))
    if unknown_header and (found := _without_header(table)):
        return {"address": 0} if label == ("",) else found
    table.find_header()
    if unknown_header:
        _start_above_addresses(table)
    if (kind := table.other_kind()) and "Elliptic" in kind and "label" not in data.columns:
        raise InputError(f"{table.name}: is {kind}")
    position = table.find(*address)
    numbered = position is not None and bare(table.headers[position]) == "id"
    if loosely and (position is None or (numbered and table.find(*label) is None)):
        others = _ending_in_address(table.headers) or _holding_addresses(_cells(table))
        position = others[0] if len(others) == 1 else position
    if position is None:
        position = table.need(*address, remedy=". Name it with --column address=NAME")
    if "label" in data.columns:
        needed = label != ("",)
    else:
        needed = table.find(*label) is not None or not _is_block_list(table, position)
    if not needed:
        return {"address": position}
    remedy = f". Name it with --column label=NAME or, {_ALL_PHISHING}"
    return {"address": position, "label": table.need(*label, remedy=remedy)}


def _ending_in_address(row: list[str]) -> list[int]:
    """Where a header has names such as `banned_address`. A lone cell may be a title."""
    if sum(map(bool, row)) < 2 or any(re.fullmatch(values.HEX, cell) for cell in row):
        return []
    return [i for i, cell in enumerate(row) if bare(cell).endswith(("address", "addr"))]


def _cells(table: Table) -> pd.DataFrame:
    """Every cell below the header, with its column, its row and its text."""
    columns = table.stored(range(len(table.headers)))
    column, row = np.indices((len(columns), len(columns[0]))).reshape(2, -1)
    return pd.DataFrame({"column": column, "row": row, "text": stacked(columns).to_pandas()})


def _holding_addresses(cells: pd.DataFrame) -> list[int]:
    return cells["column"][cells["text"].str.fullmatch(_ETHEREUM_ADDRESS)].unique().tolist()


def _start_above_addresses(table: Table) -> None:
    """Where no header is known, it is the last filled row above the first address."""
    filled = [i for i, row in enumerate(table.head) if any(row)]
    for above, row in pairwise(filled):
        if any(re.fullmatch(_ETHEREUM_ADDRESS, cell) for cell in table.head[above]):
            return
        if any(re.fullmatch(_ETHEREUM_ADDRESS, cell) for cell in table.head[row]):
            table.start(above + 1, table.head[above])
            return


def _is_block_list(table: Table, address: int) -> bool:
    """Whether the table has one column of addresses, and nothing that could be a label."""
    if sum(map(bool, table.headers)) == 1:
        return True
    headers = list(map(bare, table.headers))
    own = headers[address]
    if re.search("normal|benign|legit|white|safe|victim", own) or own.startswith("0x"):
        return False
    cells = _cells(table)
    if set(_holding_addresses(cells)) - {address}:
        return False
    accounts = cells["text"][cells["column"] == address]
    listed = ~accounts.isin(["", table.headers[address]])
    listed &= ~accounts.str.match(_TOTALS.removeprefix("(?i)"), case=False)
    looked_at = np.array([not _AMOUNTS.fullmatch(header) for header in headers])
    looked_at[0] &= headers[0] not in _ROW_NUMBERS
    looked_at[address] = False
    cells = cells[looked_at[cells["column"]] & listed.to_numpy()[cells["row"]]]
    label = converted(cells["text"], log_values.LABEL.sql).to_numpy().astype(float)
    like_a_label = np.array([bool(_LIKE_A_LABEL.search(header)) for header in headers])
    # Under any other header, a column gives itself away by calling an account normal.
    telling = like_a_label[cells["column"]] | ~np.isnan(label)
    return not (telling & (label != PHISHING)).any()


def _without_header(table: Table) -> dict[str, int]:
    """One column of addresses, or two, with the labels second. Nothing if it is neither."""
    if table.has_own_header:
        table.start(0, table.head[0])
        return {"address": 0} if len(table.headers) == 1 else {}
    # Above hex addresses, a title or an unknown header stands out.
    hexes = [bool(row and re.fullmatch(values.HEX, row[0])) for row in table.head]
    above = hexes.index(True) if any(hexes) else 0
    if not all(
        is_hex or not any(row)
        for row, is_hex in zip(table.head[above:], hexes[above:], strict=True)
    ):
        above = 0
    width = max(i + 1 for row in table.head[above:] for i, cell in enumerate(row) if cell)
    if width > 2 or (width == 2 and (above or not any(hexes))):  # its 1 could mean "normal"
        return {}
    table.start(above, ["address", "label"][:width])
    return {name: i for i, name in enumerate(table.headers)}
