"""Kernels that treat each row of a matrix alone. A `…_back` turns ∂/∂output into ∂/∂input.

Rows are padded with zeros to whole vectors. `g` is the gradient of a kernel's output. `bounds`
divides the rows into groups, and the gradient of a vector of weights has a row for each group.
"""

import math
from typing import Any

import numpy as np
from numpy import ndarray

from cgl.engines.compiled.cache import entry_point
from cgl.engines.compiled.dense import next_key, product, weight_back
from cgl.engines.compiled.loops import BETA1, BETA2, EPSILON
from cgl.engines.compiled.simd import (
    LANES,
    add_to,
    exp,
    highest,
    if_above,
    inlined,
    load,
    splat,
    spread,
    sqrt,
    store,
    total,
    uniform,
)

IDENTITY, RELU, ELU = range(3)
_NORM_EPSILON = 1e-5  # torch.nn.LayerNorm's default


@inlined
def clear(matrix: ndarray) -> None:
    """matrix ← 0"""
    for i in range(len(matrix)):
        for c in range(0, matrix.shape[1], LANES):
            store(matrix, i, c, 0.0)


@entry_point
def multiply(x: ndarray, weight: ndarray, zero: ndarray, out: ndarray) -> None:
    """out = x W, where `zero` is one row of zeros."""
    product(x, weight, zero, out)


@entry_point
def multiply_back(x: ndarray, g: ndarray, dweight: ndarray) -> None:
    """dW = xᵀ g"""
    clear(dweight)
    weight_back(x, g, dweight)


@inlined
def _kept(key: np.uint64, unit: int, dropout: float) -> Any:
    scale = splat(1 / (1 - dropout))
    return if_above(dropout, uniform(key, unit), 0.0, scale) if dropout > 0 else scale


@entry_point
def activate(
    z: ndarray,
    bias: ndarray,
    kind: int,
    dropout: float,
    heads: int,
    width: int,
    random: ndarray,
    key: ndarray,
) -> None:
    """z ← dropout(activation(z + b)). `key` receives the key of the mask.

    Dropout numbers the units by a head's unpadded `width`, so it is the same on every CPU.
    """
    mask = key[0] = next_key(random)
    run = z.shape[1] // heads
    for i in range(len(z)):
        for h in range(heads):
            for c in range(0, run, LANES):
                value = load(z, i, h * run + c) + load(bias, 0, h * run + c)
                if kind == RELU:
                    value = if_above(0.0, value, 0.0, value)
                elif kind == ELU:
                    value = if_above(value, 0.0, value, exp(if_above(value, 0.0, 0.0, value)) - 1)
                store(z, i, h * run + c, value * _kept(mask, (i * heads + h) * width + c, dropout))


@entry_point
def activate_back(
    out: ndarray,
    kind: int,
    dropout: float,
    heads: int,
    width: int,
    key: ndarray,
    bounds: ndarray,
    g: ndarray,
    dbias: ndarray,
) -> None:
    """g ← g ⊙ the slope, which the output shows. Below zero, ELU′ = ELU + 1."""
    clear(dbias)
    run, mask, scale = g.shape[1] // heads, key[0], splat(1 / (1 - dropout))
    for group in range(len(dbias)):
        for i in range(bounds[group], bounds[group + 1]):
            for h in range(heads):
                for c in range(0, run, LANES):
                    value, sloped = load(out, i, h * run + c), load(g, i, h * run + c)
                    if kind == RELU:
                        sloped *= if_above(value, 0.0, scale, 0.0)
                    elif kind == ELU:
                        kept = _kept(mask, (i * heads + h) * width + c, dropout)
                        sloped *= if_above(value, 0.0, kept, value + kept)
                    store(g, i, h * run + c, sloped)
                    add_to(dbias, group, h * run + c, sloped)


@entry_point
def normalise(z: ndarray, real: ndarray, scale: ndarray, inverse: ndarray, out: ndarray) -> None:
    """Layer normalisation, without its shift. z ← ẑ, and out = γ ẑ. `real` is 0 on the padding."""
    share = np.float32(1 / real.sum())
    for i in range(len(z)):
        sums, squares = splat(0.0), splat(0.0)
        for c in range(0, z.shape[1], LANES):
            sums += load(z, i, c)
        mean = splat(total(sums) * share)
        for c in range(0, z.shape[1], LANES):
            deviation = (load(z, i, c) - mean) * load(real, 0, c)
            squares += deviation * deviation
            store(z, i, c, deviation)
        inverse[i, 0] = 1 / np.sqrt(total(squares) * share + np.float32(_NORM_EPSILON))
        for c in range(0, z.shape[1], LANES):
            unit = load(z, i, c) * spread(inverse, i, 0)
            store(z, i, c, unit)
            store(out, i, c, unit * load(scale, 0, c))


@entry_point
def normalise_back(
    unit: ndarray,
    real: ndarray,
    scale: ndarray,
    inverse: ndarray,
    bounds: ndarray,
    g: ndarray,
    dscale: ndarray,
) -> None:
    """With u = γ g: g ← (u − mean(u) − ẑ mean(u ẑ)) / σ."""
    clear(dscale)
    share = np.float32(1 / real.sum())
    for group in range(len(dscale)):
        for i in range(bounds[group], bounds[group + 1]):
            sums, tilts = splat(0.0), splat(0.0)
            for c in range(0, g.shape[1], LANES):
                add_to(dscale, group, c, load(g, i, c) * load(unit, i, c))
                scaled = load(g, i, c) * load(scale, 0, c)
                sums += scaled
                tilts += scaled * load(unit, i, c)
            mean, tilt = splat(total(sums) * share), splat(total(tilts) * share)
            for c in range(0, g.shape[1], LANES):
                centred = load(g, i, c) * load(scale, 0, c) - mean - load(unit, i, c) * tilt
                store(g, i, c, centred * spread(inverse, i, 0) * load(real, 0, c))


@entry_point
def cross_entropy(
    z: ndarray,
    offsets: ndarray,
    kinds: ndarray,
    targets: ndarray,
    temperature: float,
    add: bool,
    g: ndarray,
) -> float:
    """Return −Σ_i Σ_c t_ic log softmax(z_i / τ)_c. Its gradient is written or added to g.

    The softmax of row i leaves out the classes where `offsets[kinds[i]]` is −∞ and not 0.
    """
    loss, cooling = 0.0, splat(1 / temperature)
    powers = np.empty((1, z.shape[1]), np.float32)
    for i in range(len(z)):
        top = splat(-math.inf)
        for c in range(0, z.shape[1], LANES):
            value = load(z, i, c) + load(offsets, kinds[i], c)
            top = if_above(value, top, value, top)
        top = splat(highest(top))
        sums, masses, products = splat(0.0), splat(0.0), splat(0.0)
        for c in range(0, z.shape[1], LANES):
            shifted = (load(z, i, c) - top) * cooling
            power = exp(shifted + load(offsets, kinds[i], c))
            store(powers, 0, c, power)
            sums += power
            masses += load(targets, i, c)
            products += load(targets, i, c) * shifted
        summed, mass = total(sums), total(masses)
        loss += mass * np.log(summed) - total(products)
        for c in range(0, z.shape[1], LANES):
            slope = (load(powers, 0, c) * (mass / summed) - load(targets, i, c)) * cooling
            store(g, i, c, slope + load(g, i, c) if add else slope)
    return loss


@entry_point
def adam(
    theta: ndarray,
    gradient: ndarray,
    mean: ndarray,
    square: ndarray,
    stiffness: ndarray,
    anchor: ndarray,
    decay: float,
    lr: float,
    step: int,
) -> None:
    """One step on the gradient, the weight decay, and the pull unless `stiffness` is empty."""
    rate = splat(lr / (1 - math.pow(BETA1, float(step))))
    unbias = splat(1 / math.sqrt(1 - math.pow(BETA2, float(step))))
    for i in range(len(theta)):
        value = load(theta, i, 0)
        g = load(gradient, i, 0) + decay * value
        if len(stiffness):
            g += 2 * load(stiffness, i, 0) * (value - load(anchor, i, 0))
        first = BETA1 * load(mean, i, 0) + (1 - BETA1) * g
        second = BETA2 * load(square, i, 0) + (1 - BETA2) * g * g
        store(theta, i, 0, value - rate * first / (sqrt(second) * unbias + EPSILON))
        store(mean, i, 0, first)
        store(square, i, 0, second)
