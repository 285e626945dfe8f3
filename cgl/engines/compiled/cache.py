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
    digest = hashlib.sha256(repr(TARGET).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    copy = FunctionType(loop.__code__, loop.__globals__)
    copy.__qualname__ = f"{loop.__name__}_{gnn}_{digest.hexdigest()[:12]}"
    return njit(cache=True, nogil=True, **OPTIONS)(copy)
