"""A pass through a model as a list of kernel calls on fixed buffers, and its way back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray

from cgl.engines.compiled.batch import aligned
from cgl.engines.compiled.layout import padded
from cgl.engines.compiled.nodes import edge_kernels, row_kernels
from cgl.engines.compiled.nodes.field import Entries, Hop
from cgl.engines.compiled.nodes.weights import WeightLayout

_CACHED = 2**17  # entries of a weight; smaller ones stay in the processor's cache
_WIDE = 128  # from this many inputs and outputs on, BLAS multiplies faster than our kernel


def matrix(rows: int, columns: int) -> ndarray:
    """Zeros that start on a cache line."""
    return aligned(rows * columns).reshape(rows, columns)


@dataclass(eq=False)
class Rows:
    """A matrix of a pass, with a row for each node or edge."""

    data: Any  # a constant one may be sparse, and is not padded
    bounds: ndarray  # [groups + 1]
    constant: bool = False
    gradient: Any = None  # is made by the first step of the way back that writes it

    def receive_gradient(self) -> tuple[ndarray, bool]:
        """The gradient's buffer, and whether an earlier step has written to it."""
        written = self.gradient is not None
        if not written:
            self.gradient = matrix(*self.data.shape)
        return self.gradient, written


class Program:
    """Each method adds a layer. Its calls are made at once, unless the program `repeats`.

    Args:
        layout: Of `theta` and `gradient`.
        theta: The weights.
        gradient: Receives the gradient. Without it, the program keeps nothing for the way back.
        seed: Of dropout. With one, the calls are kept for `forward` and `backward` to repeat.
        by_group: Add each group's squared gradient to `gradient`, which is in double precision.
    """

    def __init__(
        self,
        layout: WeightLayout,
        theta: ndarray,
        gradient: ndarray | None = None,
        seed: int | None = None,
        by_group: bool = False,
    ) -> None:
        self.weight = partial(layout.matrix, theta)
        self.repeats, self._random = seed is not None, np.array([seed or 0], np.uint64)
        self._layout, self._gradient, self._by_group = layout, gradient, by_group
        self.forward: list[Callable[[], Any]] = []
        self.backward: list[Callable[[], Any]] = []
        self._calls = self.forward
        self._ways_back: list[tuple[Rows, Callable[[ndarray], None]]] = []

    def call(self, function: Callable[..., Any], *arguments: Any) -> None:
        """Make the call, now or at every repeat."""
        if self.repeats:
            self._calls.append(partial(function, *arguments))
        else:
            function(*arguments)

    def output(self, data: ndarray, bounds: ndarray, back: Callable[[ndarray], None]) -> Rows:
        """A layer's result. `back` takes its gradient, and adds the calls of the way back."""
        rows = Rows(data, bounds)
        if self._gradient is not None:
            self._ways_back.append((rows, back))
        return rows

    def differentiate(self) -> None:
        """Go back through the layers, from the results whose gradient the caller has received."""
        self._calls = self.backward
        while self._ways_back:
            rows, back = self._ways_back.pop()
            if rows.gradient is not None:
                back(rows.gradient)

    def call_with_slopes(self, name: str, groups: int, kernel: Any, *arguments: Any) -> None:
        """Call a kernel whose last argument receives the gradient of the vector `name`."""
        slopes = self._slopes(name)
        if not self._by_group:
            return self.call(kernel, *arguments, slopes)
        kernel(*arguments, each := matrix(groups, slopes.shape[1]))
        slopes += np.square(each, dtype=np.float64).sum(axis=0)

    def linear(self, x: Rows, name: str, part: slice = slice(None)) -> Rows:
        """x W, where `part` selects the rows of W."""
        weight = self.weight(name)[part]
        out, sparse = matrix(x.data.shape[0], weight.shape[1]), not isinstance(x.data, ndarray)
        # Going by feature reads a large weight once and in order.
        turned = Entries.of(x.data.tocsc()) if sparse and self.repeats else None
        if turned and weight.size >= _CACHED:
            self.call(edge_kernels.scatter, *turned, 1, weight, False, out)
        elif sparse:
            self.call(edge_kernels.gather, *Entries.of(x.data), 1, weight, out)
        else:
            self._multiply(x.data, weight, out)

        def back(g: ndarray) -> None:
            slopes = self._slopes(name)[part]
            if self._by_group:
                edge_kernels.add_squared_products(*Entries.of(x.data), x.bounds, g, slopes)
            elif turned:
                self.call(edge_kernels.gather, *turned, 1, g, slopes)
            elif sparse:
                self.call(edge_kernels.scatter, *Entries.of(x.data), 1, g, False, slopes)
            elif min(weight.shape) >= _WIDE:
                self.call(np.matmul, x.data.T, g, slopes)
            else:
                self.call(row_kernels.multiply_back, x.data, g, slopes)
            if not x.constant:
                dx, written = x.receive_gradient()
                self.call(np.copyto, transposed := matrix(*weight.T.shape), weight.T)
                self._multiply(g, transposed, term := matrix(*dx.shape) if written else dx)
                if written:
                    self.call(np.add, dx, term, dx)

        return self.output(out, x.bounds, back)

    def aggregate(self, hop: Hop, x: Rows) -> Rows:
        """The weighted sum over each target's edges. That of a constant is taken once."""
        if x.constant:
            return Rows(_aggregated(hop, x.data), hop.bounds, constant=True)
        out = matrix(len(hop.own), x.data.shape[1])
        self.call(edge_kernels.gather, *hop.edges, 1, x.data, out)

        def back(g: ndarray) -> None:
            dx, written = x.receive_gradient()
            self.call(edge_kernels.scatter, *hop.edges, 1, g, written, dx)

        return self.output(out, hop.bounds, back)

    def own_rows(self, hop: Hop, x: Rows) -> Rows:
        """Those of the hop's targets."""
        if x.constant:
            return Rows(x.data[hop.own], hop.bounds, constant=True)
        return self.aggregate(hop.selection, x)

    def add(self, first: Rows, second: Rows) -> Rows:
        """Their sum, in place of `first`. `second` must come from `linear` and feed no other."""
        self.call(np.add, first.data, second.data, first.data)

        def back(g: ndarray) -> None:
            first.gradient = second.gradient = g

        return self.output(first.data, first.bounds, back)

    def activate(
        self,
        z: Rows,
        bias: str,
        kind: int = row_kernels.IDENTITY,
        dropout: float = 0.0,
        shape: tuple[int, int] = (1, 0),
    ) -> Rows:
        """dropout(activation(z + b)), in place of z. `shape` is the heads and their width."""
        key, how = np.zeros(1, np.uint64), (kind, dropout if self.repeats else 0.0, *shape)
        self.call(row_kernels.activate, z.data, self.weight(bias), *how, self._random, key)

        def back(g: ndarray) -> None:
            z.gradient, kernel = g, row_kernels.activate_back
            self.call_with_slopes(bias, len(z.bounds) - 1, kernel, z.data, *how, key, z.bounds, g)

        return self.output(z.data, z.bounds, back)

    def normalise(self, z: Rows, scale: str, width: int) -> Rows:
        """Layer normalisation without its shift. It overwrites z."""
        out, inverse = matrix(*z.data.shape), matrix(len(z.data), 1)
        real = (np.arange(out.shape[1]) < width).astype(np.float32)[None]
        shared = z.data, real, self.weight(scale), inverse
        self.call(row_kernels.normalise, *shared, out)

        def back(g: ndarray) -> None:
            z.gradient, kernel = g, row_kernels.normalise_back
            self.call_with_slopes(scale, len(z.bounds) - 1, kernel, *shared, z.bounds, g)

        return self.output(out, z.bounds, back)

    def _multiply(self, x: ndarray, weight: ndarray, out: ndarray) -> None:
        if min(weight.shape) >= _WIDE:
            self.call(np.matmul, x, weight, out)
        else:
            self.call(row_kernels.multiply, x, weight, matrix(1, out.shape[1]), out)

    def _slopes(self, name: str) -> ndarray:
        return self._layout.matrix(self._gradient, name)  # type: ignore[arg-type]


def _aggregated(hop: Hop, x: ndarray) -> ndarray:
    """For dense features of any width."""
    width = x.shape[1]
    if width != padded(width):
        x = np.pad(x, [(0, 0), (0, padded(width) - width)])
    edge_kernels.gather(*hop.edges, 1, x, out := matrix(len(hop.own), x.shape[1]))
    return np.ascontiguousarray(out[:, :width])
