"""A pass through a model as calls to kernels, with the way back that gives its gradient."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from cgl.engines.compiled import row_kernels
from cgl.engines.compiled.blocks import Block, blocks_of
from cgl.engines.compiled.calls import Buffer, Calls, Kernel
from cgl.engines.compiled.layout import Layout
from cgl.engines.compiled.simd import padded, zeros


class Weights(NamedTuple):
    """Packed weights, and what a pass with them is for."""

    layout: Layout
    theta: ndarray
    #: Receives the gradient. Without it, a pass keeps nothing for the way back. One in double
    #: precision receives instead the sum of each group's squared gradient.
    gradient: ndarray | None = None
    random: ndarray | None = None  # [1] the state of the dropout stream, in training alone
    #: By weight, how many of its first columns stay as they are. Their gradient may be left out.
    frozen: dict[str, int] | None = None


@dataclass(eq=False)
class Rows(Buffer):
    """A matrix of a pass, with a row for each node, edge or subgraph."""

    heads: int = 1
    width: int = 0  # of each head, without padding
    constant: bool = False  # whether it needs no gradient
    #: A bias within it, whose gradient is still to be taken. An operation that goes over the
    #: gradient anyway takes it on, which saves a pass.
    bias: str | None = None
    gradient: "Rows | None" = None  # is made by the first step of the way back that writes it

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the matrix, with its padding and its room for further rows."""
        return self.data.shape


Back = Callable[[Rows], None]


class Program:
    """Makes each call at once, or if it `repeats` collects them in two tables.

    A step then runs `before` once, and `calls` on each piece of its batch. `in_pieces` says that
    the number of rows in use changes from run to run.
    """

    def __init__(self, weights: Weights, repeats: bool = False, in_pieces: bool = False) -> None:
        self.weights, self.repeats, self.in_pieces = weights, repeats, in_pieces
        self.by_group = weights.gradient is not None and weights.gradient.dtype == np.float64
        self.before, self.calls = Calls(), Calls()
        self._ways_back: list[tuple[Rows, Back]] = []
        self._group_slopes: list[tuple[str, ndarray]] = []
        self._spare: dict[tuple[int, ...], list[ndarray]] = defaultdict(list)  # by shape

    def call(self, kernel: Kernel, *arguments: object, once: bool = False) -> None:
        """With `once`, the call depends on the weights alone, and so serves a whole step."""
        calls = self.before if once else self.calls
        blocks = [] if self.in_pieces else blocks_of(kernel, arguments)
        if self.repeats and blocks:
            _add_blocks(calls, kernel, blocks)
        elif self.repeats:
            calls.add(kernel, *arguments)
        elif blocks:
            at_once = Calls()
            _add_blocks(at_once, kernel, blocks)
            at_once.run()
        else:
            kernel(*arguments)

    def weight(self, name: str) -> ndarray:
        """The padded matrix of an entry of the `state_dict`."""
        return self.weights.layout.matrix(self.weights.theta, name)

    def weight_rows(self, name: str) -> Rows:
        """The same, as the input of an operation, which adds to the weight's gradient."""
        place, matrix = self.weights.layout.places[name], self.weight(name)
        rows = Rows(matrix, np.array([0, len(matrix)]), place.heads, place.width)
        if self.weights.gradient is not None:
            rows.gradient = replace(rows, data=self.cleared(self.slopes(name)))
        return rows

    def rows(self, count: int, bounds: ndarray, heads: int, width: int) -> Rows:
        """A new matrix with room for `count` rows."""
        return Rows(zeros(count, heads * padded(width)), bounds, heads, width)

    def bias(self, name: str | None, rows: Rows) -> ndarray:
        """The row that a new result starts from: this bias, which `rows` then holds, or zeros."""
        rows.bias = name
        return self.weight(name) if name else zeros(1, rows.data.shape[1])

    def computed(self, rows: Rows, back: Back) -> Rows:
        """Note how a new result passes its gradient on. `back` must not read the result."""

        def with_bias(g: Rows) -> None:
            if rows.bias:
                self.call(row_kernels.bias_back, g, *self.vector_slopes(rows.bias, rows))
            # Later gradients take over both matrices, which are still in the cache.
            self._spare[rows.data.shape].append(rows.data)
            back(g)
            self._spare[g.data.shape].append(g.data)

        return self.changed(rows, with_bias)

    def changed(self, rows: Rows, back: Back) -> Rows:
        """Note how an operation on these rows changes their gradient, or hands it on."""
        if self.weights.gradient is not None:
            self._ways_back.append((rows, back))
        return rows

    def differentiate(self) -> None:
        """Go back through the operations, from the results that have received a gradient."""
        while self._ways_back:
            rows, back = self._ways_back.pop()
            if rows.gradient is not None:
                back(rows.gradient)
        for name, each in self._group_slopes:
            self.slopes(name)[0] += np.square(each, dtype=np.float64).sum(axis=0)

    def gradient(self, rows: Rows) -> Rows:
        """That of these rows. It holds anything until a step of the way back has written it."""
        if rows.gradient is None:
            spare = self._spare[rows.data.shape]
            rows.gradient = replace(rows, data=spare.pop() if spare else zeros(*rows.data.shape))
        return rows.gradient

    def gradient_to_add_to(self, rows: Rows) -> Rows:
        """The same, cleared if no step has written it yet."""
        if rows.gradient is None:
            self.call(row_kernels.fill, zeros(1, rows.data.shape[1]), self.gradient(rows))
        return self.gradient(rows)

    def slopes(self, name: str) -> ndarray:
        """The gradient of a weight, as the last step left it."""
        assert self.weights.gradient is not None
        return self.weights.layout.matrix(self.weights.gradient, name)

    def cleared(self, slopes: ndarray) -> ndarray:
        """Let each step begin with zeros in these slopes."""
        self.call(row_kernels.fill, zeros(1, slopes.shape[1]), slopes, once=True)
        return slopes

    def vector_slopes(self, name: str | None, rows: Rows) -> tuple[ndarray, ndarray]:
        """The groups of these rows, and where each adds its gradient of a vector of weights."""
        if name and not self.by_group:
            return rows.bounds, self.cleared(self.slopes(name))
        each = zeros(len(rows.bounds) - 1, (self.weight(name) if name else rows.data).shape[1])
        if name:
            self._group_slopes.append((name, each))
        return rows.bounds, each


def _add_blocks(calls: Calls, kernel: Kernel, blocks: list[Block]) -> None:
    parts = [Calls() for _ in blocks]
    for part, block in zip(parts, blocks, strict=True):
        for own, _ in block.sums:
            part.add(row_kernels.fill, zeros(1, own.shape[1]), own)
        part.add(kernel, *block.arguments)
    calls.add_parts(parts)
    for block in blocks:
        for own, whole in block.sums:
            calls.add(row_kernels.add, own, whole)
