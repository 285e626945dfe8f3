"""A call from Python as text, which a manifest keeps in place of a command line."""

import os
from collections.abc import Mapping
from dataclasses import fields

from cgl.io.request import Data

_MOST_LISTED = 50  # a longer list is data, such as the phishing addresses


def call_text(function: str, first: object, named: Mapping[str, object]) -> str:
    """Arguments that are absent or empty are left out, and data in memory stand as their type."""
    shown = {name: _shown(value) for name, value in named.items()}
    given = [f"{name}={text}" for name, text in shown.items() if text not in ("None", "[]", "{}")]
    return f"{function}({', '.join([_shown(first), *given])})"


def _shown(value: object) -> str:
    if isinstance(value, Data):
        options = {each.name: getattr(value, each.name) for each in fields(value)}
        del options["cache"]  # it changes no result
        return call_text("sweep.Data", options.pop("source"), options)
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_shown(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple) and len(value) <= _MOST_LISTED:
        return f"[{', '.join(map(_shown, value))}]"
    plain = value is None or isinstance(value, str | int | float)
    return repr(value) if plain else f"<{type(value).__name__}>"
