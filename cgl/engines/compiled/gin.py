"""`cgl.models.gin`, by hand. `batch.x` is (A + I) X already."""

from typing import Any, NamedTuple

from numpy import ndarray

from cgl.engines.compiled.attention import similarity_back
from cgl.engines.compiled.batch import Batch, Work, take, zeros
from cgl.engines.compiled.dense import (
    Linear,
    bias_back,
    linear,
    linear_back,
    project_back,
    relu,
    relu_back,
    weight_back,
)
from cgl.engines.compiled.layout import Place
from cgl.engines.compiled.messages import aggregate, aggregate_back, pool, pool_back
from cgl.engines.compiled.norm import Norm, normalise, normalise_back, uses_batch_statistics
from cgl.engines.compiled.simd import kernel


class Block(NamedTuple):
    inner: Linear
    norm: Norm
    outer: Linear


class GIN(NamedTuple):
    conv1: Block
    conv2: Block
    mix: Linear
    classify: Linear


def arrange(place: Place) -> GIN:
    def dense(name: str) -> Linear:
        return Linear(place(f"{name}.weight"), place(f"{name}.bias"))

    def block(name: str) -> Block:
        parts = "weight", "bias", "running_mean", "running_var", "num_batches_tracked"
        norm = Norm(*(place(f"{name}.1.module.{part}") for part in parts))
        return Block(dense(f"{name}.0"), norm, dense(f"{name}.3"))

    return GIN(block("conv1.nn"), block("conv2.nn"), dense("mix"), dense("classify"))


@kernel
def _block(x: ndarray, w: Block, work: Work) -> tuple[ndarray, Any]:
    """Linear, BatchNorm, ReLU, Linear, ReLU."""
    unit = linear(x, w.inner.weight, w.inner.bias, work)
    h, inverse = normalise(unit, w.norm, work)
    out = relu(linear(relu(h, 0.0, work), w.outer.weight, w.outer.bias, work), 0.0, work)
    return out, (unit, inverse, h, out)


@kernel
def _block_back(w: Block, dw: Block, tape: Any, g: ndarray, work: Work) -> ndarray:
    """Back as far as the product with the inner weight, which the caller takes from there."""
    unit, inverse, h, out = tape
    bias_back(relu_back(out, 0.0, g), dw.outer.bias)
    g = relu_back(h, 0.0, project_back(h, w.outer.weight, dw.outer.weight, g, out, work))
    normalise_back(unit, inverse, w.norm, dw.norm, g, work)
    # Centring cancels the bias. Its gradient would be rounding noise, which Adam would amplify.
    if not uses_batch_statistics(unit, work):
        bias_back(g, dw.inner.bias)
    return g


def forward(w: GIN, batch: Batch, work: Work) -> tuple[ndarray, Any]:
    h1, tape1 = _block(batch.x, w.conv1, work)
    width = h1.shape[1]
    summed = aggregate(batch, batch.weight, 1, h1, zeros(work, 1, width), work)
    h2, tape2 = _block(summed, w.conv2, work)
    pooled = take(work, len(batch.node_ptr) - 1, 2 * width)
    pool(batch, h1, False, pooled, 0)
    pool(batch, h2, False, pooled, width)
    h = relu(linear(pooled, w.mix.weight, w.mix.bias, work), work.dropout, work)
    return linear(h, w.classify.weight, w.classify.bias, work), (tape1, summed, tape2, pooled, h)


def backward(w: GIN, dw: GIN, batch: Batch, tape: Any, g: ndarray, work: Work) -> None:
    tape1, summed, tape2, pooled, h = tape
    g = relu_back(h, work.dropout, linear_back(h, w.classify, dw.classify, g, work))
    dpooled = linear_back(pooled, w.mix, dw.mix, g, work)
    dh = zeros(work, len(summed), summed.shape[1])
    pool_back(batch, dpooled, False, dh, summed.shape[1])
    g = _block_back(w.conv2, dw.conv2, tape2, dh, work)
    g = project_back(summed, w.conv2.inner.weight, dw.conv2.inner.weight, g, summed, work)
    g = aggregate_back(batch, batch.weight, 1, g, dh)
    pool_back(batch, dpooled, False, g, 0)
    weight_back(batch.x, _block_back(w.conv1, dw.conv1, tape1, g, work), dw.conv1.inner.weight)


def topology(w: GIN, dw: GIN, batch: Batch, work: Work) -> None:
    h, tape = _block(batch.x, w.conv1, work)
    g = _block_back(w.conv1, dw.conv1, tape, similarity_back(batch, h, 1.0, work), work)
    weight_back(batch.x, g, dw.conv1.inner.weight)
