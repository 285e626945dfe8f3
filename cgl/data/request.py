"""What the user says about their data: where they are, and how to read what is ambiguous."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

import pandas as pd

from cgl.data.values import DATE_ORDERS, DECIMALS, TIME_UNITS, VALUE_UNITS
from cgl.errors import InputError, unknown

ROLES = ("from", "to", "timestamp", "value", "hash", "status", "is_error", "address", "label")
CHOICES = {
    "value_unit": list(VALUE_UNITS),
    "time_unit": list(TIME_UNITS),
    "decimal": list(DECIMALS),
    "date_order": list(DATE_ORDERS),
}
_OPTIONAL = ("hash", "status", "is_error", "label")
Name = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Data:
    """The data of a sweep. The arguments are those of `--data`, `--labels`, `--column` and so on.

    `source` is a path, a glob, a list of them or a DataFrame; None means the synthetic default.
    `labels` is a path, a DataFrame, or a list of the phishing addresses.
    """

    source: Name | Sequence[Name] | pd.DataFrame | None = None
    labels: Name | Sequence[str] | pd.DataFrame | None = None
    _: KW_ONLY
    columns: Mapping[str, str] = field(default_factory=dict)
    value_unit: str | None = None
    time_unit: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    cache: bool = True

    def __post_init__(self) -> None:
        for role, name in self.columns.items():
            if role not in ROLES:
                raise InputError(f"--column: {unknown('role', role, ROLES)}")
            if not name and role not in _OPTIONAL:
                raise InputError(f"--column {role}=: name a column")
        for option, choices in CHOICES.items():
            if (value := getattr(self, option)) not in (None, *choices):
                raise InputError(unknown(option, value, choices))


def options_of(data: Data) -> dict[str, str]:
    """The options for reading transactions that were given."""
    given = {option: getattr(data, option) for option in CHOICES}
    return dict(data.columns) | {option: value for option, value in given.items() if value}
