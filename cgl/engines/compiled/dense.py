"""Layers that treat each row alone. A `…_back` function turns ∂/∂output into ∂/∂input.

Throughout the kernels, `g` is the gradient of a layer's output, and gradients of weights are
added to `dw`, which has the shape of `w`. Moving memory costs as much as multiplying, so layers
work in place where they can, and `out` is a matrix that the caller no longer needs.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from cgl.engines.compiled.batch import Work, like, take, zeros
from cgl.engines.compiled.simd import (
    LANES,
    add_to,
    exp,
    if_above,
    inlined,
    interleave,
    kernel,
    load,
    splat,
    spread,
    store,
    uniform,
)

_ROWS = 64
_SHUFFLES = LANES.bit_length() - 1


class Linear(NamedTuple):
    weight: ndarray  # [inputs, outputs]
    bias: ndarray  # [1, outputs]


@kernel
def product(a: ndarray, b: ndarray, start: ndarray, out: ndarray) -> None:
    """out = start + a b, four rows at a time. `start` is one row for all, or `out` itself."""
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


@kernel
def linear(x: ndarray, weight: ndarray, bias: ndarray, work: Work) -> ndarray:
    """x W + b"""
    out = take(work, len(x), weight.shape[1])
    product(x, weight, bias, out)
    return out


@kernel
def project(x: ndarray, weight: ndarray, work: Work) -> ndarray:
    """x W"""
    return linear(x, weight, zeros(work, 1, weight.shape[1]), work)


@kernel
def transpose(weight: ndarray, work: Work) -> ndarray:
    """Wᵀ. Interleaving the upper and lower rows of a square log₂ `LANES` times transposes it."""
    out, half = take(work, weight.shape[1], len(weight)), LANES // 2
    square, spare = take(work, LANES, LANES), take(work, LANES, LANES)
    for i in range(0, len(weight), LANES):
        for j in range(0, len(out), LANES):
            for row in range(LANES):
                store(square, row, 0, load(weight, i + row, j))
            for _ in range(_SHUFFLES):
                for row in range(half):
                    low, high = interleave(load(square, row, 0), load(square, half + row, 0))
                    store(spare, 2 * row, 0, low)
                    store(spare, 2 * row + 1, 0, high)
                square, spare = spare, square
            for row in range(LANES):
                store(out, j + row, i, load(square, row, 0))
    return out


@kernel
def weight_back(x: ndarray, g: ndarray, dweight: ndarray) -> None:
    """dW += xᵀ g, in blocks of rows that stay in the cache."""
    for row in range(0, len(x), _ROWS):
        product(x[row : row + _ROWS].T, g[row : row + _ROWS], dweight, dweight)


@kernel
def bias_back(g: ndarray, dbias: ndarray) -> None:
    """db += the sum of g's rows"""
    for i in range(len(g)):
        for c in range(0, g.shape[1], LANES):
            add_to(dbias, 0, c, load(g, i, c))


@kernel
def project_back(
    x: ndarray, weight: ndarray, dweight: ndarray, g: ndarray, out: ndarray, work: Work
) -> ndarray:
    """dW += xᵀ g, and out = g Wᵀ. `out` may be x."""
    weight_back(x, g, dweight)
    product(g, transpose(weight, work), zeros(work, 1, len(weight)), out)
    return out


@kernel
def linear_back(x: ndarray, w: Linear, dw: Linear, g: ndarray, work: Work) -> ndarray:
    bias_back(g, dw.bias)
    return project_back(x, w.weight, dw.weight, g, like(x, work), work)


@kernel
def next_key(random: ndarray) -> np.uint64:
    """One draw of SplitMix64."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    key = (random[0] ^ (random[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@inlined
def _kept(key: np.uint64, unit: int, dropout: float, width: int) -> Any:
    """Dropout's factor for the units from `unit` on, where a head has `width` of them."""
    extra = -width & (LANES - 1)  # padding that narrower vectors would not need is not counted
    if extra > 0:
        unit -= unit // (width + extra) * extra
    scale = splat(1 / (1 - dropout))
    return if_above(dropout, uniform(key, unit), 0.0, scale) if dropout > 0 else scale


@kernel
def relu(z: ndarray, dropout: float, work: Work) -> ndarray:
    """z ← dropout(ReLU(z))"""
    key = next_key(work.random)
    for i in range(len(z)):
        for c in range(0, z.shape[1], LANES):
            value, kept = load(z, i, c), _kept(key, i * z.shape[1] + c, dropout, work.mask_width)
            store(z, i, c, kept * if_above(0.0, value, 0.0, value))
    return z


@kernel
def relu_back(h: ndarray, dropout: float, g: ndarray) -> ndarray:
    """g ← g ⊙ the slope, which the output h shows."""
    for i in range(len(g)):
        for c in range(0, g.shape[1], LANES):
            store(g, i, c, load(g, i, c) * if_above(load(h, i, c), 0.0, 1 / (1 - dropout), 0.0))
    return g


@kernel
def elu(z: ndarray, work: Work) -> np.uint64:
    """z ← dropout(ELU(z)). Returns the key of the mask."""
    key = next_key(work.random)
    for i in range(len(z)):
        for c in range(0, z.shape[1], LANES):
            value = load(z, i, c)
            kept = _kept(key, i * z.shape[1] + c, work.dropout, work.mask_width)
            curve = exp(if_above(value, 0.0, 0.0, value)) - 1
            store(z, i, c, kept * if_above(value, 0.0, value, curve))
    return key


@kernel
def elu_back(h: ndarray, key: np.uint64, g: ndarray, dbias: ndarray, work: Work) -> None:
    """g ← g ⊙ the slope, and db += its rows. Below zero, ELU′ = ELU + 1."""
    for i in range(len(g)):
        for c in range(0, g.shape[1], LANES):
            value = load(h, i, c)
            kept = _kept(key, i * g.shape[1] + c, work.dropout, work.mask_width)
            sloped = load(g, i, c) * if_above(value, 0.0, kept, value + kept)
            store(g, i, c, sloped)
            add_to(dbias, 0, c, sloped)
