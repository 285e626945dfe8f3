"""Kernels that treat each row of a matrix alone. A `…_back` turns ∂/∂output into ∂/∂input.

Rows are padded with zeros to whole vectors, except those of features. `g` is the gradient of a
kernel's output, and the gradients of weights are added to. `bounds` divides the rows into groups,
and the gradient of a vector of weights has a row for each group. A `start` is what a result is
added to: one row for all, or the result's own matrix.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from cgl.engines.compiled.calls import Indices, Kernel, Keys, Matrix, Pointers
from cgl.engines.compiled.simd import (
    LANES,
    add_to,
    exp,
    if_above,
    inlined,
    load,
    splat,
    spread,
    store,
    uniform,
)

_ROWS = 64


@inlined
def _product(a: ndarray, b: ndarray, start: ndarray, out: ndarray) -> None:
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


@Kernel
def multiply(x: Matrix, weight: Matrix, start: Matrix, out: Matrix) -> None:
    """out = start + x W"""
    _product(x, weight, start, out)


@Kernel
def multiply_back(x: Matrix, g: Matrix, dweight: Matrix) -> None:
    """dW += xᵀ g, in blocks of rows that stay in the cache."""
    for row in range(0, len(x), _ROWS):
        _product(x[row : row + _ROWS].T, g[row : row + _ROWS], dweight, dweight)


@Kernel
def multiply_by_blas(x: Matrix, weight: Matrix, out: Matrix) -> None:
    """out = x W"""
    np.dot(x, weight, out)


@Kernel
def multiply_back_by_blas(x: Matrix, g: Matrix, out: Matrix) -> None:
    """out = xᵀ g"""
    np.dot(x.T, g, out)


@Kernel
def transpose(weight: Matrix, out: Matrix) -> None:
    """out = Wᵀ, by strips of W whose lines stay in the cache."""
    for first in range(0, len(weight), 8):
        for j in range(len(out)):
            for i in range(8):
                out[j, np.uint64(first + i)] = weight[np.uint64(first + i), j]


@Kernel
def fill(row: Matrix, out: Matrix) -> None:
    """Every row of out ← `row`"""
    for i in range(len(out)):
        for c in range(0, out.shape[1], LANES):
            store(out, i, c, load(row, 0, c))


@Kernel
def add(term: Matrix, out: Matrix) -> None:
    """out += term, which can be one row for all."""
    step = 1 if len(term) > 1 else 0
    for i in range(len(out)):
        for c in range(0, out.shape[1], LANES):
            add_to(out, i, c, load(term, i * step, c))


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


class Activation(NamedTuple):
    """ReLU or ELU, and then dropout.

    Dropout numbers the units by a head's unpadded `width`, so it is the same on every CPU.
    """

    is_elu: bool
    dropout: float
    heads: int
    width: int
    key: Keys  # [1] of the last mask


@inlined
def _next_key(random: ndarray) -> np.uint64:
    """One draw of SplitMix64."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    key = (random[0] ^ (random[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@inlined
def _kept(key: np.uint64, unit: int, dropout: float) -> Any:
    scale = splat(1 / (1 - dropout))
    return if_above(dropout, uniform(key, unit), 0.0, scale) if dropout > 0 else scale


@Kernel
def activate(z: Matrix, how: Activation, random: Keys) -> None:
    """z ← dropout(activation(z))"""
    key = how.key[0] = _next_key(random)
    heads = z.reshape(len(z) * how.heads, z.shape[1] // how.heads)
    for i in range(len(heads)):
        for c in range(0, heads.shape[1], LANES):
            value = load(heads, i, c)
            if how.is_elu:
                value = if_above(value, 0.0, value, exp(if_above(value, 0.0, 0.0, value)) - 1)
            else:
                value = if_above(0.0, value, 0.0, value)
            store(heads, i, c, value * _kept(key, i * how.width + c, how.dropout))


@Kernel
def activate_back(out: Matrix, how: Activation, g: Matrix, bounds: Pointers, dbias: Matrix) -> None:
    """g ← g ⊙ the slope, which the output shows, and db += its rows. Below zero, ELU′ = ELU + 1."""
    run, key, scale = g.shape[1] // how.heads, how.key[0], splat(1 / (1 - how.dropout))
    for group in range(len(dbias)):
        for i in range(bounds[group], bounds[group + 1]):
            for h in range(how.heads):
                for c in range(0, run, LANES):
                    value, sloped = load(out, i, h * run + c), load(g, i, h * run + c)
                    if how.is_elu:
                        kept = _kept(key, (i * how.heads + h) * how.width + c, how.dropout)
                        sloped *= if_above(value, 0.0, kept, value + kept)
                    else:
                        sloped *= if_above(value, 0.0, scale, 0.0)
                    store(g, i, h * run + c, sloped)
                    add_to(dbias, group, h * run + c, sloped)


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
