"""ReLU or ELU and then dropout, as calls of a `Program`. The conventions of `row_kernels` hold."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from cgl.engines.compiled.blocks import by_rows
from cgl.engines.compiled.calls import Bits, Kernel, Keys, Matrix, Pointers
from cgl.engines.compiled.program import Program, Rows
from cgl.engines.compiled.simd import (
    LANES,
    NARROWEST,
    add_to,
    bounded_exp,
    if_above,
    if_set,
    inlined,
    load,
    padded,
    splat,
    store,
)
from cgl.gnns.base import Activation

_DIGITS = 16  # the rate of dropout is rounded to this many binary digits


class Mask(NamedTuple):
    """A bit for each unit, which is set if dropout keeps it.

    Each head of each row has whole words of 16 bits, so a unit has the same bit on every CPU.
    """

    rate: float
    heads: int
    words: int  # of each head
    bits: Bits  # is not read if the rate is 0

    def cut(self, start: int, stop: int) -> "Mask":
        """That of these rows."""
        return self._replace(bits=self.bits[start * self.heads * self.words :])


def activate(program: Program, z: Rows, kind: Activation, dropout: float) -> Rows:
    """dropout(activation(z)), in place of z. Dropout is off outside training."""
    random = program.weights.random
    mask = mask_for(z, 0.0 if random is None else dropout)
    if mask.rate:
        program.call(draw, z, mask, random)
    program.call(_FORWARD[kind], z, mask)
    bias, z.bias = z.bias, None

    def back(g: Rows) -> None:
        program.call(_BACK[kind], z, mask, g, *program.vector_slopes(bias, z))

    return program.changed(z, back)


def added_relus(program: Program, first: Rows, second: Rows) -> Rows:
    """ReLU(first) + ReLU(second), as a new matrix."""
    out = program.rows(len(first.data), first.bounds, first.heads, first.width)
    program.call(_added_relus, first, second, out)
    biases, first.bias, second.bias = (first.bias, second.bias), None, None

    def back(g: Rows) -> None:
        for z, bias in zip((first, second), biases, strict=True):
            slopes = program.gradient(z), *program.vector_slopes(bias, z)
            program.call(_added_relu_back, z, g, *slopes)

    return program.computed(out, back)


def mask_for(z: Rows, rate: float) -> Mask:
    """Room for the mask of these rows. Heads with no padding between them count as one."""
    heads, width = (1, z.heads * z.width) if z.width == padded(z.width) else (z.heads, z.width)
    words = padded(width, NARROWEST) // NARROWEST
    count = len(z.data) * heads * words if rate else 0
    return Mask(rate, heads, words, np.zeros(padded(count, 4) + 4, np.uint16))


@inlined
def _next_key(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The next state of SplitMix64, and its draw."""
    state += np.uint64(0x9E3779B97F4A7C15)
    key = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    key = (key ^ (key >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, key ^ (key >> np.uint64(31))


@Kernel
def draw(z: Matrix, mask: Mask, random: Keys) -> None:
    """Fill the mask, 64 units at a time.

    Each binary digit of the chance to be kept takes one draw, from the last digit that is 1 to the
    first: OR moves a bit's chance halfway to 1, and AND halfway to 0. So a rate of 0.5 takes one.
    """
    chance, digits = min(max(int((1 - mask.rate) * 2**_DIGITS + 0.5), 1), 2**_DIGITS - 1), _DIGITS
    while chance % 2 == 0:
        chance, digits = chance // 2, digits - 1
    words, state = mask.bits.view(np.uint64), random[0]
    for i in range((len(z) * mask.heads * mask.words + 3) // 4):
        state, kept = _next_key(state)
        for digit in range(1, digits):
            state, key = _next_key(state)
            kept = kept | key if chance >> digit & 1 else kept & key
        words[i] = kept
    random[0] = state


@inlined
def _factor(mask: Mask, head: int, column: int, scale: ndarray) -> ndarray:
    """What dropout multiplies by, in the head of this number among those of all rows."""
    return if_set(mask.bits, head * mask.words + (column >> 4), scale) if mask.rate else scale


@inlined
def _by_head(z: ndarray, mask: Mask) -> ndarray:
    return z.reshape(len(z) * mask.heads, z.shape[1] // mask.heads)


@by_rows("z mask")
@Kernel
def relu(z: Matrix, mask: Mask) -> None:
    """z ← dropout(ReLU(z))"""
    heads, scale = _by_head(z, mask), splat(1 / (1 - mask.rate))
    for i in range(len(heads)):
        for c in range(0, heads.shape[1], LANES):
            value = load(heads, i, c)
            store(heads, i, c, if_above(0.0, value, 0.0, value) * _factor(mask, i, c, scale))


@by_rows("g out bounds", summed="dbias")
@Kernel
def relu_back(out: Matrix, mask: Mask, g: Matrix, bounds: Pointers, dbias: Matrix) -> None:
    """g ← g ⊙ the slope, which the output shows, and db += its rows."""
    scale = splat(1 / (1 - mask.rate))
    for group in range(len(dbias)):
        for i in range(bounds[group], bounds[group + 1]):
            for c in range(0, g.shape[1], LANES):
                sloped = load(g, i, c) * if_above(load(out, i, c), 0.0, scale, 0.0)
                store(g, i, c, sloped)
                add_to(dbias, group, c, sloped)


@Kernel
def _added_relus(first: Matrix, second: Matrix, out: Matrix) -> None:
    for i in range(len(out)):
        for c in range(0, out.shape[1], LANES):
            a, b = load(first, i, c), load(second, i, c)
            store(out, i, c, if_above(0.0, a, 0.0, a) + if_above(0.0, b, 0.0, b))


@Kernel
def _added_relu_back(z: Matrix, g: Matrix, dz: Matrix, bounds: Pointers, dbias: Matrix) -> None:
    for group in range(len(dbias)):
        for i in range(bounds[group], bounds[group + 1]):
            for c in range(0, g.shape[1], LANES):
                sloped = if_above(load(z, i, c), 0.0, load(g, i, c), 0.0)
                store(dz, i, c, sloped)
                add_to(dbias, group, c, sloped)


@by_rows("z mask")
@Kernel
def elu(z: Matrix, mask: Mask) -> None:
    """z ← dropout(ELU(z)), where ELU(z) is the larger of z and e^min(z, 0) − 1."""
    heads, scale = _by_head(z, mask), splat(1 / (1 - mask.rate))
    for i in range(len(heads)):
        for c in range(0, heads.shape[1], LANES):
            value = load(heads, i, c)
            below = bounded_exp(if_above(value, 0.0, 0.0, value)) - 1
            store(heads, i, c, if_above(below, value, below, value) * _factor(mask, i, c, scale))


@by_rows("g out mask bounds", summed="dbias")
@Kernel
def elu_back(out: Matrix, mask: Mask, g: Matrix, bounds: Pointers, dbias: Matrix) -> None:
    """As `relu_back`. Below zero, ELU′ = ELU + 1."""
    run, scale = g.shape[1] // mask.heads, splat(1 / (1 - mask.rate))
    for group in range(len(dbias)):
        for i in range(bounds[group], bounds[group + 1]):
            for h in range(mask.heads):
                for c in range(0, run, LANES):
                    value, kept = (
                        load(out, i, h * run + c),
                        _factor(mask, i * mask.heads + h, c, scale),
                    )
                    sloped = load(g, i, h * run + c) * (if_above(value, 0.0, 0.0, value) + kept)
                    store(g, i, h * run + c, sloped)
                    add_to(dbias, group, h * run + c, sloped)


_FORWARD = {"relu": relu, "elu": elu}
_BACK = {"relu": relu_back, "elu": elu_back}
