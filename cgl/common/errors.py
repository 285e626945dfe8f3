"""The failures that the product expects."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """Something the user gave cannot be used. The message names the place and the cause."""


class DivergedError(Exception):
    """A loss, a weight or a prediction stopped being finite."""


class NotFiniteError(DivergedError, ValueError):
    """A strategy gave a loss term that is not finite, which mostly follows from divergence."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, with the nearest valid name or else all of them."""
    names = list(valid)
    nearest = difflib.get_close_matches(str(name).lower(), names, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names)}"
    return f"unknown {kind} {name!r}; {hint}"
