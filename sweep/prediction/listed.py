"""Read the ids that `--accounts` lists."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from cgl.common.errors import InputError
from cgl.io.tables import bare, open_table, stacked
from cgl.io.transactions.label_columns import ADDRESS_HEADERS
from cgl.io.transactions.labels import plain_ids
from sweep.prediction.request import Name
from sweep.reporting.formats.sheets import unescaped

_HEADERS = (*ADDRESS_HEADERS, "node")


def listed_ids(given: Name | Iterable[str]) -> pd.Index:
    """These ids, or those in this file, spelt as the readers of data spell them."""
    if isinstance(given, str | os.PathLike):
        try:
            given = map(unescaped, _ids_in(Path(given)))
        except InputError as error:
            raise InputError(f"--accounts {error}") from None
    ids = plain_ids(pd.Series(list(map(str, given)), dtype="str"))
    if not len(names := pd.Index(ids[ids != ""]).unique()):
        raise InputError("--accounts lists no account")
    return names


def _id_columns(row: list[str]) -> list[int]:
    return [place for place, cell in enumerate(row) if bare(cell) in _HEADERS]


def _ids_in(path: Path) -> list[str]:
    """The first column whose header says that it holds ids, or else the first of all."""
    if path.is_fifo():  # a table is read more than once
        with tempfile.TemporaryDirectory() as scratch:
            (copy := Path(scratch, path.name)).write_bytes(path.read_bytes())
            return _ids_in(copy)
    with open_table([path], lambda row: bool(_id_columns(row))) as table:
        column, first = 0, next(filter(any, table.head))
        for number, row in enumerate(table.head):
            # Further down a plain list, such a word is an id, and those above it are no title.
            if _id_columns(row) and (row is first or len(row) - row.count("") > 1):
                column = _id_columns(row)[0]
                table.start(0 if table.has_own_header else number + 1, row)
                break
        return list(stacked(table.stored([column])).to_pylist())
