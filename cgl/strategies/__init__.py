"""Continual-learning methods: one file or package each, written on the public API alone."""

import importlib
import pkgutil
from functools import cache

from cgl.api import Strategy


@cache
def known() -> dict[str, type[Strategy]]:
    """Every strategy of this folder, by its name."""
    found = {}
    for entry in pkgutil.iter_modules(__path__):
        for value in vars(importlib.import_module(f"{__name__}.{entry.name}")).values():
            if isinstance(value, type) and issubclass(value, Strategy) and "name" in vars(value):
                found[value.name] = value
    return dict(sorted(found.items()))
