"""The names under which Numba's cache keeps the kernels."""

import ast
import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path

from cgl.engines.compiled.simd import TARGET

_FOLDER = Path(__file__).parent


def digest_of(kernel: Callable[..., None]) -> str:
    """Of the CPU, the kernel's file, and all files of this package that it imports in turn."""
    sources = [Path(inspect.getfile(kernel))]
    for source in sources:  # the list grows meanwhile
        sources += [each for each in _imported_by(source) if each not in sources]
    digest = hashlib.sha256(repr(TARGET).encode())
    for source in sources:
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]


@cache
def _imported_by(source: Path) -> list[Path]:
    names = set[str]()
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            dotted = [getattr(node, "module", None) or "", *(each.name for each in node.names)]
            names.update(name.rpartition(".")[2] for name in dotted)
    return sorted(each for each in _FOLDER.glob("*.py") if each.stem in names)
