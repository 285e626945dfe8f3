"""Continual-learning methods: one file each, found by its name."""

import importlib
import pkgutil
from functools import cache

from cgl.strategies._base import Strategy


@cache
def known() -> dict[str, type[Strategy]]:
    """Every strategy of this folder, by the name of its file."""
    found = {}
    for entry in pkgutil.iter_modules(__path__):
        if not entry.name.startswith("_"):
            module = importlib.import_module(f"{__name__}.{entry.name}")
            (found[entry.name],) = (
                value
                for value in vars(module).values()
                if isinstance(value, type) and value.__module__ == module.__name__
            )
    return found
