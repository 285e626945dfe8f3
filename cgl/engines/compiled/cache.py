"""Compile each loop once per model, and keep the machine code on disk."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from numba import njit

from cgl.engines.compiled.simd import OPTIONS, TARGET


@cache
def compiled(loop: Callable[..., Any], gnn: str) -> Callable[..., Any]:
    """`loop`, compiled on first use or loaded from Numba's cache.

    Numba names a cache file after the function and checks only that function's own source file.
    A name that covers the model, the CPU and all kernel sources means that an edited kernel is
    never served stale, and that workers compiling different models never write to one file.
    """
    return _cached(loop, f"{loop.__name__}_{gnn}")


def entry_point(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that Python calls. All its calls must pass the same types, for the same reason."""
    return _cached(kernel, kernel.__name__)


def _cached(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    copy = FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = f"{name}_{_digest(Path(function.__code__.co_filename).parent)}"
    return njit(cache=True, nogil=True, **OPTIONS)(copy)


@cache
def _digest(folder: Path) -> str:
    """Of the CPU, and of the sources in this package and in `folder`."""
    digest = hashlib.sha256(repr(TARGET).encode())
    for source in sorted({*Path(__file__).parent.glob("*.py"), *folder.glob("*.py")}):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]
