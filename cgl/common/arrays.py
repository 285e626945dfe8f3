"""Features and labels as arrays, and lists of different lengths kept in one flat array."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array, vstack

#: A row for each node.
Features: TypeAlias = np.ndarray | csr_array
#: The label of a sample or a node that has none, or whose label may not be seen.
UNLABELLED = -1


def pointers(owner: np.ndarray, count: int) -> np.ndarray:
    """Where each of `count` owners' items start, once the items are sorted by owner."""
    return np.concatenate([[0], np.cumsum(np.bincount(owner, minlength=count))])


def distinct(*arrays: np.ndarray) -> np.ndarray:
    """As `np.union1d`, but by sorting, which is several times faster on large arrays."""
    merged = np.sort(np.concatenate(arrays))
    return merged[np.diff(merged, prepend=merged[:1] - 1) != 0]


def spans(ptr: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All items of the chosen owners, in that order, and each one's position in `chosen`."""
    size = ptr[chosen + 1] - ptr[chosen]
    position = np.repeat(np.arange(len(chosen)), size)
    return np.arange(size.sum()) + (ptr[chosen] - (np.cumsum(size) - size))[position], position


def stacked(pieces: list[Any]) -> Any:
    """The rows of all pieces, as a sparse matrix if any of them is one."""
    if all(isinstance(each, np.ndarray) for each in pieces):
        return np.concatenate(pieces)
    return vstack([csr_array(each) for each in pieces])


def dense(rows: Features) -> np.ndarray:
    """The same matrix as a NumPy array."""
    return rows if isinstance(rows, np.ndarray) else rows.toarray()


def bisected(
    first: np.ndarray, end: np.ndarray, comes_before: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Many binary searches at once, each in a range of places of its own.

    `comes_before(searches, places)` says whether the item at each place is before the one sought.
    """
    low, high = first.copy(), end.copy()
    active = np.flatnonzero(low < high)
    while len(active):
        middle = (low[active] + high[active]) // 2
        before = comes_before(active, middle)
        low[active[before]], high[active[~before]] = middle[before] + 1, middle[~before]
        active = active[low[active] < high[active]]
    return low
