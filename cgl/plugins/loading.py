"""Load users' files, and register the classes that they define."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cgl.api.model import Model
from cgl.api.reader import Reader
from cgl.api.strategy import Strategy
from cgl.benchmarks.base import Benchmark
from cgl.common.errors import InputError
from cgl.plugins.bundle import Bundle
from cgl.plugins.idle_code import check_base, check_hooks
from cgl.plugins.spelling import check_spelling
from cgl.settings.declaration import Declaration, Kind
from cgl.settings.registry import register

_BASES: dict[Kind, Any] = {
    "strategy": Strategy,
    "gnn": Model,
    "benchmark": Benchmark,
    "reader": Reader,
}
_bundles: dict[str, Bundle] = {}  # by digest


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
        imported = value.__module__.partition(".")[0] == "cgl"  # a built-in one, to build on
        for kind, base in _BASES.items():
            if issubclass(value, base) and "name" in vars(value) and not imported:
                try:
                    declared.append(register(kind, value, bundle.digest))
                    check_spelling(value, bundle)
                    if kind == "strategy":
                        check_hooks(value)
                    elif kind == "benchmark":
                        check_base(value)
                except InputError as error:
                    raise InputError(f"{module.__file__}, {value.__name__}: {error}") from None
    if not declared:
        raise InputError(
            f"{module.__file__}: defines no Strategy, Model, Benchmark or Reader that has a `name`"
        )
    return declared


def bundle_of(declared: Declaration) -> Bundle:
    """The files behind a declaration."""
    return _bundles[declared.digest]
