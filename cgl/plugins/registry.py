"""The plug-ins that this process has loaded, and the reading of their declarations."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError

from cgl.errors import InputError
from cgl.plugins import bases
from cgl.plugins.bundle import Bundle
from cgl.plugins.declaration import BOUNDS, TYPES, Declaration, FieldSpec, Kind

_BASES: dict[Kind, Any] = {"strategy": bases.Strategy, "gnn": bases.Model, "reader": bases.Reader}
_HOOKS = ("select", "lesson", "remember")
_TERMS = ("SoftTargets", "Pull")
_bundles: dict[str, Bundle] = {}  # by digest
_classes: dict[tuple[str, str], Any] = {}  # by digest and name


def load_named(names: Iterable[str], home: Path) -> list[Declaration]:
    """Run these files or modules, and return what they define."""
    bundles = {each.digest: each for each in (Bundle.find(name, home) for name in names)}
    files: dict[str, bytes] = {}
    for bundle in bundles.values():
        bundle.check_names()
        for name, code in bundle.files.items():
            if files.setdefault(name, code) != code:
                raise InputError(f"two plug-ins have different files called {name}; rename one")
    return [declared for bundle in bundles.values() for declared in load(bundle)]


def load(bundle: Bundle) -> list[Declaration]:
    """Run the bundle's code, and return what it defines."""
    module = bundle.load()
    _bundles[bundle.digest] = bundle
    declared = []
    for value in dict.fromkeys(v for v in vars(module).values() if isinstance(v, type)):
        for kind, base in _BASES.items():
            if issubclass(value, base) and "name" in vars(value):
                try:
                    declared.append(_declare(kind, value, bundle))
                except InputError as error:
                    raise InputError(f"{module.__file__}, {value.__name__}: {error}") from None
                _classes[bundle.digest, declared[-1].name] = value
    if not declared:
        raise InputError(
            f"{module.__file__}: defines no Strategy, Model or Reader that has a `name`"
        )
    return declared


def class_of(declared: Declaration) -> Any:
    """The code behind a declaration."""
    return _classes[declared.digest, declared.name]


def bundle_of(declared: Declaration) -> Bundle:
    """The files behind a declaration."""
    return _bundles[declared.digest]


def _declare(kind: Kind, cls: Any, bundle: Bundle) -> Declaration:
    if not (isinstance(cls.name, str) and re.fullmatch(r"[\w+-]+", cls.name)):
        raise InputError(f"the name {cls.name!r} may hold only letters, digits and _ + -")
    own = getattr(cls, "Fields", bases.Fields)
    if not (isinstance(own, type) and issubclass(own, bases.Fields)):
        raise InputError("its Fields must derive from sweep.plugin.Fields")
    fields = {name: _spec(name, info) for name, info in own.model_fields.items()}
    own.parse({name: each.default for name, each in fields.items()})
    traits = {}
    if kind == "strategy":
        has_penalty = cls.penalty is not bases.Strategy.penalty
        traits = {"centres": cls.centres, "restarts": cls.restarts, "has_penalty": has_penalty}
        hooks = [h for h in _HOOKS if getattr(cls, h) is not getattr(bases.Strategy, h)]
        traits |= {"hooks": hooks, "terms": _terms(bundle) if "lesson" in hooks else []}
    try:
        return Declaration(kind=kind, name=cls.name, digest=bundle.digest, fields=fields, **traits)
    except ValidationError as error:
        raise InputError("{loc[0]}: {msg}".format_map(error.errors()[0])) from None


def _terms(bundle: Bundle) -> list[str]:
    """Those that the code names. If it names none, a library may be making any of them."""
    named = [t for t in _TERMS if any(t.encode() in code for code in bundle.files.values())]
    return named or list(_TERMS)


def _spec(name: str, info: Any) -> FieldSpec:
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
    return FieldSpec(type=kind.__name__, default=default, choices=list(choices), bounds=bounds)
