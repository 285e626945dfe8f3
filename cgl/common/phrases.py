"""Values and lists in running text."""

from collections.abc import Iterable
from typing import Any


def typed(value: Any) -> str:
    """A setting's value as it is typed in a grid."""
    if isinstance(value, bool | float):
        return str(value).lower().removesuffix(".0")
    return str(value)


def listed(items: Iterable[object], last: str = "and") -> str:
    """`a, b and c`, without repeats."""
    *head, tail = dict.fromkeys(map(str, items))
    return f"{', '.join(head)} {last} {tail}" if head else tail


def printable(text: str) -> str:
    """`text` on one line, with no control character."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else " " for each in text)
