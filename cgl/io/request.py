"""What the user says about their data: where they are, and how to read what is ambiguous."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING

from cgl.common.errors import InputError, unknown
from cgl.io.values import DATE_ORDERS, DECIMALS, TIME_UNITS, VALUE_UNITS

if TYPE_CHECKING:
    import pandas as pd

_OPTIONAL = (
    "hash",
    "status",
    "is_error",
    "error",
    "chain",
    "token",
    "from_label",
    "to_label",
    "label",
    "reported",
)
MOLECULE_ROLES = ("smiles", "id")  # which only a table of molecules has
ROLES = ("from", "to", "timestamp", "value", "address", *_OPTIONAL, *MOLECULE_ROLES)
CHOICES = {
    "value_unit": list(VALUE_UNITS),
    "time_unit": list(TIME_UNITS),
    "decimal": list(DECIMALS),
    "date_order": list(DATE_ORDERS),
    "overlap": ["merge", "keep"],
    "sides": ["one", "two"],
    "direction": ["directed", "undirected"],
}
#: The options that say how to read a table, other than `columns`.
OPTIONS = (*CHOICES, "chain", "token", "token_decimals")
_MOST_DECIMALS = 255  # a token gives their number in one byte
PYG_PREFIX = "pyg:"  # of a source that names one of PyG's data sets
PYG_COLLECTIONS = (f"{PYG_PREFIX}TUDataset/", f"{PYG_PREFIX}MoleculeNet/")  # of many graphs
Name = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Data:
    """The data of a sweep. The arguments are those of `--data`, `--labels`, `--column` and so on.

    `source` is a path, a glob, a list of them or a DataFrame; None means the synthetic default.
    The benchmark `classes` also takes a PyG `Data`, and `graphs` a list or a `Dataset` of them.
    `labels` is a path, a DataFrame, or a list of the phishing addresses.
    `token` is the symbol or the address of the one token to read from a log of several,
    and `chain` is the name or the number of the one chain.
    `overlap` says whether equal rows of different files that have no hashes count once (`merge`)
    or each time (`keep`).
    For timed edges, `sides` says whether sources and targets are `one` set of nodes or `two`, and
    `direction` whether the edges are `directed` or `undirected`.
    """

    source: Name | Sequence[Name] | pd.DataFrame | None = None
    labels: Name | Sequence[str] | pd.DataFrame | None = None
    _: KW_ONLY
    columns: Mapping[str, str] = field(default_factory=dict)
    value_unit: str | None = None
    time_unit: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    chain: str | None = None
    token: str | None = None
    token_decimals: int | None = None
    overlap: str | None = None
    sides: str | None = None
    direction: str | None = None
    cache: bool = True

    def __post_init__(self) -> None:
        for role, name in self.columns.items():
            if role not in ROLES:
                raise InputError(f"--column: {unknown('role', role, ROLES)}")
            if not isinstance(name, str) or (not name and role not in _OPTIONAL):
                raise InputError(f"--column {role}=: name a column, as text")
        for option, choices in CHOICES.items():
            if (value := getattr(self, option)) not in (None, *choices):
                raise InputError(unknown(option, value, choices))
        if self.chain is not None and not (isinstance(self.chain, str) and self.chain.strip()):
            raise InputError("--chain: give a chain's name or number, as text")
        if self.token is not None and not (isinstance(self.token, str) and self.token.strip()):
            raise InputError("--token: give a token's symbol or address, as text")
        if (decimals := self.token_decimals) is not None:
            if type(decimals) is not int or not 0 <= decimals <= _MOST_DECIMALS:
                raise InputError(f"--token-decimals: give a whole number up to {_MOST_DECIMALS}")
            if self.value_unit:
                raise InputError("give either --token-decimals or --value-unit")


def options_of(data: Data) -> dict[str, str]:
    """The options for reading that were given."""
    given = {option: getattr(data, option) for option in OPTIONS}
    columns = {f"column {role}": name for role, name in data.columns.items()}
    return columns | {option: str(value) for option, value in given.items() if value is not None}


def is_pyg_graph(source: object) -> bool:
    """Whether it is a PyG `Data`. Asking PyG would import torch."""
    return any(each.__module__ == "torch_geometric.data.data" for each in type(source).__mro__)


def is_pyg_collection(source: object) -> bool:
    """Whether it is a PyG `Dataset`, or a list that holds a PyG `Data`."""
    if isinstance(source, list | tuple):
        return any(map(is_pyg_graph, source))
    return any(each.__module__ == "torch_geometric.data.dataset" for each in type(source).__mro__)
