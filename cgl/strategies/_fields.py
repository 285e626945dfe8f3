"""Give a computation just the fields that it reads, so that trials which differ can reuse it."""

from collections.abc import Iterable

from cgl import api


def only(settings: api.VisibleFields, names: Iterable[str]) -> api.VisibleFields:
    """The named fields, as far as they bear on the trial. Reading any other raises an error."""
    return api.VisibleFields(
        {name: vars(settings)[name] for name in names if name in vars(settings)}
    )
