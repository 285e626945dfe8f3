"""The page of the public Python names, from their signatures, docstrings and comments."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import sweep
from cgl.api.part import Part
from scripts.reference.docstrings import entries, listing, sections
from sweep import plugin

#: Members that only the product itself uses, although their names have no underscore.
_PRIVATE = {"task_fields", "task_defaults", "torch_fields", "behaviour_version"}
_PRIVATE |= {"checked", "reordered", "as_squares"}
#: Of these classes, only the listed members are public.
_PUBLIC = {
    plugin.Benchmark: {"sample_kind", "classes", "metrics", "__init__", "build", "random_split"},
    plugin.NodeGraph: {"x", "adjacency", "edge_index"},
    plugin.Step: {"graph", "label", "changed", "first_new"},
}
#: The product makes these, so their constructors are not shown.
_GIVEN = {"Batch", "NodeGraph", "Results", "Samples", "SequenceResult", "StageContext", "Step"}
_GIVEN |= {"Edges", "Events", "Pairs", "VisibleFields"}
_ALIASES = {
    "Features": "A [rows, features] matrix: a NumPy array, or a SciPy array if it is sparse.",
    "Field": "Pydantic's `Field`, which takes a default and bounds.",
    "MemoryPer": "The type of the field `memory_per`.",
    "State": "A model's `state_dict`, as NumPy arrays.",
}
_ATTRIBUTE = re.compile(r"^((?:    #: .*\n)*)    ([a-z]\w*): [^#\n]*(?:# (.*))?$", re.MULTILINE)


def _call(name: str, function: Any) -> str:
    """The signature, without `self` and without annotations."""
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return f"`{name}{inspect.Signature(parameters)}`".replace("<factory>", "{}")


def _documented(owner: Any) -> Iterator[str]:
    yield sections(owner)[""]
    for heading, column in (("Args", "Argument"), ("Attributes", "Attribute")):
        if meanings := entries(owner, heading):
            yield listing(column, meanings)


def _is_public(kind: type, name: str) -> bool:
    if kind in _PUBLIC:
        return name in _PUBLIC[kind]
    return not name.startswith("_") and name not in _PRIVATE


def _members(kind: type) -> Iterator[str]:
    source = inspect.getsource(kind).partition("\n    class ")[0]
    attributes = {
        name: " ".join(above.replace("#:", "").split()) or beside
        for above, name, beside in _ATTRIBUTE.findall(source)
        if _is_public(kind, name)
    }
    if any(attributes.values()):
        yield listing("Attribute", attributes)
    for name, member in vars(kind).items():
        if not _is_public(kind, name):
            continue
        if inspect.isfunction(member) or isinstance(member, staticmethod):
            title = _call(name, member)
        elif isinstance(member, property | cached_property | type):
            title = f"`{name}`"
        else:
            continue
        prose, *tables = _documented(member)
        yield from (f"**{title}**: {prose}", *tables)


def _entry(name: str, owner: Any) -> Iterator[str]:
    yield f"### `{name}`"
    if name in _ALIASES:
        yield _ALIASES[name]
        return
    is_class = isinstance(owner, type)
    if not (name in _GIVEN or (is_class and issubclass(owner, Part | plugin.Fields | Exception))):
        yield _call(name, owner)
    yield from _documented(owner)
    if is_class and not issubclass(owner, plugin.Fields):
        yield from _members(owner)


def blocks() -> Iterator[str]:
    """The paragraphs and tables of the page."""
    yield from ("# Python interface", "## `sweep`", "[From Python](../python.md) has examples.")
    for name in sweep.__all__:
        yield from _entry(
            name, sweep.__getattr__(name) if name == "predict" else getattr(sweep, name)
        )
    yield "## `sweep.plugin`"
    yield "[Plug-ins](../plugins.md) has examples. Every kind of plug-in has these attributes:"
    yield from _members(Part)
    first = ["Strategy", "Samples", "StageContext", "Lesson", "Batch", "Memory"]
    for name in dict.fromkeys([*first, *plugin.__all__]):
        if name not in sweep.__all__:
            yield from _entry(name, getattr(plugin, name))
