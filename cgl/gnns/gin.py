"""The graph isomorphism network."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from cgl.gnns.base import GNN, Layer, M, Shape, similarity_coefficients

if TYPE_CHECKING:
    from torch import nn


class GIN(GNN):
    """From "How powerful are graph neural networks?" (Xu et al., 2019).

    Each convolution is MLP(h_i + Σ_j h_j), where the MLP is a linear layer, a normalisation, a ReLU
    and a second linear layer. Where small graphs have edge features e_ij, ReLU(h_j + e_ij W + b)
    takes the place of h_j, as in GINE (Hu et al., 2020).
    """

    name = "gin"
    display_name = "GIN"
    normalises = True
    reads_edge_features = True
    readout = "sums"
    relative_cost = 2

    def module(self, shape: Shape, norm: Callable[[int], nn.Module]) -> nn.Module:
        from torch import nn
        from torch_geometric.nn import GINConv, GINEConv

        inner, outer = nn.Linear(shape.inputs, shape.width), nn.Linear(shape.width, shape.outputs)
        mlp = nn.Sequential(inner, norm(shape.width), nn.ReLU(), outer)
        return GINEConv(mlp, edge_dim=shape.edge_inputs) if shape.edge_inputs else GINConv(mlp)

    def convolve(self, layer: Layer[M], x: M) -> M:
        if layer.has_edge_features:
            summed = layer.rectified_sum(x, "lin.weight", "lin.bias")
            h = layer.linear(summed, "nn.0.weight", "nn.0.bias")
        else:
            h = layer.propagate(x, "nn.0.weight", "nn.0.bias")
        h = layer.activate(layer.normalise(h, "nn.1"), "relu")
        return layer.linear(h, "nn.3.weight", "nn.3.bias")

    def edge_coefficients(self, layers: Sequence[Layer[M]], x: M) -> M:
        """Similarities of the second layer's inputs.

        With one layer on nodes the neighbours have none, so the projected inputs stand in.
        """
        if len(layers) == 1:
            return similarity_coefficients(layers[0], layers[0].linear(x, "nn.0.weight"))
        h = layers[0].activate(self.convolve(layers[0], x), "relu")
        return similarity_coefficients(layers[1], h, slope=1.0)
