"""`cgl.models.gat` with GATConv, by hand: score_ij = LeakyReLU(a_s · z_j + a_t · z_i), z = x W."""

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
from cgl.engines.compiled.batch import Batch, Work, like, zeros
from cgl.engines.compiled.dense import Linear, elu, elu_back, project, project_back, weight_back
from cgl.engines.compiled.layout import Place
from cgl.engines.compiled.messages import aggregate, aggregate_back
from cgl.engines.compiled.readout import readout, readout_back
from cgl.engines.compiled.simd import LANES, add_to, kernel, load, splat, spread, total


class Conv(NamedTuple):
    weight: ndarray
    source: ndarray
    target: ndarray
    bias: ndarray


class GAT(NamedTuple):
    conv1: Conv
    conv2: Conv
    classify: Linear


def arrange(place: Place) -> GAT:
    parts = "lin.weight", "att_src", "att_dst", "bias"
    first, second = (Conv(*(place(f"conv{n}.{part}") for part in parts)) for n in (1, 2))
    return GAT(first, second, Linear(place("classify.weight"), place("classify.bias")))


@kernel
def _attend(batch: Batch, x: ndarray, w: Conv, heads: int, work: Work) -> Any:
    z, score = project(x, w.weight, work), per_edge(batch, heads, work)
    in_ptr, source, width = batch.in_ptr, batch.source, z.shape[1] // heads
    for h in range(heads):
        for i in batch.mixing:
            for e in range(in_ptr[i], in_ptr[i + 1]):
                value = splat(0.0)
                for c in range(h * width, (h + 1) * width, LANES):
                    value += load(w.source, 0, c) * load(z, source[e], c)
                    value += load(w.target, 0, c) * load(z, i, c)
                score[e, h] = total(value)
    return z, score, softmax(batch, score, SLOPE, work)


@kernel
def _attend_back(
    batch: Batch, w: Conv, dw: Conv, heads: int, tape: Any, g: ndarray, dz: ndarray
) -> None:
    """From g = ∂/∂α, add to dz and to the attention vectors' gradients."""
    z, score, alpha = tape
    softmax_back(batch, score, SLOPE, alpha, g)
    in_ptr, source, width = batch.in_ptr, batch.source, z.shape[1] // heads
    for c in range(0, z.shape[1], LANES):
        h, dsource, dtarget = c // width, splat(0.0), splat(0.0)
        a_source, a_target = load(w.source, 0, c), load(w.target, 0, c)
        for i in batch.mixing:
            summed = splat(0.0)
            for e in range(in_ptr[i], in_ptr[i + 1]):
                dscore = spread(g, e, h)
                summed += dscore
                dsource += dscore * load(z, source[e], c)
                add_to(dz, source[e], c, dscore * a_source)
            add_to(dz, i, c, summed * a_target)
            dtarget += summed * load(z, i, c)
        add_to(dw.source, 0, c, dsource)
        add_to(dw.target, 0, c, dtarget)


@kernel
def _layer(batch: Batch, x: ndarray, w: Conv, heads: int, work: Work) -> tuple[ndarray, Any]:
    attended = _attend(batch, x, w, heads, work)
    h = aggregate(batch, attended[2], heads, attended[0], w.bias, work)
    return h, (attended, h, elu(h, work))


@kernel
def _layer_back(
    batch: Batch, w: Conv, dw: Conv, heads: int, tape: Any, g: ndarray, work: Work
) -> ndarray:
    """Back as far as z."""
    attended, h, key = tape
    elu_back(h, key, g, dw.bias, work)
    dz = aggregate_back(batch, attended[2], heads, g, h)
    dalpha = edge_products(batch, heads, attended[0], g, work)
    _attend_back(batch, w, dw, heads, attended, dalpha, dz)
    return dz


def forward(w: GAT, batch: Batch, work: Work) -> tuple[ndarray, Any]:
    h1, tape1 = _layer(batch, batch.x, w.conv1, w.conv1.bias.size // w.conv2.bias.size, work)
    h2, tape2 = _layer(batch, h1, w.conv2, 1, work)
    logits, pooled = readout(batch, h2, w.classify, work)
    return logits, (tape1, h1, tape2, pooled)


def backward(w: GAT, dw: GAT, batch: Batch, tape: Any, g: ndarray, work: Work) -> None:
    tape1, h1, tape2, pooled = tape
    g = readout_back(batch, pooled, w.classify, dw.classify, g, work)
    g = _layer_back(batch, w.conv2, dw.conv2, 1, tape2, g, work)
    g = project_back(h1, w.conv2.weight, dw.conv2.weight, g, like(h1, work), work)
    g = _layer_back(batch, w.conv1, dw.conv1, h1.shape[1] // pooled.shape[1], tape1, g, work)
    weight_back(batch.x, g, dw.conv1.weight)


def topology(w: GAT, dw: GAT, batch: Batch, work: Work) -> None:
    heads = w.conv1.bias.size // w.conv2.bias.size
    tape = _attend(batch, batch.x, w.conv1, heads, work)
    dz = zeros(work, len(batch.x), w.conv1.bias.size)
    _attend_back(batch, w.conv1, dw.conv1, heads, tape, norm_back(batch, tape[2], heads, work), dz)
    weight_back(batch.x, dz, dw.conv1.weight)
