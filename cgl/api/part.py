"""What strategies, models, benchmarks and readers have in common: a name, and fields."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic import Field

from cgl.common.checked import Checked


class Fields(Checked):
    """A part's own settings: each a bool, int, float, str or `Literal`, with a default.

    A `Field` can give a number the bounds `ge`, `gt`, `le` and `lt`. A plug-in's field keeps its
    name if a built-in field has it too. The built-in one then keeps its default in every row, with
    a warning. Refused are only the fields that choose parts, such as `gnn` and `engine`, and the
    keys of grids and stored tables, such as `budget` and `seed`.
    """


def strength(default: float, low: float, high: float, log: bool = True, **bounds: Any) -> Any:
    """A strategy's field that has a range to search, as in `pull: float = strength(1, 0.1, 10)`.

    Every grid that searches at all searches it from `low` to `high`, unless the grid names the
    field itself. `log` says whether that is on a log scale. The `bounds` are those of a `Field`,
    and without any the field takes every number from 0 up.
    """
    searched: dict[str, Any] = {"low": low, "high": high, "log": log}
    return Field(default, json_schema_extra={"searched": searched}, **(bounds or {"ge": 0}))


class Part:
    """One class that a grid can name."""

    #: What a grid calls it. A plug-in replaces a built-in strategy or benchmark of its name, and a
    #: built-in GNN's name is refused.
    name: ClassVar[str]
    display_name: ClassVar[str] = ""  # what tables call a strategy or a model, if not its name
    #: Pairs of a condition and the fields that have no effect under it, such as
    #: `({"sampler": ["random"]}, ["distance"])`. There they are neither searched nor hashed.
    #: A strategy or a model may also name fields of the model and of the training.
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
