"""Labels: a table of addresses and classes, or a bare list of the phishing addresses."""

import re

import pandas as pd

from cgl.data import values
from cgl.data.cells import Source
from cgl.data.network import PHISHING
from cgl.data.request import Data
from cgl.data.tables import Column, Table, bare, open_table
from cgl.errors import InputError

_ADDRESS = ("address", "addresses", "account", "accounts", "wallet", "id")
_LABEL = ("label", "is_phishing", "phishing", "class", "flag")
_REMEDY = (
    ". Name it with --column label=NAME or, if every listed address is phishing, "
    "give --column label="
)


def read_labels(source: Source, data: Data) -> pd.Series:
    """1 or 0 by address. Raises `InputError` for an address with two labels."""
    with open_table(source) as table:
        rows = table.read(_columns(table, data))
        if rows.empty:
            raise InputError(f"{table.name}: lists no address")
        rows = (rows if "label" in rows else rows.assign(label=PHISHING)).drop_duplicates()
        if len(repeated := rows["address"][rows["address"].duplicated()]):
            first, second = rows.index[rows["address"] == repeated.iloc[0]]
            raise InputError(
                f"{table.name}, data rows {first} and {second}: "
                f"{repeated.iloc[0]} has two different labels"
            )
    return rows.set_index("address")["label"]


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
    named = any(not wanted.isdisjoint(map(bare, row)) for row in table.head)
    if not named and "address" not in data.columns and (found := _without_header(table)):
        return found
    table.find_header(lambda row: not wanted.isdisjoint(map(bare, row)))
    position = table.need(*address, remedy=". Name it with --column address=NAME")
    columns = {"address": Column(position, [values.ADDRESS])}
    alone = sum(map(bool, table.headers)) == 1 and "label" not in data.columns
    if not alone and label != ("",):
        columns["label"] = Column(table.need(*label, remedy=_REMEDY), [values.LABEL])
    return columns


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
