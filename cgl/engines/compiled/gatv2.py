"""`cgl.models.gat` with GATv2Conv, by hand: score_ij = a · LeakyReLU(l_j + r_i).

l and r are two linear maps of x, and the messages are l. Only `batch.mixing` needs r.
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
from cgl.engines.compiled.batch import Batch, Work, zeros
from cgl.engines.compiled.dense import (
    Linear,
    bias_back,
    elu,
    elu_back,
    linear,
    project,
    transpose,
    weight_back,
)
from cgl.engines.compiled.layout import Place
from cgl.engines.compiled.messages import aggregate, aggregate_back, pick, pick_back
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
    picked = pick(x, batch.mixing, work)
    right = linear(picked, w.right.weight, w.right.bias, work)
    score = per_edge(batch, heads, work)
    in_ptr, source, width = batch.in_ptr, batch.source, left.shape[1] // heads
    for h in range(heads):
        for row, i in enumerate(batch.mixing):
            for e in range(in_ptr[i], in_ptr[i + 1]):
                value = splat(0.0)
                for c in range(h * width, (h + 1) * width, LANES):
                    pair = load(left, source[e], c) + load(right, row, c)
                    value += load(w.att, 0, c) * if_above(pair, 0.0, pair, pair * SLOPE)
                score[e, h] = total(value)
    return left, right, score, softmax(batch, score, 1.0, work), x, picked


@kernel
def _attend_back(
    batch: Batch, w: ConvV2, dw: ConvV2, heads: int, tape: Any, g: ndarray, dleft: ndarray
) -> ndarray:
    """From g = ∂/∂α, complete `dleft` and the layer's gradients. Returns ∂/∂r, in place of r."""
    left, right, score, alpha, x, picked = tape
    softmax_back(batch, score, 1.0, alpha, g)
    in_ptr, source, width = batch.in_ptr, batch.source, left.shape[1] // heads
    for c in range(0, left.shape[1], LANES):
        h, att, datt = c // width, load(w.att, 0, c), splat(0.0)
        for row, i in enumerate(batch.mixing):
            own, summed = load(right, row, c), splat(0.0)
            for e in range(in_ptr[i], in_ptr[i + 1]):
                pair = load(left, source[e], c) + own
                leaked = spread(g, e, h) * if_above(pair, 0.0, 1.0, SLOPE)
                datt += leaked * pair
                summed += leaked
                add_to(dleft, source[e], c, leaked * att)
            store(right, row, c, summed * att)
        add_to(dw.att, 0, c, datt)
    bias_back(dleft, dw.left.bias)
    bias_back(right, dw.right.bias)
    weight_back(x, dleft, dw.left.weight)
    weight_back(picked, right, dw.right.weight)
    return right


@kernel
def _layer(batch: Batch, x: ndarray, w: ConvV2, heads: int, work: Work) -> tuple[ndarray, Any]:
    attended = _attend(batch, x, w, heads, work)
    h = aggregate(batch, attended[3], heads, attended[0], w.bias, work)
    return h, (attended, h, elu(h, work))


@kernel
def _layer_back(
    batch: Batch, w: ConvV2, dw: ConvV2, heads: int, tape: Any, g: ndarray, work: Work
) -> tuple[ndarray, ndarray]:
    """Back as far as l and r."""
    attended, h, key = tape
    elu_back(h, key, g, dw.bias, work)
    dleft = aggregate_back(batch, attended[3], heads, g, h)
    dalpha = edge_products(batch, heads, attended[0], g, work)
    return dleft, _attend_back(batch, w, dw, heads, attended, dalpha, dleft)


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
    pick_back(project(dright, transpose(w.conv2.right.weight, work), work), batch.mixing, g)
    _layer_back(batch, w.conv1, dw.conv1, g.shape[1] // pooled.shape[1], tape1, g, work)


def topology(w: GATv2, dw: GATv2, batch: Batch, work: Work) -> None:
    heads = w.conv1.bias.size // w.conv2.bias.size
    tape = _attend(batch, batch.x, w.conv1, heads, work)
    g, dleft = norm_back(batch, tape[3], heads, work), zeros(work, len(batch.x), w.conv1.bias.size)
    _attend_back(batch, w.conv1, dw.conv1, heads, tape, g, dleft)
