"""Kernels that treat each row of a matrix alone. A `…_back` turns ∂/∂output into ∂/∂input.

Rows are padded with zeros to whole vectors, except those of features. `g` is the gradient of a
kernel's output, and the gradients of weights are added to. `bounds` divides the rows into groups,
and the gradient of a vector of weights has a row for each group. A `start` is what a result is
added to: one row for all, or the result's own matrix.
"""

import math

import numpy as np
from numpy import ndarray

from cgl.engines.compiled.blocks import by_rows
from cgl.engines.compiled.calls import Indices, Kernel, Matrix, Pointers
from cgl.engines.compiled.simd import LANES, add_to, inlined, load, spread, store

_ROWS = 128


@inlined
def product(a: ndarray, b: ndarray, start: ndarray, out: ndarray) -> None:
    """out = start + a b, four rows at a time."""
    last = len(a) - 1
    step = 1 if len(start) > 1 else 0
    for i0 in range(0, len(a), 4):
        i1, i2, i3 = min(i0 + 1, last), min(i0 + 2, last), min(i0 + 3, last)  # the tail repeats
        for c in range(0, b.shape[1], LANES):
            s0, s1 = load(start, i0 * step, c), load(start, i1 * step, c)
            s2, s3 = load(start, i2 * step, c), load(start, i3 * step, c)
            for k in range(a.shape[1]):
                row = load(b, k, c)
                s0 += spread(a, i0, k) * row
                s1 += spread(a, i1, k) * row
                s2 += spread(a, i2, k) * row
                s3 += spread(a, i3, k) * row
            store(out, i0, c, s0)
            store(out, i1, c, s1)
            store(out, i2, c, s2)
            store(out, i3, c, s3)


@inlined
def add_transposed_product(a: ndarray, b: ndarray, out: ndarray) -> None:
    """out += aᵀ b, in blocks of rows that stay in the cache."""
    for row in range(0, len(a), _ROWS):
        product(a[row : row + _ROWS].T, b[row : row + _ROWS], out, out)


@by_rows("out x start")
@Kernel
def multiply(x: Matrix, weight: Matrix, start: Matrix, out: Matrix) -> None:
    """out = start + x W"""
    product(x, weight, start, out)


@by_rows("g x", summed="dweight")
@Kernel
def multiply_back(x: Matrix, g: Matrix, dweight: Matrix) -> None:
    """dW += xᵀ g"""
    add_transposed_product(x, g, dweight)


@by_rows("out x")
@Kernel
def multiply_by_blas(x: Matrix, weight: Matrix, out: Matrix) -> None:
    """out = x W"""
    np.dot(x, weight, out)


@by_rows("g x", summed="dweight")
@Kernel
def multiply_back_by_blas(x: Matrix, g: Matrix, dweight: Matrix) -> None:
    """dW += xᵀ g"""
    term = np.dot(x.T, g)
    for i in range(len(term)):
        for c in range(0, term.shape[1], LANES):
            add_to(dweight, i, c, load(term, i, c))


@Kernel
def transpose(weight: Matrix, out: Matrix) -> None:
    """out = Wᵀ, by strips of W whose lines stay in the cache."""
    whole = len(weight) // 8 * 8
    for first in range(0, whole, 8):
        for j in range(len(out)):
            for i in range(8):
                out[j, np.uint64(first + i)] = weight[np.uint64(first + i), j]
    for i in range(whole, len(weight)):
        for j in range(len(out)):
            out[j, i] = weight[i, j]


@by_rows("out")
@Kernel
def fill(row: Matrix, out: Matrix) -> None:
    """Every row of out ← `row`"""
    for i in range(len(out)):
        for c in range(0, out.shape[1], LANES):
            store(out, i, c, load(row, 0, c))


@by_rows("out term")
@Kernel
def add(term: Matrix, out: Matrix) -> None:
    """out += term, which can be one row for all."""
    step = 1 if len(term) > 1 else 0
    for i in range(len(out)):
        for c in range(0, out.shape[1], LANES):
            add_to(out, i, c, load(term, i * step, c))


@by_rows("g bounds", summed="dbias")
@Kernel
def bias_back(g: Matrix, bounds: Pointers, dbias: Matrix) -> None:
    """db += the sum of g's rows"""
    for group in range(len(dbias)):
        for i in range(bounds[group], bounds[group + 1]):
            for c in range(0, g.shape[1], LANES):
                add_to(dbias, group, c, load(g, i, c))


@Kernel
def pick(x: Matrix, rows: Indices, out: Matrix) -> None:
    """out = x[rows], where x can be features."""
    for i in range(len(out)):
        row = np.uint64(rows[i])
        for c in range(out.shape[1]):
            out[i, c] = x[row, c]


@Kernel
def pick_back(g: Matrix, rows: Indices, dx: Matrix) -> None:
    """dx[rows] += g"""
    for i in range(len(g)):
        for c in range(0, g.shape[1], LANES):
            add_to(dx, rows[i], c, load(g, i, c))


@Kernel
def tanh(z: Matrix) -> None:
    """z ← tanh(z)"""
    for i in range(len(z)):
        for c in range(z.shape[1]):
            z[i, c] = math.tanh(z[i, c])


@Kernel
def tanh_back(out: Matrix, g: Matrix) -> None:
    for i in range(len(g)):
        for c in range(0, g.shape[1], LANES):
            store(g, i, c, load(g, i, c) * (1 - load(out, i, c) * load(out, i, c)))
