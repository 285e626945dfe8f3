"""`cgl.models.sage`, by hand. `batch.x` holds the mean of the neighbours' features, then X."""

from typing import Any, NamedTuple

from numpy import ndarray

from cgl.engines.compiled.attention import SLOPE, similarity_back
from cgl.engines.compiled.batch import Batch, Work
from cgl.engines.compiled.dense import (
    Linear,
    bias_back,
    linear,
    product,
    project,
    project_back,
    relu,
    relu_back,
    transpose,
    weight_back,
)
from cgl.engines.compiled.layout import Place
from cgl.engines.compiled.messages import aggregate, aggregate_back
from cgl.engines.compiled.readout import readout, readout_back


class SAGEConv(NamedTuple):
    neighbours: Linear
    own: ndarray


class SAGE(NamedTuple):
    conv1: SAGEConv
    conv2: SAGEConv
    classify: Linear


def arrange(place: Place) -> SAGE:
    def conv(name: str) -> SAGEConv:
        neighbours = Linear(place(f"{name}.lin_l.weight"), place(f"{name}.lin_l.bias"))
        return SAGEConv(neighbours, place(f"{name}.lin_r.weight"))

    classify = Linear(place("classify.weight"), place("classify.bias"))
    return SAGE(conv("conv1"), conv("conv2"), classify)


def forward(w: SAGE, batch: Batch, work: Work) -> tuple[ndarray, Any]:
    features, first, second = len(w.conv1.own), w.conv1.neighbours, w.conv2.neighbours
    z1 = linear(batch.x[:, :features], first.weight, first.bias, work)
    product(batch.x[:, features:], w.conv1.own, z1, z1)
    h1 = relu(z1, work.dropout, work)
    sent = project(h1, second.weight, work)
    z2 = aggregate(batch, batch.weight, 1, sent, second.bias, work)
    product(h1, w.conv2.own, z2, z2)
    h2 = relu(z2, work.dropout, work)
    logits, pooled = readout(batch, h2, w.classify, work)
    return logits, (h1, sent, h2, pooled)


def backward(w: SAGE, dw: SAGE, batch: Batch, tape: Any, g: ndarray, work: Work) -> None:
    h1, sent, h2, pooled = tape
    g = relu_back(h2, work.dropout, readout_back(batch, pooled, w.classify, dw.classify, g, work))
    bias_back(g, dw.conv2.neighbours.bias)
    dsent = aggregate_back(batch, batch.weight, 1, g, sent)
    dh = project_back(h1, w.conv2.own, dw.conv2.own, g, h2, work)
    weight_back(h1, dsent, dw.conv2.neighbours.weight)
    product(dsent, transpose(w.conv2.neighbours.weight, work), dh, dh)
    g, features = relu_back(h1, work.dropout, dh), len(w.conv1.own)
    bias_back(g, dw.conv1.neighbours.bias)
    weight_back(batch.x[:, :features], g, dw.conv1.neighbours.weight)
    weight_back(batch.x[:, features:], g, dw.conv1.own)


def topology(w: SAGE, dw: SAGE, batch: Batch, work: Work) -> None:
    x = batch.x[:, len(w.conv1.own) :]
    g = similarity_back(batch, project(x, w.conv1.neighbours.weight, work), SLOPE, work)
    weight_back(x, g, dw.conv1.neighbours.weight)
