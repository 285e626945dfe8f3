"""The GCN of DGL-LifeSci, which the benchmark CGLB trains on molecules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from cgl.gnns.base import GNN, Layer, M, Shape, similarity_coefficients

if TYPE_CHECKING:
    from torch import nn


class ResidualGCN(GNN):
    """From "DGL-LifeSci: an open-source toolkit for deep learning on graphs in life science" (Li et
    al., 2021), where it is `GCNPredictor`. It serves small graphs alone.

    Each convolution is BatchNorm(ReLU((A + I) H W + b) + ReLU(H W′ + b′)). A graph is embedded by
    the maximum over its nodes, and by their sum with a learned weight from 0 to 1 for each. Those
    pass a linear layer, ReLU, dropout and BatchNorm.
    """

    name = "gcn_residual"
    display_name = "GCN (residual)"
    sample_kinds = ("subgraph",)
    activation = None
    normalises = True
    readout = "gated"
    relative_cost = 2

    def module(self, shape: Shape, norm: Callable[[int], nn.Module]) -> nn.Module:
        from cgl.gnns._residual import ResidualConv

        return ResidualConv(shape.inputs, shape.outputs, norm(shape.outputs))

    def convolve(self, layer: Layer[M], x: M) -> M:
        around = layer.propagate(x, "conv.nn.weight", "conv.nn.bias")
        own = layer.linear(layer.targets(x), "residual.weight", "residual.bias")
        return layer.normalise(layer.added_relus(around, own), "norm")

    def edge_coefficients(self, layers: Sequence[Layer[M]], x: M) -> M:
        """Similarities of the first layer's projected inputs, as CGLB takes them."""
        return similarity_coefficients(layers[0], layers[0].linear(x, "conv.nn.weight"))
