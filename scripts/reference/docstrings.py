"""From docstrings to Markdown.

A docstring is prose, which may be followed by sections. A section has a heading such as `Fields:`,
and below it either indented prose or entries of the form `name: meaning`.
"""

import inspect
import re
import textwrap
from collections.abc import Iterable
from importlib import import_module
from typing import Any, get_args

from pydantic.fields import FieldInfo

_HEADING = re.compile(r"^([A-Z][a-z]+(?: [a-z]+)?):$", re.MULTILINE)
_ENTRY = re.compile(r"^(\S[^:\n]*): (.*(?:\n    .*)*)", re.MULTILINE)
_SIGNS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def sections(owner: object) -> dict[str, str]:
    """The sections of an object's own docstring, by heading. The prose before them has none."""
    own = vars(owner).get("__doc__") if isinstance(owner, type) else owner.__doc__
    pieces = ["", *_HEADING.split(inspect.cleandoc(own or ""))]
    found = zip(pieces[::2], pieces[1::2], strict=True)
    return {heading: textwrap.dedent(body).strip() for heading, body in found}


def entries(owner: object, heading: str) -> dict[str, str]:
    """The meaning of each name that one section lists."""
    listed = _ENTRY.findall(sections(owner).get(heading, ""))
    return {name: " ".join(text.split()) for name, text in listed}


def details(module: str) -> str:
    """The prose of a module's docstring, without the first line, which is for developers."""
    return sections(import_module(module))[""].partition("\n\n")[2]


def topic(title: str, *modules: str) -> list[str]:
    """The details of these modules, under one heading."""
    return [f"### {title}", *map(details, modules)]


def table(head: list[str], rows: list[list[str]]) -> str:
    """In Markdown."""
    lines = [head, ["---"] * len(head), *([each.replace("|", r"\|") for each in r] for r in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def listing(head: str, meanings: dict[str, str]) -> str:
    """A table of names and their meanings. One entry can have several names, between commas."""
    rows = [[as_code(names.split(", ")), meaning] for names, meaning in meanings.items()]
    return table([head, "Meaning"], rows)


def as_code(names: Iterable[str]) -> str:
    """A list of names."""
    return ", ".join(f"`{name}`" for name in names)


def typed(value: Any) -> str:
    """As a grid file has it."""
    text = f"{value:g}" if isinstance(value, float) else str(value)
    return f"`{text.lower() if isinstance(value, bool) else text}`" if text else ""


def values_of(info: FieldInfo) -> str:
    """The choices or the bounds of a field."""
    choices = [typed(each) for each in get_args(info.annotation) if isinstance(each, str)]
    bounds = [
        f"{sign} {getattr(each, bound):g}"
        for each in info.metadata
        for bound, sign in _SIGNS.items()
        if hasattr(each, bound)
    ]
    return ", ".join([*choices, *bounds])
