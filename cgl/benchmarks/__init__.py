"""Benchmarks: one package each, with all that is particular to it. The rest is shared."""

import importlib
import pkgutil
from functools import cache
from importlib.util import find_spec

from cgl.benchmarks.base import Benchmark


@cache
def known() -> dict[str, type[Benchmark]]:
    """The class `benchmark.py` of each package defines, by its name."""
    found = {}
    for entry in (each for each in pkgutil.iter_modules(__path__) if each.ispkg):
        if not find_spec(name := f"{__name__}.{entry.name}.benchmark"):
            continue
        module = importlib.import_module(name)
        for value in vars(module).values():
            if isinstance(value, type) and issubclass(value, Benchmark) and "name" in vars(value):
                found[value.name] = value
    return found
