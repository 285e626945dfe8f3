"""The graph convolutional network."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from cgl.gnns.base import GNN, Edges, Layer, M, Shape, Values, similarity_coefficients

if TYPE_CHECKING:
    from torch import nn


class GCN(GNN):
    """From "Semi-supervised classification with graph convolutional networks" (Kipf and Welling,
    2017).

    Each convolution is Â H W + b, with Â = D^-½ (A + I) D^-½.
    """

    name = "gcn"
    display_name = "GCN"

    def module(self, shape: Shape, norm: Callable[[int], nn.Module]) -> nn.Module:
        from torch_geometric.nn import GCNConv

        return GCNConv(shape.inputs, shape.outputs)

    def edge_weights(self, edges: Edges[Values]) -> Values:
        return edges.normalised

    def convolve(self, layer: Layer[M], x: M) -> M:
        return layer.propagate(x, "lin.weight", "bias")

    def edge_coefficients(self, layers: Sequence[Layer[M]], x: M) -> M:
        """Similarities of the first layer's projected inputs."""
        return similarity_coefficients(layers[0], layers[0].linear(x, "lin.weight"))
