"""The values that a search may try, and how to widen them."""

import itertools
import math
import operator
from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
from pydantic import model_validator

from cgl.common.checked import Checked
from cgl.common.phrases import typed
from cgl.settings.declaration import FieldSpec

End = Literal["low", "high"]
ENDS: tuple[End, End] = ("low", "high")
_EDGE = 0.1  # the share of a range, at each end, that counts as its edge
_DIGITS = 6  # of a drawn number, which is then the same on every processor
_WIDER = 1 / 3  # the share of its width by which a range grows at one end


class Range(Checked):
    """The numbers from `low` to `high`, both included."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("a range needs low < high, and low > 0 if log = true")
        return self

    @property
    def size(self) -> float:
        """How many values it holds."""
        return self.high - self.low + 1 if isinstance(self.low, int) else math.inf

    def position(self, value: float) -> float:
        """Where a value lies on the range's own scale: 0 at `low`, and 1 at `high`."""
        scale = math.log if self.log else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def at(self, position: float, digits: int = 2) -> float:
        """The value at that position, which can lie outside of the range, to so many digits."""
        if self.log:
            value = self.low * (self.high / self.low) ** position
        else:
            value = self.low + (self.high - self.low) * position
        return round(value) if isinstance(self.low, int) else float(f"{value:.{digits}g}")

    def clamped(self, value: float) -> float:
        """The value, or the nearer end if it lies outside of the range."""
        return min(max(value, self.low), self.high)

    def spread(self, count: int, around: float) -> list[float]:
        """`count` evenly spaced values. `around` replaces the nearest of them, and comes first."""
        positions = np.linspace(0, 1, count)
        own = self.position(self.clamped(around))
        others = np.delete(positions, np.abs(positions - own).round(9).argmin())
        values = (self.clamped(self.at(each)) for each in others.tolist())
        return list(dict.fromkeys([around, *values]))


Choices = list[Any] | Range
Space = dict[str, Choices]


def in_words(choices: Choices) -> str:
    """What follows a field's name in a sentence."""
    if isinstance(choices, list):
        return f"in {{{', '.join(map(typed, choices))}}}"
    return f"from {typed(choices.low)} to {typed(choices.high)}" + " on a log scale" * choices.log


def is_ordered(choices: Choices) -> bool:
    """Whether they are two numbers or more."""
    if isinstance(choices, Range):
        return True
    return len(choices) > 1 and all(type(each) in (int, float) for each in choices)


def position(choices: Choices, value: Any) -> float:
    """From 0 to 1. Listed numbers are evenly spaced in their order, and other values as listed."""
    if isinstance(choices, Range):
        return choices.position(value)
    order = sorted(choices) if is_ordered(choices) else choices
    return order.index(value) / max(len(order) - 1, 1)


def value_at(choices: Choices, position: float) -> Any:
    """The value at a position from 0 to 1, of which each listed value has an equal share."""
    if isinstance(choices, Range):
        return choices.clamped(choices.at(position, _DIGITS))
    order = sorted(choices) if is_ordered(choices) else choices
    return order[min(int(position * len(order)), len(order) - 1)]


def holds(space: Space, point: dict[str, Any]) -> bool:
    """Whether the point lies in the space."""
    return all(
        each.low <= point[name] <= each.high if isinstance(each, Range) else point[name] in each
        for name, each in space.items()
    )


def every_point(lists: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    """All combinations of the listed values. The last field varies fastest."""
    return [dict(zip(lists, each, strict=True)) for each in itertools.product(*lists.values())]


def size(space: Space) -> float:
    """How many points the space has."""
    return math.prod(len(each) if isinstance(each, list) else each.size for each in space.values())


def open_ends(choices: Choices, field: FieldSpec) -> list[End]:
    """The ends beyond which the field has further values."""
    if not (is_ordered(choices) and field.is_numeric):
        return []
    return [end for end in ENDS if _beyond(choices, end, field) is not None]


def edge_of(choices: Choices, value: Any, field: FieldSpec) -> End | None:
    """The open end at which a value lies: the last of a list, or the last tenth of a range."""
    reach = _EDGE if isinstance(choices, Range) else 0
    for end in open_ends(choices, field):
        if abs(position(choices, value) - ENDS.index(end)) <= reach:
            return end
    return None


def widened(choices: Choices, ends: set[End], field: FieldSpec) -> Choices:
    """At each of these open ends, a list gains a value, and a range a third of its width."""
    further: dict[str, Any] = {end: _beyond(choices, end, field) for end in ends}
    if isinstance(choices, Range):
        return choices.model_copy(update=further)
    return [*choices, *sorted(further.values())]


def _beyond(choices: Choices, end: End, field: FieldSpec) -> float | None:
    """The next value outside of the choices, or None if the field allows none."""
    if isinstance(choices, Range):
        scale, step = choices, _WIDER
    else:
        low, high = sorted(choices)[:2] if end == "low" else sorted(choices)[-2:]
        scale, step = Range(low=low, high=high, log=low > 0), 1
    last = getattr(scale, end)
    value = scale.at(-step if end == "low" else 1 + step)
    for bound, limit in field.bounds.items():
        if not getattr(operator, bound)(value, limit):  # it stops at the bound, or halfway to it
            value = limit if bound in ("ge", "le") else round((last + limit) / 2, 12)
    value = type(last)(value)
    outside = value < last if end == "low" else value > last
    # A whole number can be rounded down to 0, which no log scale has.
    return value if outside and (value > 0 or not scale.log) else None
