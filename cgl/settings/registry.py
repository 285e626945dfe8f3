"""Reads the declarations of classes."""

import inspect
import operator
import re
from functools import cache
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError

from cgl import benchmarks, strategies
from cgl.api.part import Fields
from cgl.api.strategy import HOOKS, Strategy
from cgl.common.errors import InputError, unknown
from cgl.evaluation.definitions import DEFINITIONS
from cgl.evaluation.scoring import Metric
from cgl.settings.declaration import (
    BOUNDS,
    TYPES,
    Declaration,
    FieldSpec,
    Kind,
    TaskTraits,
    set_class,
)
from cgl.settings.parts import COMMON_FIELDS
from cgl.tasks.base import Task
from cgl.tasks.known import TASKS

_TRAITS = {
    "strategy": (
        *(
            "centres",
            "restarts",
            "told_test_groups",
            "sample_kinds",
            "needs_shared_graph",
        ),
        *("task_fields", "task_defaults", "torch_fields"),
    ),
    "benchmark": ("presets", "shorthands", "common_defaults", "training_fields"),
}


@cache
def built_in() -> list[Declaration]:
    """The benchmarks, tasks' models and strategies that ship with the product."""
    found = [register("benchmark", each) for each in benchmarks.known().values()]
    found += [register("gnn", model) for task in TASKS.values() for model in task.models]
    return found + [register("strategy", each) for each in strategies.known().values()]


def register(kind: Kind, cls: Any, digest: str = "") -> Declaration:
    """Read what `cls` says of itself. Raises `InputError` if that cannot be used."""
    if not (isinstance(cls.name, str) and re.fullmatch(r"[\w+-]+", cls.name)):
        raise InputError(f"the name {cls.name!r} may hold only letters, digits and _ + -")
    traits = {name: getattr(cls, name) for name in ("unused_fields", *_TRAITS.get(kind, ()))}
    ours = [each for each in cls.__mro__ if _is_ours(each)]
    traits["versions"] = [v for each in ours if (v := vars(each).get("behaviour_version", 1)) > 1]
    if kind == "strategy":
        if callable(getattr(cls, "penalty", None)) and cls.batch_loss is Strategy.batch_loss:
            raise InputError("penalty is no hook; return the term from batch_loss(batch) instead")
        traits["hooks"] = [n for n in HOOKS if getattr(cls, n) is not getattr(Strategy, n)]
        traits["display_name"] = vars(cls).get("display_name") or cls.name
        traits["resizes"] = vars(cls).get("resizes", ())
        if digest:
            traits["base"] = next((vars(e)["name"] for e in ours if "name" in vars(e)), "")
    elif kind == "gnn":
        traits["display_name"] = vars(cls).get("display_name", "")
        traits["sample_kinds"] = getattr(cls, "sample_kinds", ())
        traits["encodes"] = not (traits["sample_kinds"] or _takes_batches(cls.forward))
        traits["reads_edge_features"] = (
            "edge_features" in inspect.signature(cls.__init__).parameters
        )
    elif kind == "benchmark":
        traits["description"] = " ".join((cls.__doc__ or "").split())
        traits["metrics"] = _metrics(cls.metrics)
        traits |= _task(cls.sample_kind)
    try:
        declared = Declaration(
            kind=kind, name=cls.name, digest=digest, fields=_fields(cls), **traits
        )
    except ValidationError as error:
        raise InputError("{loc[0]}: {msg}".format_map(error.errors()[0])) from None
    common = COMMON_FIELDS if kind in ("strategy", "gnn") else {}
    named = set(declared.torch_fields).union(
        *declared.task_fields.values(), *declared.task_defaults.values()
    )
    for condition, names in declared.unused_fields:
        named |= {*condition, *(set(names) - set(common))}
    if others := named - {*declared.fields, "centres"}:
        raise InputError(f"it says how to treat {min(others)}, which is not among its Fields")
    set_class(declared, cls)
    return declared


def _task(kind: Any) -> dict[str, Any]:
    if not (isinstance(kind, type) and issubclass(kind, Task)):
        if kind not in list(TASKS):
            raise InputError(unknown("sample_kind", kind, TASKS))
        return {"sample_kind": kind}
    return {"sample_kind": kind.name, "own_task": TaskTraits.model_validate(kind)}


def _metrics(metrics: Any) -> dict[str, str]:
    if not all(isinstance(each, Metric) for each in metrics):
        raise InputError("each of its metrics must be a sweep.plugin.Metric")
    # A metric names its tables, so it cannot have the name of another table.
    taken = {name.lower() for name in DEFINITIONS} | {"answer", "further", "further-metrics"}
    for name in (each.name for each in metrics):
        if name.lower() in taken or not re.fullmatch(r"[A-Za-z][A-Za-z0-9@-]*", name):
            raise InputError(f"a metric needs a new name of letters, digits, @ and -, not {name!r}")
        taken.add(name.lower())
    return {each.name: each.description for each in metrics}


def _is_ours(cls: type) -> bool:
    return cls.__module__.partition(".")[0] == "cgl"


def _takes_batches(forward: Any) -> bool:
    """Whether it can be given `x, edge_index, batch, graphs`, beside any `edge_attr`."""
    signature = inspect.signature(forward)
    edges = {"edge_attr": None} if "edge_attr" in signature.parameters else {}
    try:
        signature.bind(*range(5), **edges)
    except TypeError:
        return False
    return True


def _fields(cls: Any) -> dict[str, FieldSpec]:
    """Its own, and those of the built-in classes that it derives from, whose code reads them."""
    inherited = [
        vars(e)["Fields"] for e in cls.__mro__[::-1] if _is_ours(e) and "Fields" in vars(e)
    ]
    own = getattr(cls, "Fields", Fields)
    if not (isinstance(own, type) and issubclass(own, Fields)):
        raise InputError("its Fields must derive from sweep.plugin.Fields")
    fields = {
        n: spec_of(n, info) for each in [*inherited, own] for n, info in each.model_fields.items()
    }
    own.parse({name: fields[name].default for name in own.model_fields})
    layers = [each for last in [own, *inherited[::-1]] for each in last.__mro__]
    order = (name for each in layers for name in vars(each).get("__annotations__", ()))
    return {name: fields[name] for name in order if name in fields}  # the most particular first


def spec_of(name: str, info: Any) -> FieldSpec:
    """A pydantic field as plain data. Raises `InputError` if a grid could not set it."""
    choices = get_args(info.annotation) if get_origin(info.annotation) is Literal else ()
    kind, *others = {type(each) for each in choices} or {info.annotation}
    if others or kind not in TYPES.values():
        raise InputError(f"the field {name} must be a bool, int, float, str or a Literal of one")
    if info.is_required() or info.default_factory:
        raise InputError(f"the field {name} needs a plain default")
    bounds = {b: getattr(each, b) for each in info.metadata for b in BOUNDS if hasattr(each, b)}
    if len(bounds) < len(info.metadata):
        raise InputError(f"the field {name} can be limited only by {', '.join(BOUNDS)}")
    default = float(info.default) if kind is float and type(info.default) is int else info.default
    spec = FieldSpec(type=kind.__name__, default=default, choices=list(choices), bounds=bounds)
    extra = info.json_schema_extra
    if not (searched := isinstance(extra, dict) and extra.get("searched")):
        return spec
    return spec.model_copy(update={"searched": _range_of(name, spec, **searched)})


def _range_of(name: str, spec: FieldSpec, low: Any, high: Any, log: bool) -> dict[str, Any]:
    """A strength's range, with its ends in the field's type."""
    kinds = (int, TYPES[spec.type])
    if not (spec.is_numeric and type(low) in kinds and type(high) in kinds):
        raise InputError(f"the strength {name} must be an int or a float, with such ends")
    if low >= high or (log and low <= 0):
        raise InputError(f"the range of {name} needs low < high, and low > 0 unless log=False")
    limits = spec.bounds.items()
    if not all(getattr(operator, b)(end, limit) for b, limit in limits for end in (low, high)):
        raise InputError(f"the range of {name} must lie within the field's bounds")
    return {"low": kinds[1](low), "high": kinds[1](high), "log": bool(log)}
