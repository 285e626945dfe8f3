"""`cgl.models.gat` with GATv2Conv, by hand: score_ij = a · LeakyReLU(l_j + r_i).

l and r are two linear maps of x, and the messages are l.
"""

from typing import Any, NamedTuple

from numpy import ndarray

from cgl.engines.compiled.attention import (
    SLOPE,
    edge_products,
    norm_back,
    per_edge,
    softmax,
    softmax_back,
)
from cgl.engines.compiled.batch import Batch, Work, take, zeros
from cgl.engines.compiled.dense import (
    Linear,
    activate,
    activate_back,
    bias_back,
    linear,
    product,
    project,
    transpose,
    weight_back,
)
from cgl.engines.compiled.layout import Place
from cgl.engines.compiled.messages import aggregate, aggregate_back
from cgl.engines.compiled.readout import readout, readout_back
from cgl.engines.compiled.simd import (
    LANES,
    add_to,
    if_above,
    kernel,
    load,
    splat,
    spread,
    store,
    total,
)


class ConvV2(NamedTuple):
    left: Linear
    right: Linear
    att: ndarray
    bias: ndarray


class GATv2(NamedTuple):
    conv1: ConvV2
    conv2: ConvV2
    classify: Linear


def arrange(place: Place) -> GATv2:
    def dense(name: str) -> Linear:
        return Linear(place(f"{name}.weight"), place(f"{name}.bias"))

    def conv(name: str) -> ConvV2:
        maps = dense(f"{name}.lin_l"), dense(f"{name}.lin_r")
        return ConvV2(*maps, place(f"{name}.att"), place(f"{name}.bias"))

    return GATv2(conv("conv1"), conv("conv2"), dense("classify"))


@kernel
def _attend(batch: Batch, x: ndarray, w: ConvV2, heads: int, work: Work) -> Any:
    left = linear(x, w.left.weight, w.left.bias, work)
    right = linear(x, w.right.weight, w.right.bias, work)
    score = per_edge(batch, heads, work)
    in_ptr, source, width = batch.in_ptr, batch.source, left.shape[1] // heads
    for i in range(len(x)):
        if in_ptr[i + 1] - in_ptr[i] > 1:
            for e in range(in_ptr[i], in_ptr[i + 1]):
                for h in range(heads):
                    value = splat(0.0)
                    for c in range(h * width, (h + 1) * width, LANES):
                        pair = load(left, source[e], c) + load(right, i, c)
                        value += load(w.att, 0, c) * if_above(pair, 0.0, pair, pair * SLOPE)
                    score[e, h] = total(value)
    return left, right, score, softmax(batch, score, 1.0, work)


@kernel
def _attend_back(
    batch: Batch,
    x: ndarray,
    w: ConvV2,
    dw: ConvV2,
    heads: int,
    tape: Any,
    g: ndarray,
    dleft: ndarray,
    work: Work,
) -> ndarray:
    """From g = ∂/∂α, complete `dleft` and the layer's gradients, and return ∂/∂r."""
    left, right, score, alpha = tape
    softmax_back(batch, score, 1.0, alpha, g)
    in_ptr, source, width = batch.in_ptr, batch.source, left.shape[1] // heads
    dright = take(work, len(x), left.shape[1])
    for i in range(len(x)):
        stop = in_ptr[i + 1] if in_ptr[i + 1] - in_ptr[i] > 1 else in_ptr[i]
        for h in range(heads):
            for c in range(h * width, (h + 1) * width, LANES):
                summed, datt = splat(0.0), splat(0.0)
                for e in range(in_ptr[i], stop):
                    pair = load(left, source[e], c) + load(right, i, c)
                    leaked = spread(g, e, h) * if_above(pair, 0.0, 1.0, SLOPE)
                    datt += leaked * pair
                    summed += leaked
                    add_to(dleft, source[e], c, leaked * load(w.att, 0, c))
                store(dright, i, c, summed * load(w.att, 0, c))
                add_to(dw.att, 0, c, datt)
    bias_back(dleft, dw.left.bias)
    bias_back(dright, dw.right.bias)
    weight_back(x, dleft, dw.left.weight)
    weight_back(x, dright, dw.right.weight)
    return dright


@kernel
def _layer(batch: Batch, x: ndarray, w: ConvV2, heads: int, work: Work) -> tuple[ndarray, Any]:
    tape = _attend(batch, x, w, heads, work)
    out = aggregate(batch, tape[3], heads, tape[0], w.bias, work)
    return activate(out, True, work.dropout, work), (x, tape, out)


@kernel
def _layer_back(
    batch: Batch, w: ConvV2, dw: ConvV2, heads: int, tape: Any, g: ndarray, work: Work
) -> tuple[ndarray, ndarray]:
    """Back as far as l and r."""
    x, attended, slope = tape
    bias_back(activate_back(slope, g), dw.bias)
    dleft = aggregate_back(batch, attended[3], heads, g, work)
    dalpha = edge_products(batch, heads, attended[0], g, work)
    return dleft, _attend_back(batch, x, w, dw, heads, attended, dalpha, dleft, work)


def forward(w: GATv2, batch: Batch, work: Work) -> tuple[ndarray, Any]:
    h1, tape1 = _layer(batch, batch.x, w.conv1, w.conv1.bias.size // w.conv2.bias.size, work)
    h2, tape2 = _layer(batch, h1, w.conv2, 1, work)
    logits, pooled = readout(batch, h2, w.classify, work)
    return logits, (tape1, tape2, pooled)


def backward(w: GATv2, dw: GATv2, batch: Batch, tape: Any, g: ndarray, work: Work) -> None:
    tape1, tape2, pooled = tape
    g = readout_back(batch, pooled, w.classify, dw.classify, g, work)
    dleft, dright = _layer_back(batch, w.conv2, dw.conv2, 1, tape2, g, work)
    g = project(dleft, transpose(w.conv2.left.weight, work), work)
    product(dright, transpose(w.conv2.right.weight, work), g, g)
    _layer_back(batch, w.conv1, dw.conv1, g.shape[1] // pooled.shape[1], tape1, g, work)


def topology(w: GATv2, dw: GATv2, batch: Batch, work: Work) -> None:
    heads = w.conv1.bias.size // w.conv2.bias.size
    tape = _attend(batch, batch.x, w.conv1, heads, work)
    g, dleft = norm_back(batch, tape[3], heads, work), zeros(work, len(batch.x), w.conv1.bias.size)
    _attend_back(batch, batch.x, w.conv1, dw.conv1, heads, tape, g, dleft, work)
