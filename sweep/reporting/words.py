"""Names and numbers as a paper prints them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from cgl import gnns
from cgl.common.phrases import listed as listed
from cgl.common.phrases import typed as typed
from cgl.evaluation.definitions import least_of
from cgl.settings.registry import built_in
from sweep.config.grid import Values
from sweep.reporting.document import Entry
from sweep.reporting.inference import Estimate

NOTHING = "–"
LEAK = "LEAK"  # the note on a strategy that is told which test samples belong together
ONLINE = "online"  # the note on a row that goes on learning through the test period
REFERENCE = "reference"  # the note on a row that is not ranked
_PRINTED = {
    "strategy": {each.name: each.display_name for each in built_in() if each.kind == "strategy"},
    "gnn": {name: gnn.display_name for name, gnn in gnns.known().items()}
    | {each.name: each.display_name for each in built_in() if each.kind == "gnn"},
}
_AXES = {
    "strategy": "Strategy",
    "gnn": "GNN",
    "edges": "Edges",
    "variant": "Variant",
    "dataset": "Dataset",
}


#: Display names by axis and typed value, from plug-ins and from the paper's own tables.
Names = dict[tuple[str, str], Entry]
_names: ContextVar[Names] = ContextVar("names")


@contextmanager
def naming(names: Names) -> Iterator[None]:
    """Within the block, every table and figure uses these display names."""
    earlier = names_in_use()
    noted = {  # a new name does not hide a leak, or that a row is a reference
        key: replace(names[key], note=entry.note, reference=entry.reference)
        for key, entry in earlier.items()
        if entry.note and key in names
    }
    token = _names.set(earlier | names | noted)
    try:
        yield
    finally:
        _names.reset(token)


def names_in_use() -> Names:
    """The display names that `naming` has set."""
    return _names.get({})


def axis(name: str) -> Entry:
    """The heading of an axis."""
    return Entry(_AXES.get(name, name), typed=name)


def label(name: str, value: Any) -> Entry:
    """A value of an axis, under that axis's heading."""
    usual = Entry(_PRINTED.get(name, {}).get(value, typed(value)), typed=typed(value))
    return names_in_use().get((name, typed(value)), usual)


def lone_label(name: str, value: Any) -> Entry:
    """A value of an axis, where no heading names the axis."""
    named = name in (*_PRINTED, "variant", "dataset") and value != "searched"
    if named or (name, typed(value)) in names_in_use():
        return label(name, value)
    return Entry(f"{name} = {typed(value)}")


def place(labels: Values) -> str:
    """Several values of axes, in running text."""
    return ", ".join(lone_label(name, value).text for name, value in labels.items())


def counted(count: int, noun: str) -> str:
    """`1 seed`, `5 seeds`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(value: float, sign: str = "", digits: int = 1) -> str:
    """A fraction in percent. `sign` is `+` for a difference."""
    return NOTHING if math.isnan(value) else f"{100 * value:{sign}z.{digits}f}"


def spread(estimate: Estimate) -> str:
    """Mean ± std in percent. One value has no ±."""
    return percent(estimate.mean) + f" ± {percent(estimate.std)}" * (estimate.n > 1)


def interval(estimate: Estimate, metric: str, difference: bool = False, digits: int = 1) -> str:
    """The confidence interval in percent, cut to what the metric or its difference can be."""
    if estimate.n < 2:
        return NOTHING
    least = least_of(metric)
    floor, ceiling = (least - 1, 1 - least) if difference else (least, 1)
    low, high = estimate.interval
    return f"[{percent(max(low, floor), '', digits)}, {percent(min(high, ceiling), '', digits)}]"


def with_interval(estimate: Estimate, metric: str, difference: bool = False) -> str:
    """The mean in percent, and its interval if there is one."""
    mean = percent(estimate.mean, "+" if difference else "")
    return f"{mean} {interval(estimate, metric, difference)}" if estimate.n > 1 else mean


def p_value(p: float) -> str:
    """Three decimals, or four where three would hide that it is below 0.05."""
    if math.isnan(p):
        return NOTHING
    digits = 4 if 0.0495 <= p < 0.05 else 3
    return "< 0.001" if p < 0.001 else f"{min(p, 0.0499) if digits == 4 else p:.{digits}f}"
