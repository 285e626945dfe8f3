"""Numba's cache: the names under which it keeps the kernels, and which process compiles each."""

import ast
import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

import filelock

from cgl.common.jit import cache_folder
from cgl.engines.compiled.simd import TARGET

_FOLDER = Path(__file__).parent
_PATIENCE_SECONDS = 60  # with another process, which may have been suspended


def digest_of(kernel: Callable[..., None]) -> str:
    """Of the CPU, the kernel's file, and all files of this package that it imports in turn."""
    sources = [Path(inspect.getfile(kernel))]
    for source in sources:  # the list grows meanwhile
        sources += [each for each in _imported_by(source) if each not in sources]
    digest = hashlib.sha256(repr(TARGET).encode())
    for source in sources:
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]


@contextmanager
def turn_at(function: Callable[..., None], wait: bool) -> Iterator[bool]:
    """Whether this process is to compile or load the function within the block.

    The lock only saves work, since Numba's cache is safe without it.
    """
    with ExitStack() as stack:
        has_turn = True
        try:
            path = cache_folder(function) / f"{function.__qualname__}.lock"
            stack.enter_context(filelock.FileLock(path, _PATIENCE_SECONDS if wait else 0))
        except filelock.Timeout:
            has_turn = wait
        except (OSError, RuntimeError):  # a file system that has no locks, or no writable folder
            pass
        yield has_turn


@cache
def _imported_by(source: Path) -> list[Path]:
    names = set[str]()
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            dotted = [getattr(node, "module", None) or "", *(each.name for each in node.names)]
            names.update(name.rpartition(".")[2] for name in dotted)
    return sorted(each for each in _FOLDER.glob("*.py") if each.stem in names)
