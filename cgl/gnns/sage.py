"""GraphSAGE with mean aggregation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from cgl.gnns.base import GNN, Edges, Layer, M, Shape, Values, similarity_coefficients

if TYPE_CHECKING:
    from torch import nn


class SAGE(GNN):
    """From "Inductive representation learning on large graphs" (Hamilton et al., 2017).

    Each convolution is W₁ mean_j h_j + b + W₂ h_i, over the neighbours j of node i.
    """

    name = "sage"
    display_name = "GraphSAGE"

    def module(self, shape: Shape, norm: Callable[[int], nn.Module]) -> nn.Module:
        from torch_geometric.nn import SAGEConv

        return SAGEConv(shape.inputs, shape.outputs)

    def edge_weights(self, edges: Edges[Values]) -> Values:
        return edges.counts / edges.degrees

    def convolve(self, layer: Layer[M], x: M) -> M:
        neighbours = layer.propagate(x, "lin_l.weight", "lin_l.bias")
        return layer.linear(layer.targets(x), "lin_r.weight", onto=neighbours)

    def edge_coefficients(self, layers: Sequence[Layer[M]], x: M) -> M:
        """Similarities of the first layer's inputs, projected as a neighbour's are."""
        return similarity_coefficients(layers[0], layers[0].linear(x, "lin_l.weight"))
