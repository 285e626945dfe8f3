"""Layers that treat each row alone. A `…_back` function turns ∂/∂output into ∂/∂input.

Throughout the kernels, `g` is the gradient of a layer's output, and gradients of weights are
added to `dw`, which has the shape of `w`.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from cgl.engines.compiled.batch import Work, take, zeros
from cgl.engines.compiled.simd import (
    LANES,
    add_to,
    exp,
    if_above,
    kernel,
    load,
    splat,
    spread,
    store,
    uniform,
)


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
    """Wᵀ"""
    out = take(work, weight.shape[1], len(weight))
    for i in range(len(weight)):
        for j in range(len(out)):
            out[j, i] = weight[i, j]
    return out


@kernel
def weight_back(x: ndarray, g: ndarray, dweight: ndarray) -> None:
    """dW += xᵀ g, in blocks of rows that stay in the cache."""
    for row in range(0, len(x), 32):
        product(x[row : row + 32].T, g[row : row + 32], dweight, dweight)


@kernel
def bias_back(g: ndarray, dbias: ndarray) -> None:
    """db += the sum of g's rows"""
    for i in range(len(g)):
        for c in range(0, g.shape[1], LANES):
            add_to(dbias, 0, c, load(g, i, c))


@kernel
def project_back(x: ndarray, weight: ndarray, dweight: ndarray, g: ndarray, work: Work) -> ndarray:
    """dW += xᵀ g, and return g Wᵀ."""
    weight_back(x, g, dweight)
    return project(g, transpose(weight, work), work)


@kernel
def linear_back(x: ndarray, w: Linear, dw: Linear, g: ndarray, work: Work) -> ndarray:
    bias_back(g, dw.bias)
    return project_back(x, w.weight, dw.weight, g, work)


@kernel
def _next_key(random: ndarray) -> np.uint64:
    """One draw of SplitMix64."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    key = (random[0] ^ (random[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return key ^ (key >> np.uint64(31))


@kernel
def activate(z: ndarray, elu: bool, dropout: float, work: Work) -> ndarray:
    """dropout(ELU(z)) or dropout(ReLU(z)). Overwrites z with the slope, for `activate_back`."""
    out = take(work, len(z), z.shape[1])
    key, scale = _next_key(work.random), splat(1 / (1 - dropout))
    for i in range(len(z)):
        for c in range(0, z.shape[1], LANES):
            kept = scale
            if dropout > 0:
                kept = if_above(dropout, uniform(key, i * z.shape[1] + c), 0.0, scale)
            value = load(z, i, c)
            if elu:
                curve = exp(if_above(value, 0.0, 0.0, value))
                store(out, i, c, kept * if_above(value, 0.0, value, curve - 1))
                store(z, i, c, kept * curve)
            else:
                store(out, i, c, kept * if_above(0.0, value, 0.0, value))
                store(z, i, c, if_above(value, 0.0, kept, 0.0))
    return out


@kernel
def activate_back(slope: ndarray, g: ndarray) -> ndarray:
    """g ← g ⊙ slope"""
    for i in range(len(g)):
        for c in range(0, g.shape[1], LANES):
            store(g, i, c, load(g, i, c) * load(slope, i, c))
    return g
