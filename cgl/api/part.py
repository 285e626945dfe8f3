"""What strategies, models, benchmarks and readers have in common: a name, and fields."""

from collections.abc import Sequence
from typing import Any, ClassVar

from cgl.checked import Checked


class Fields(Checked):
    """A part's own settings: each a bool, int, float, str or `Literal`, with a default."""


class Part:
    """One class that a grid can name."""

    name: ClassVar[str]
    display_name: ClassVar[str] = ""  # what tables call a strategy or a model, if not its name
    #: Pairs of a condition and the fields that have no effect under it, such as
    #: `({"sampler": ["random"]}, ["distance"])`. There they are neither searched nor hashed.
    #: A strategy may also name fields of the model and of the training.
    unused_fields: ClassVar[Sequence[tuple[dict[str, list[Any]], Sequence[str]]]] = ()
    #: Raised by a change that alters a built-in part's results. A plug-in's code is hashed instead.
    behaviour_version: ClassVar[int] = 1


class VisibleFields:
    """The settings that a part may read: those that go into the id of its result."""

    def __init__(self, values: dict[str, Any]) -> None:
        vars(self).update(values)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"settings.{name} does not bear on this plug-in; declare a field of its own in Fields"
        )
