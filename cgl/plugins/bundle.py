"""A plug-in's source code: found, hashed, carried to other machines and imported there."""

import ast
import hashlib
import importlib
import json
import sys
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, ModuleType
from typing import Self

from cgl.common.errors import InputError

MOST_BYTES = 20 * 10**6
_OURS = {"cgl", "sweep", "search_spaces"}
_imported: set[str] = set()  # the top-level names that bundles have brought into this process
_added: set[Path] = set()  # and the folders that they have put on the import path


class _FromSource(SourceFileLoader):
    """Uses no cached bytecode, which misses an edit that keeps a file's size and second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


class _Finder:
    """Gives that loader to the modules of plug-ins, also to those that a function imports later."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.partition(".")[0] in _imported else None
        if not spec or not isinstance(spec.loader, SourceFileLoader):
            return None
        spec.loader = _FromSource(name, spec.loader.path)
        return spec


_FINDER = _Finder()


@dataclass(frozen=True)
class Bundle:
    """A module, and all that it imports from its own folder or package."""

    module: str
    files: dict[str, bytes]  # by their paths below `root`
    root: Path  # on the machine that read them

    @classmethod
    def find(cls, name: str, home: Path) -> Self:
        """From a `.py` file or a module's name. Both are looked for in `home` first."""
        if name.endswith(".py"):
            if not (path := home / Path(name).expanduser()).is_file():
                raise InputError(f"{path}: no such plug-in file")
            if "." in path.stem:
                raise InputError(f"{path}: Python cannot import a file with a dot in its name")
            module, root, within = path.stem, path.resolve().parent, ""
        elif all(map(str.isidentifier, name.split("."))):
            module, root = name, _root_of(name, home)
            # What lies beside an installed package is other packages, and no part of the plug-in.
            within = "" if root == home.resolve() else name.partition(".")[0]
        else:
            raise InputError(f"the plug-in {name!r} is neither a .py file nor a module's name")
        files: dict[str, bytes] = {}
        _collect(root, module, within, files)
        bundle = cls(module, files, root)
        if not bundle.holds(module):
            raise InputError(f"the plug-in {name} has no source file of its own in {root}")
        return bundle

    @cached_property
    def digest(self) -> str:
        """A hash of the code, wherever it lies."""
        parts = {name: hashlib.sha256(code).hexdigest() for name, code in self.files.items()}
        content = json.dumps([self.module, parts], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:12]

    def unpacked(self, folder: Path) -> "Bundle":
        """The same bundle, with its files written below `folder`."""
        for name, code in self.files.items():
            (path := folder / self.digest / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(code)
        return Bundle(self.module, self.files, folder / self.digest)

    @property
    def _top_level_names(self) -> set[str]:
        return {Path(name).parts[0].removesuffix(".py") for name in self.files}

    def holds(self, module: str) -> bool:
        """Whether this module is among its files."""
        return any(str(each) in self.files for each in _candidates(module))

    def check_names(self) -> None:
        """Raise `InputError` if loading it would replace a module that is no plug-in's."""
        for top in self._top_level_names - _imported:
            own = {root / each for root in {self.root, *_added} for each in _candidates(top)}
            spec = find_spec(top)
            if spec and spec.origin and Path(spec.origin).resolve() not in map(Path.resolve, own):
                raise InputError(f"{self.root / top}: has the name of another module; rename it")

    def load(self) -> ModuleType:
        """Import it afresh, so that neither older code nor an earlier trial's state remains."""
        _imported.update(tops := self._top_level_names)
        for name in [name for name in sys.modules if name.partition(".")[0] in tops]:
            del sys.modules[name]
        if str(self.root) not in sys.path:
            _added.add(self.root)
        self.forget()
        sys.path.insert(0, str(self.root))  # as for a script. It stays, for imports in functions
        importlib.invalidate_caches()
        if _FINDER not in sys.meta_path:
            sys.meta_path.insert(0, _FINDER)
        try:
            return importlib.import_module(self.module)
        except Exception as error:
            raise InputError(self.explain(error)) from error

    def forget(self) -> None:
        """Take its folder off the import path again."""
        sys.path[:] = [each for each in sys.path if each != str(self.root)]
        sys.path_importer_cache.pop(str(self.root), None)

    def explain(self, error: Exception) -> str:
        """The error, with the last line of this code that it passed through."""
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if f.filename in {str(self.root / name) for name in self.files}]
        place = "".join(f"{Path(f.filename).name}, line {f.lineno}: " for f in own[-1:])
        return f"{place}{type(error).__name__}: {error}"


def _root_of(module: str, home: Path) -> Path:
    if any((home / each).is_file() for each in _candidates(module)):
        return home.resolve()
    if not (spec := find_spec(module.partition(".")[0])):
        raise InputError(f"no plug-in module {module} is in {home} or installed")
    return Path(next(iter(spec.submodule_search_locations or [str(spec.origin)]))).parent


def _candidates(module: str) -> list[Path]:
    path = Path(*module.split("."))
    return [path / "__init__.py", path.with_name(f"{path.name}.py")]


def _collect(root: Path, module: str, within: str, files: dict[str, bytes]) -> None:
    """Add the files below `root` that importing `module` can run, inside functions too.

    If `within` names a package, only the files of that package are added.
    """
    parts = module.split(".")
    if parts[0] in _OURS or (within and parts[0] != within):
        return
    for depth in range(1, len(parts) + 1):
        found = (each for each in _candidates(".".join(parts[:depth])) if (root / each).is_file())
        if (path := next(found, None)) and str(path) not in files:
            if (root / path).stat().st_size + sum(map(len, files.values())) > MOST_BYTES:
                raise InputError(f"{root / path}: a plug-in's code is limited to 20 MB")
            files[str(path)] = (root / path).read_bytes()
            for name in _imports(files[str(path)], root / path, ".".join(path.parent.parts)):
                _collect(root, name, within, files)


def _imports(code: bytes, path: Path, package: str) -> Iterator[str]:
    try:
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), package)
                yield from (f"{base}.{alias.name}" for alias in node.names)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from None
    except ImportError:
        raise InputError(f"{path}: has a relative import; name it as package.module") from None
