"""Continual-learning methods: one file or package each, written on the public API alone."""

import importlib
import pkgutil
from functools import cache

from cgl.api import Strategy


def taking(sample_kind: str) -> list[str]:
    """The names of the strategies that can run on this kind of sample."""
    return [
        name
        for name, each in known().items()
        if sample_kind in (each.sample_kinds or [sample_kind])
    ]


@cache
def known() -> dict[str, type[Strategy]]:
    """Every strategy of this folder, by its name."""
    found = {}
    for entry in pkgutil.iter_modules(__path__):
        for value in vars(importlib.import_module(f"{__name__}.{entry.name}")).values():
            if isinstance(value, type) and issubclass(value, Strategy) and "name" in vars(value):
                found[value.name] = value
    return dict(sorted(found.items()))
