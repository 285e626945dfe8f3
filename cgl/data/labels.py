"""Labels: a table of addresses and classes, a list of phishing addresses, or columns of a log."""

import re
from itertools import pairwise

import pandas as pd

from cgl.data import values
from cgl.data.cells import Source
from cgl.data.network import PHISHING, UNLABELLED
from cgl.data.request import Data
from cgl.data.tables import Column, Table, bare, open_table
from cgl.errors import InputError

_ADDRESS = ("address", "addresses", "account", "accounts", "wallet", "id")
_LABEL = (
    *("label", "is_phishing", "phishing", "class", "flag"),
    *("label_status", "isp", "isPhi", "is_scam", "is_fraud"),
)
_ETHEREUM_ADDRESS = "0[xX][0-9a-fA-F]{40}"
#: Headers under which a list may tell its accounts apart, so that they are not all phishing.
_LIKE_A_LABEL = re.compile(
    r"label|class|type|categor|kind|status|flag|fraud|scam|phish|risk|score|verdict|role|group"
    r"|normal|benign|legit|white|safe|victim|^is|^y$|^target$"
)
_ROW_NUMBERS = ("", "unnamed0", "index", "id", "no")
_REMEDY = (
    ". Name it with --column label=NAME or, if every listed address is phishing, "
    "give --column label="
)


def read_labels(source: Source, data: Data, notes: list[str]) -> pd.Series:
    """1 or 0 by address. Raises `InputError` for an address with two labels."""
    with open_table(source) as table:
        rows = table.read(_columns(table, data))
        if rows.empty:
            raise InputError(f"{table.name}: lists no address")
        if "label" not in rows:
            rows["label"] = PHISHING
            if sum(map(bool, table.headers)) > 1 and "label" not in data.columns:
                notes.append(
                    "The list of accounts has no column of labels, so every one of them "
                    "counts as phishing."
                )
        rows = rows[rows["label"] != UNLABELLED].drop_duplicates()
        if rows.empty:
            raise InputError(f"{table.name}: every account that it lists is unlabelled")
        if len(repeated := rows["address"][rows["address"].duplicated()]):
            first, second = rows.index[rows["address"] == repeated.iloc[0]]
            raise InputError(
                f"{table.name}, data rows {first} and {second}: "
                f"{repeated.iloc[0]} has two different labels"
            )
    return rows.set_index("address")["label"]


def labels_in_log(table: Table, rows: pd.DataFrame) -> pd.Series:
    """1 or 0 by address, from `from_label` and `to_label`. Each account must keep its label."""
    ends = [
        rows[[end, f"{end}_label"]].set_axis(["address", "label"], axis=1).drop_duplicates()
        for end in ("from", "to")
        if f"{end}_label" in rows
    ]
    given = pd.concat(ends).sort_index(kind="stable").drop_duplicates()
    given = given[(given["label"] != UNLABELLED) & (given["address"] != "")]
    if len(repeated := given["address"][given["address"].duplicated()]):
        raise InputError(
            f"{table.place(repeated.index[0])}: {repeated.iloc[0]} has two different labels; "
            "the columns must label accounts, not transactions"
        )
    return given.set_index("address")["label"]


def no_labels() -> pd.Series:
    """An empty set of labels."""
    return pd.Series([], pd.Index([], "str"), int)


def merged(known: pd.Series, more: pd.Series, where: str) -> pd.Series:
    """Both sets of labels, which must agree."""
    both = pd.concat([known, more]).rename_axis("address").rename("label")
    rows = both.reset_index().drop_duplicates()
    if len(repeated := rows["address"][rows["address"].duplicated()]):
        raise InputError(f"{where}: {repeated.iloc[0]} has two different labels")
    return rows.set_index("address")["label"]


def plain_ids(names: pd.Series) -> pd.Series:
    """As `values.ADDRESS`, for ids that come from no table."""
    names = names.astype("str").str.strip().str.normalize("NFC")
    return names.mask(names.str.fullmatch(values.HEX), names.str.lower())


def _columns(table: Table, data: Data) -> dict[str, Column]:
    address = (data.columns["address"],) if "address" in data.columns else _ADDRESS
    label = (data.columns["label"],) if "label" in data.columns else _LABEL
    wanted = set(map(bare, address))
    loosely = "address" not in data.columns

    def merit(row: list[str]) -> int:
        if not wanted.isdisjoint(map(bare, row)):
            return 2
        return int(loosely and bool(_ending_in_address(row)))

    if loosely and not any(map(merit, table.head)) and (found := _without_header(table)):
        return found
    table.find_header(merit)
    if loosely and not any(map(merit, table.head)):
        _start_above_addresses(table)
    if (kind := table.other_kind()) and "Elliptic" in kind and "label" not in data.columns:
        raise InputError(f"{table.name}: is {kind}")
    position = table.find(*address)
    numbered = position is not None and bare(table.headers[position]) == "id"
    if loosely and (position is None or (numbered and table.find(*label) is None)):
        others = _ending_in_address(table.headers) or _holding_addresses(table)
        position = others[0] if len(others) == 1 else position
    if position is None:
        position = table.need(*address, remedy=". Name it with --column address=NAME")
    columns = {"address": Column(position, [values.ADDRESS])}
    if "label" in data.columns:
        needed = label != ("",)
    else:
        needed = table.find(*label) is not None or not _is_block_list(table, position)
    if needed:
        columns["label"] = Column(table.need(*label, remedy=_REMEDY), [values.LABEL])
    return columns


def _ending_in_address(row: list[str]) -> list[int]:
    """Where a header has names such as `banned_address`. A lone cell may be a title."""
    if sum(map(bool, row)) < 2 or any(re.fullmatch(values.HEX, cell) for cell in row):
        return []
    return [i for i, cell in enumerate(row) if bare(cell).endswith(("address", "addr"))]


def _holding_addresses(table: Table) -> list[int]:
    return [
        position
        for position in range(len(table.headers))
        if table.any_row(
            f"regexp_full_match({table.text(position)}, '{_ETHEREUM_ADDRESS}')", position
        )
    ]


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
    own = bare(table.headers[address])
    if re.search("normal|benign|legit|white|safe|victim", own) or own.startswith("0x"):
        return False
    if set(_holding_addresses(table)) - {address}:
        return False
    for position, header in enumerate(table.headers):
        if position == address or (position == 0 and bare(header) in _ROW_NUMBERS):
            continue
        label = values.LABEL.over(table.text(position))
        if not _LIKE_A_LABEL.search(bare(header)):
            # Under any other header, a column gives itself away by calling an account normal.
            doubt = f"{label} != {PHISHING}"
        else:
            doubt = f"{label} IS DISTINCT FROM {PHISHING}"
        if table.any_row(doubt, address, position):
            return False
    return True


def _without_header(table: Table) -> dict[str, Column]:
    """One column of addresses, or two, with the labels second. Nothing if it is neither."""
    if table.has_own_header:
        table.start(0, table.head[0])
        return {"address": Column(0, [values.ADDRESS])} if len(table.headers) == 1 else {}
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
    kinds = [values.ADDRESS, values.LABEL]
    return {name: Column(i, [kinds[i]]) for i, name in enumerate(table.headers)}
