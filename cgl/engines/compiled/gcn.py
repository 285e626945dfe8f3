"""`cgl.models.gcn`, by hand. `batch.x` is Â X already, except in `topology`."""

from typing import Any, NamedTuple

from numpy import ndarray

from cgl.engines.compiled.attention import SLOPE, similarity_back
from cgl.engines.compiled.batch import Batch, Work
from cgl.engines.compiled.dense import (
    Linear,
    bias_back,
    linear,
    project,
    project_back,
    relu,
    relu_back,
    weight_back,
)
from cgl.engines.compiled.layout import Place
from cgl.engines.compiled.messages import aggregate, aggregate_back
from cgl.engines.compiled.readout import readout, readout_back


class GCN(NamedTuple):
    conv1: Linear
    conv2: Linear
    classify: Linear


def arrange(place: Place) -> GCN:
    first, second = (Linear(place(f"conv{n}.lin.weight"), place(f"conv{n}.bias")) for n in (1, 2))
    return GCN(first, second, Linear(place("classify.weight"), place("classify.bias")))


def forward(w: GCN, batch: Batch, work: Work) -> tuple[ndarray, Any]:
    h1 = relu(linear(batch.x, w.conv1.weight, w.conv1.bias, work), work.dropout, work)
    z2 = project(h1, w.conv2.weight, work)
    h2 = relu(aggregate(batch, batch.weight, 1, z2, w.conv2.bias, work), work.dropout, work)
    logits, pooled = readout(batch, h2, w.classify, work)
    return logits, (h1, z2, h2, pooled)


def backward(w: GCN, dw: GCN, batch: Batch, tape: Any, g: ndarray, work: Work) -> None:
    h1, z2, h2, pooled = tape
    g = relu_back(h2, work.dropout, readout_back(batch, pooled, w.classify, dw.classify, g, work))
    bias_back(g, dw.conv2.bias)
    g = aggregate_back(batch, batch.weight, 1, g, z2)
    g = relu_back(h1, work.dropout, project_back(h1, w.conv2.weight, dw.conv2.weight, g, h2, work))
    bias_back(g, dw.conv1.bias)
    weight_back(batch.x, g, dw.conv1.weight)


def topology(w: GCN, dw: GCN, batch: Batch, work: Work) -> None:
    g = similarity_back(batch, project(batch.x, w.conv1.weight, work), SLOPE, work)
    weight_back(batch.x, g, dw.conv1.weight)
