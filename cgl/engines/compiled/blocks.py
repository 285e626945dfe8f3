"""A call on many rows as several calls on blocks of them, which can run on several cores.

The blocks depend on the sizes alone, and their sums are added up in a fixed order. So a result is
the same to the last bit on any number of cores.
"""

import inspect
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from cgl.engines.compiled.calls import Buffer, Kernel
from cgl.engines.compiled.simd import zeros

_LEAST = 2**19  # floats in a block; handing a smaller one to a thread costs more than it saves
_MOST = 32  # blocks
_SUM_COST = 4  # a block has at least this many floats for each one in its own sums


class _Rule(NamedTuple):
    cut: list[int]  # the positions of arguments
    summed: list[int]


class Block(NamedTuple):
    """The arguments of one call."""

    arguments: list[object]
    #: Its own matrices for sums over its rows, each with the matrix that it is to be added to.
    sums: list[tuple[ndarray, ndarray]]


_RULES: dict[Kernel, _Rule] = {}


def by_rows(cut: str, summed: str = "") -> Callable[[Kernel], Kernel]:
    """Declare that a kernel treats its rows independently.

    Args:
        cut: Names the arguments that follow the rows, the first of which is a matrix. The others
            can also be one row for all, the bounds of groups, or a tuple with a method `cut`.
        summed: Names the matrices to which it adds a sum over the rows.
    """

    def declare(kernel: Kernel) -> Kernel:
        names = list(inspect.signature(kernel.function).parameters)
        _RULES[kernel] = _Rule(*([*map(names.index, each.split())] for each in (cut, summed)))
        return kernel

    return declare


def is_large(matrix: ndarray) -> bool:
    """Whether a call on its rows has several blocks."""
    return matrix.size >= 2 * _LEAST


def blocks_of(kernel: Kernel, arguments: Sequence[Any]) -> list[Block]:
    """An empty list if the call is to stay whole. The number of rows in use must be final."""
    if not (rule := _RULES.get(kernel)) or not is_large(first := _in_use(arguments[rule.cut[0]])):
        return []
    own = sum(_in_use(arguments[at]).size for at in rule.summed)
    count = min(first.size // max(_LEAST, _SUM_COST * own), len(first), _MOST)
    if count < 2:
        return []
    blocks = []
    for start, stop in pairwise(np.arange(count + 1) * len(first) // count):
        block = Block(list(arguments), [])
        for at in rule.cut:
            block.arguments[at] = _cut(_in_use(arguments[at]), start, stop)
        for at in rule.summed:
            whole = _in_use(arguments[at])
            part = block.arguments[at] = zeros(*whole.shape)
            block.sums.append((part, whole))
        blocks.append(block)
    return blocks


def _in_use(argument: Any) -> Any:
    return argument.data[: argument.bounds[-1]] if isinstance(argument, Buffer) else argument


def _cut(argument: Any, start: int, stop: int) -> object:
    if not isinstance(argument, ndarray):
        return argument.cut(start, stop)
    if argument.ndim == 1:
        return np.clip(argument, start, stop) - start
    return argument[start:stop] if len(argument) > 1 else argument
