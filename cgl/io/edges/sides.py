"""Whether sources and targets are one set of nodes or two, and whether edges have a direction.

On two sides, as with users and items, source 7 and target 7 are two nodes. If the sides share an
id, the nodes are named like `source:7` and `target:7`. `--sides one` or `--sides two` settles the
matter, and otherwise the layout does. Failing that, transactions, a table with a header and PyG's
data have two sides if they have 20 rows or more and no id is both a source and a target. A node
stream has one. If only one end's header names users and the ends share ids, `--sides` is needed.

A file with no header is refused until `--sides` is given, unless its data show one side: the ends
share ids that are no numbers, or share numbers far more often than by chance; edges are answered
far more often than by chance, also in proportion to the rows that join a number to itself; or no
row does so, where chance would give many. If its ends share hardly any id, its columns may also be
in another order.

Edges have a direction unless `--direction undirected` or the layout says that they have none.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io.edge_lists import EdgeList, whole_numbers
from cgl.io.request import Data

#: How to name the columns of a file with no header.
BY_POSITION = (
    "name the columns by their positions, such as --column from=1 --column to=2 --column "
    "timestamp=3, or --column timestamp=1 --column from=2 --column to=3 for SocioPatterns' lists"
)
_WHICH = (
    "is both a source and a target. Give --sides one if that is one node, or --sides two if the "
    "two columns are numbered apart, as users and items are"
)
_FEWEST_ROWS = 20  # fewer may well share no id by chance
_HARDLY_ANY = 0.05  # of the ids of the end that has fewer
_FAR_MORE = 2.5  # times as often as by chance
_MANY = 7  # what chance gives this often is absent in under one file of a thousand


@dataclass(frozen=True)
class Sides:
    """How many sides a graph has, and how we know."""

    two: bool
    because: str


def with_header(ends: np.ndarray) -> Sides:
    """For columns that are known to hold the sources and the targets."""
    if _shared(ends).any():
        return Sides(False, "some ids are both sources and targets")
    if ends.shape[1] < _FEWEST_ROWS:
        return Sides(False, "it has too few rows to show two")
    return Sides(True, "no id is both a source and a target")


def of_users(name: str, names: np.ndarray, ends: np.ndarray, data: Data, header: str) -> Sides:
    """As `with_header`, where this header names users, and the other end may hold items."""
    if (shared := _shared(ends)).any() and not data.sides:
        raise InputError(
            f"{name}: only the header {header!r} names users, and {names[shared.argmax()]} {_WHICH}"
        )
    return with_header(ends)


def without_header(
    name: str, names: np.ndarray, ends: np.ndarray, data: Data, placed: bool
) -> Sides:
    """Raises `InputError` unless the data or `data.sides` tell. `placed`: an end was named."""
    shared = _shared(ends)
    fewest = min(np.count_nonzero(np.bincount(each)) for each in ends)
    if shared.sum() <= _HARDLY_ANY * fewest and not placed and data.sides != "two":
        ask = (
            "If they are two sides, such as users and items, give --sides two. Otherwise give "
            "--sides one, and"
        )
        raise InputError(
            f"{name}: has no header, and the columns taken for its ends share {shared.sum():,} of "
            f"{fewest:,} ids. {'To settle their order,' if data.sides else ask} {BY_POSITION}"
        )
    if data.sides or not shared.any():
        return with_header(ends)
    if because := _sign_of_one_side(names, ends, shared):
        return Sides(False, because)
    order = "" if placed else f". If the first two columns are not the ends, also {BY_POSITION}"
    raise InputError(f"{name}: has no header, and {names[shared.argmax()]} {_WHICH}{order}")


def edge_list(
    name: str,
    names: np.ndarray,
    ends: np.ndarray,
    time: np.ndarray,
    data: Data,
    sides: Sides,
    undirected_because: str = "",
    **fields: Any,
) -> EdgeList:
    """As `EdgeList.as_written`. What `data` says overrules the sides and the direction found."""
    if data.sides:
        sides = Sides(data.sides == "two", f"--sides {data.sides} was given")
    of_sides = f"The graph has one side, because {sides.because}."
    if sides.two:
        if fields.get("x") is not None and _shared(ends).any():
            raise InputError(f"{name}: two sides that share ids cannot share the node features")
        names, ends, is_target = _apart(names, ends)
        fields["is_target"] = is_target
        of_sides = (
            f"The graph has two sides, {np.sum(~is_target):,} sources and {is_target.sum():,} "
            f"targets, because {sides.because}."
        )
    elif not data.sides:
        of_sides += " If sources and targets are numbered apart, give --sides two."
    directed = data.direction == "directed" if data.direction else not undirected_because
    because = f"--direction {data.direction} was given" if data.direction else undirected_because
    of_direction = f"Its edges have {'a' if directed else 'no'} direction" + (
        f", because {because}." if because else ". If they have none, give --direction undirected."
    )
    fields["reading"] = (*fields.get("reading", ()), of_sides, of_direction)
    return EdgeList.as_written(name, names, ends, time, directed=directed, **fields)


def _degrees(ends: np.ndarray) -> list[np.ndarray]:
    """How often each id is a source, and how often a target."""
    return [np.bincount(each, minlength=ends.max(initial=0) + 1) for each in ends]


def _shared(ends: np.ndarray) -> np.ndarray:
    sent, received = _degrees(ends)
    return (sent > 0) & (received > 0)


def _apart(names: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The names, the ends and the mask of the targets, with each side's own nodes."""
    if not _shared(ends).any():
        return names, ends, _degrees(ends)[1] > 0
    (sources, first), (targets, second) = (np.unique(each, return_inverse=True) for each in ends)
    texts = np.asarray(names).astype(str)
    both = np.concatenate(["source:" + texts[sources], "target:" + texts[targets]])
    return both, np.stack([first, second + len(sources)]), np.arange(len(both)) >= len(sources)


def _sign_of_one_side(names: np.ndarray, ends: np.ndarray, shared: np.ndarray) -> str:
    """What two sides that are numbered apart would hardly show, or nothing."""
    if whole_numbers(names[shared]) is None:
        return "sources and targets share ids that are no numbers"
    size = len(names)
    keys = np.unique(ends[0].astype(np.int64) * size + ends[1])
    pairs = np.stack(np.divmod(keys, size))
    sent, received = _degrees(pairs)

    def by_chance(sources: np.ndarray, targets: np.ndarray) -> float:
        """How many of these pairs a random graph with the same degrees has."""
        return float(np.sum(1 - np.exp(-sent[sources] * received[targets] / len(keys))))

    source, target = pairs[:, pairs[0] != pairs[1]]
    answered = np.isin(target * size + source, keys).sum()
    loops, chance_loops = len(keys) - len(source), by_chance(*[np.flatnonzero(shared)] * 2)
    # Two sides that are numbered by arrival join near numbers, which adds both loops and answers.
    nearness = max(loops / chance_loops, 1)
    if answered > _FAR_MORE * nearness * by_chance(target, source) + 2 * _MANY:
        return "edges are answered far more often than by chance"
    if not loops and chance_loops >= _MANY:
        return "no row joins a number to itself, as some would on two sides"
    # Drawn at random from the range in which both have numbers, the two would share this many.
    numbers = pd.to_numeric(names, errors="coerce").astype(float)
    ours, theirs = (numbers[(each > 0) & np.isfinite(numbers)] for each in (sent, received))
    # The range leaves out the extremes, since one far number would make it look sparse.
    lows, highs = zip(
        *(np.quantile(each, (0.1, 0.9), method="nearest") for each in (ours, theirs)), strict=True
    )
    low, high = max(lows), min(highs)
    within = (numbers >= low) & (numbers <= high)
    counts = [np.count_nonzero(each[within]) for each in (sent, received)]
    expected = counts[0] * counts[1] / max(high - low + 1, 1)
    if shared[within].sum() > max(_FAR_MORE * expected + _MANY, 0.5 * min(counts)):
        return "sources and targets share far more numbers than by chance"
    return ""
