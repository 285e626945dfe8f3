"""Compile a function with Numba, whatever state its cache is in."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache


def compiled(function: Callable[..., None], compiler: Callable[..., Any]) -> Any:
    """What `compiler(cache=…)` makes of the function. No fault of the cache is fatal.

    A damaged file is replaced. Where nothing can be written, each process compiles for itself.
    """
    with suppress(Exception):  # reading a damaged pickle can raise anything
        return compiler(cache=True)(function)
    with suppress(Exception):
        FunctionCache(function).flush()
        return compiler(cache=True)(function)
    return compiler(cache=False)(function)


def cache_folder(function: Callable[..., None]) -> Path:
    """Where Numba keeps the function's code. Raises `RuntimeError` if no folder is writable."""
    return Path(FunctionCache(function).cache_path)
