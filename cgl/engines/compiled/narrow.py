"""Attention on features that are narrower than a head, which are summed first and then projected.

Σ_j α_ij (x_j W) = (Σ_j α_ij x_j) W, head by head. So no wide row follows an edge, and a target that
has its self-loop alone needs x_i W and nothing else. The conventions of `edge_kernels` hold.
"""

from typing import NamedTuple, cast

import numpy as np
from numpy import ndarray

from cgl.engines.compiled import row_kernels
from cgl.engines.compiled.calls import Kernel, Matrix, Pointers
from cgl.engines.compiled.edge_kernels import Entries, span
from cgl.engines.compiled.inputs import Inputs, Links
from cgl.engines.compiled.program import Program, Rows
from cgl.engines.compiled.row_kernels import add_transposed_product, product
from cgl.engines.compiled.simd import (
    LANES,
    add_to,
    inlined,
    load,
    padded,
    splat,
    spread,
    store,
    zeros,
)


class Deferred(NamedTuple):
    """The messages x W, which are not written out."""

    inputs: Inputs  # whose features are dense
    weight: str

    @property
    def x(self) -> Rows:
        """The features, which need no gradient."""
        return cast(Rows, self.inputs.features())


class _Attention(NamedTuple):
    edges: Entries  # whose values are α
    attending: Pointers
    heads: int
    x: Matrix
    sums: Matrix  # [targets, features × padded heads] Σ_j α_ij x_j


def times(program: Program, x: Rows, matrix: Rows) -> Rows:
    """Features times a matrix that is itself a result of the pass."""
    out = program.rows(len(x.data), x.bounds, matrix.heads, matrix.width)
    program.call(row_kernels.multiply, x, matrix, program.bias(None, out), out)

    def back(g: Rows) -> None:
        program.call(row_kernels.multiply_back, x, g, program.gradient_to_add_to(matrix))

    return program.changed(out, back)


def attend(program: Program, links: Links, alpha: Rows, messages: Deferred, bias: str) -> Rows:
    """`Layer.attend`."""
    weight, features = program.weight_rows(messages.weight), messages.x.data.shape[1]
    sums = zeros(links.size, features * alpha.data.shape[1])
    edges = links.entries._replace(values=alpha.data)
    shared = edges, links.attending, weight.heads, messages.x, sums
    out = program.rows(links.size, links.bounds, weight.heads, weight.width)
    program.call(_attend, shared, weight, program.bias(bias, out), out)

    def back(g: Rows) -> None:
        program.call(_weight_back, shared, g, program.gradient(weight))
        transposed = zeros(weight.data.shape[1], padded(features))
        program.call(row_kernels.transpose, weight, transposed, once=True)
        program.call(_attention_back, shared, g, transposed, program.gradient(alpha))

    return program.computed(out, back)


@inlined
def _of_head(attention: _Attention, h: int) -> ndarray:
    """[attending targets, features]"""
    sums = attention.sums
    return sums[: attention.attending[-1], h :: sums.shape[1] // attention.x.shape[1]]


@Kernel
def _attend(attention: _Attention, weight: Matrix, bias: Matrix, out: Matrix) -> None:
    (ptr, source, alpha), attending, heads, x, sums = attention
    count, lanes, run = attending[-1], alpha.shape[1], out.shape[1] // heads
    for i in range(count):
        for c in range(0, sums.shape[1], LANES):
            store(sums, i, c, 0.0)
        for c in range(0, lanes, LANES):
            for e in span(ptr, i):
                j, share = source[e], load(alpha, e, c)
                for f in range(x.shape[1]):
                    add_to(sums, i, f * lanes + c, share * spread(x, j, f))
    for h in range(heads):
        head = slice(h * run, (h + 1) * run)
        product(_of_head(attention, h), weight[:, head], bias[:, head], out[:count, head])
    product(x[count : len(out)], weight, bias, out[count:])


@Kernel
def _weight_back(attention: _Attention, g: Matrix, dweight: Matrix) -> None:
    """Adds to dweight."""
    count, run = attention.attending[-1], g.shape[1] // attention.heads
    for h in range(attention.heads):
        head = slice(h * run, (h + 1) * run)
        add_transposed_product(_of_head(attention, h), g[:count, head], dweight[:, head])
    add_transposed_product(attention.x[count : len(g)], g[count:], dweight)


@Kernel
def _attention_back(attention: _Attention, g: Matrix, transposed: Matrix, dalpha: Matrix) -> None:
    """dα_ij = x_j · (g_i Wᵀ), head by head. It overwrites the sums with their gradient."""
    (ptr, source, _), attending, heads, x, sums = attention
    count, lanes, run = attending[-1], dalpha.shape[1], g.shape[1] // heads
    slopes = np.empty((count, transposed.shape[1]), np.float32)
    nothing = np.zeros((1, transposed.shape[1]), np.float32)
    for h in range(heads):
        head = slice(h * run, (h + 1) * run)
        product(g[:count, head], transposed[head], nothing, slopes)
        for i in range(count):
            for f in range(x.shape[1]):
                sums[i, np.uint64(f * lanes + h)] = slopes[i, f]
    for i in range(count):
        for c in range(0, lanes, LANES):
            for e in span(ptr, i):
                j, summed = source[e], splat(0.0)
                for f in range(x.shape[1]):
                    summed += load(sums, i, f * lanes + c) * spread(x, j, f)
                store(dalpha, e, c, summed)
