"""`cgl.models.gcn`, by hand. `batch.x` is Â X already, except in `topology`."""

from typing import Any, NamedTuple

from numpy import ndarray

from cgl.engines.compiled.attention import SLOPE, similarity_back
from cgl.engines.compiled.batch import Batch, Work
from cgl.engines.compiled.dense import (
    Linear,
    activate,
    activate_back,
    bias_back,
    linear,
    project,
    project_back,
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
    z1 = linear(batch.x, w.conv1.weight, w.conv1.bias, work)
    h1 = activate(z1, False, work.dropout, work)
    z2 = aggregate(batch, batch.weight, 1, project(h1, w.conv2.weight, work), w.conv2.bias, work)
    logits, pooled = readout(batch, activate(z2, False, work.dropout, work), w.classify, work)
    return logits, (z1, h1, z2, pooled)


def backward(w: GCN, dw: GCN, batch: Batch, tape: Any, g: ndarray, work: Work) -> None:
    slope1, h1, slope2, pooled = tape
    g = activate_back(slope2, readout_back(batch, pooled, w.classify, dw.classify, g, work))
    bias_back(g, dw.conv2.bias)
    g = aggregate_back(batch, batch.weight, 1, g, work)
    g = activate_back(slope1, project_back(h1, w.conv2.weight, dw.conv2.weight, g, work))
    bias_back(g, dw.conv1.bias)
    weight_back(batch.x, g, dw.conv1.weight)


def topology(w: GCN, dw: GCN, batch: Batch, work: Work) -> None:
    g = similarity_back(batch, project(batch.x, w.conv1.weight, work), SLOPE, work)
    weight_back(batch.x, g, dw.conv1.weight)
