"""The rows of a JSON or JSON Lines file, as a table of text.

Each row is an object whose values are not nested. The rows may follow each other or stand in a
list, and that list may lie under a key such as `result` or `data`.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pyarrow as pa

from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.values import HEX

ENDINGS = (".json", ".jsonl", ".ndjson")
#: How JSON begins, for the files that are saved under another ending or none.
BEGINNING = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[\s*[{"])')
_LISTS_OF_ROWS = ("result", "data", "transactions", "transfers", "items", "records", "rows")
_NEXT_VALUE = re.compile(r"\S")
_BATCH = 1 << 16
_SPARE_KEYS = 500
_ANY_ADDRESS = re.compile(rf"\s*({HEX}|[0-9a-zA-Z]{{25,}})\s*")  # block lists span several chains


@dataclass
class JsonRows:
    """Numbers keep their digits, since an amount of wei does not fit 64 bits."""

    table: pa.Table
    nested: set[str]  # the keys under which some row holds a list or an object
    api_reply: bool  # whether the file is a saved reply of Etherscan's API


def read_json(name: str, content: bytearray) -> JsonRows:
    """Read objects, lists of objects, lists of addresses, or an object that holds such lists."""
    found = JsonRows(pa.table({}), set(), api_reply=False)
    rows = (row for value in _values(name, content) for row in _rows(name, value, found))
    tables = []
    while batch := list(islice(rows, _BATCH)):
        keys = dict.fromkeys(key for row in batch for key in row)
        _check_keys(name, len(keys), max(map(len, batch)))
        tables.append(pa.table({key: _column(name, batch, key, found) for key in keys}))
    if tables:
        found.table = pa.concat_tables(tables, promote_options="default")
    elif found.api_reply:  # an account with no transaction
        columns = ("from", "to", "timeStamp", "value")
        found.table = pa.table({key: pa.array([], pa.large_string()) for key in columns})
    return found


def _check_keys(name: str, keys: int, in_fullest_row: int) -> None:
    """Objects that each have keys of their own would make a huge table with next to no values."""
    limits.check_columns(name, keys)
    if keys > _SPARE_KEYS + 2 * in_fullest_row:
        raise InputError(
            f"{name}: its objects have {keys:,} different keys, and at most {in_fullest_row:,} "
            "each; write every row as an object with the same named fields"
        )


def _values(name: str, content: bytearray) -> Iterator[Any]:
    """The file's one value, or those that follow each other as in JSON Lines."""

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            key = next((key for key, value in pairs if members[key] != value), None)
            if key is not None:
                raise InputError(f"{name}: an object has two values for the key {key[:80]!r}")
        return members

    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=_constant, object_pairs_hook=without_repeats
    )
    try:
        text, end = content.decode("utf-8-sig"), 0
        while start := _NEXT_VALUE.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            yield value
    except UnicodeDecodeError:
        raise InputError(f"{name}: is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{name}: its JSON is nested too deeply to be a table") from None
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {error.lineno}, column {error.colno}: is not valid JSON "
            f"({error.msg}); is the file cut off or edited?"
        ) from None


def _constant(word: str) -> str | None:
    """Python writes a missing value of pandas as NaN."""
    return None if word == "NaN" else word


def _rows(name: str, value: Any, found: JsonRows) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        value = _unwrapped(name, value, found)
    for row in value if isinstance(value, list) else [value]:
        if isinstance(row, str):
            yield {"address": row}
        elif isinstance(row, dict):
            yield row
        elif row is not None:
            raise InputError(
                f"{name}: holds {json.dumps(row)[:80]} where a row is expected; "
                "write each row as an object with named fields"
            )


def _unwrapped(name: str, value: dict[str, Any], found: JsonRows) -> Any:
    """The rows that an object holds, or the object itself if it is one row."""
    if "status" in value and "message" in value and "result" in value:
        if not isinstance(value["result"], list):
            said = str(value["result"] or value["message"])[:200]
            raise InputError(f"{name}: is an API's reply with no rows. It says: {said!r}")
        found.api_reply = True
    lists = [key for key, member in value.items() if isinstance(member, list)]
    if len(lists) == 1 and (lists[0] in _LISTS_OF_ROWS or list(value) == ["addresses"]):
        return value[lists[0]]
    if value and all(re.fullmatch(HEX, key.strip()) for key in value):
        return [{"address": key, "label": label} for key, label in value.items()]
    if any(value.values()) and all(map(_lists_addresses, value.values())):
        # Any other name, such as "whitelist", may tell the accounts apart, and so is their label.
        column = "site" if all("." in key for key in value) else "label"
        return [{"address": each, column: key} for key in value for each in value[key]]
    return value


def _lists_addresses(member: Any) -> bool:
    if not isinstance(member, list) or not all(isinstance(each, str) for each in member):
        return False
    return not member or any(_ANY_ADDRESS.fullmatch(each) and not each.isdigit() for each in member)


def _column(name: str, rows: list[dict[str, Any]], key: str, found: JsonRows) -> pa.Array:
    cells = [row.get(key) for row in rows]
    for position, cell in enumerate(cells):
        if cell is not None and not isinstance(cell, str):
            cells[position] = json.dumps(cell)
            if not isinstance(cell, bool):
                found.nested.add(key)
    try:
        return pa.array(cells, pa.large_string())
    except UnicodeEncodeError:
        raise InputError(f"{name}: the key {key[:80]!r} holds text that is not Unicode") from None
