"""Find a misspelt hook or attribute, which nothing would ever call or read."""

import ast
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from cgl.common.errors import InputError
from cgl.plugins.bundle import Bundle

_ALIKE = 0.8  # as `difflib` measures it


def check_spelling(plugin: type, bundle: Bundle) -> None:
    """Raise `InputError` for an unused name that is nearly that of a hook or a known attribute.

    A helper is legal under any name, since the plug-in's own code uses it.
    """
    ours = [each for each in plugin.__mro__ if each.__module__.partition(".")[0] == "cgl"]
    written = [each for each in plugin.__mro__ if bundle.holds(each.__module__)]
    known, given = _public_names(ours), _public_names(written)
    for name in sorted(given - known):
        is_method = callable(getattr(plugin, name))
        left_out = [n for n in sorted(known - given) if callable(getattr(plugin, n)) == is_method]
        meant = get_close_matches(name.lower(), left_out, 1, _ALIKE)
        if meant and not any(name in _used(ast.parse(code)) for code in bundle.files.values()):
            kind = "hook" if is_method else "known attribute"
            raise InputError(
                f"{name} is no {kind}, and nothing uses it; did you mean {meant[0]}? "
                f"If it is your own, call it _{name}"
            )


def _public_names(classes: Iterable[type]) -> set[str]:
    return {
        name
        for each in classes
        for name, value in vars(each).items()
        if not (name.startswith("_") or isinstance(value, type))
    }


def _used(node: ast.AST, within: str = "") -> Iterator[str]:
    """The names that this code reads. A method's call of itself in `super()` is no use."""
    match node:
        case ast.FunctionDef(name=name):
            within = name
        case ast.Attribute(attr=name) | ast.Name(id=name, ctx=ast.Load()) if name != within:
            yield name
        case ast.Constant(value=str(text)):  # as for `getattr`
            yield text
    for child in ast.iter_child_nodes(node):
        yield from _used(child, within)
