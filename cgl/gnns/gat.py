"""The graph attention network."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from cgl.gnns.base import GNN, SLOPE, Layer, M, Shape

if TYPE_CHECKING:
    from torch import nn


class GAT(GNN):
    """From "Graph attention networks" (Veličković et al., 2018).

    Each head of a convolution is Σ_j α_ij W h_j + b, over node i and its neighbours. α is the
    softmax over j of LeakyReLU(aᵀ[W h_i ‖ W h_j]).
    """

    name = "gat"
    display_name = "GAT"
    activation = "elu"
    has_attention = True
    relative_cost = 7

    def module(self, shape: Shape, norm: Callable[[int], nn.Module]) -> nn.Module:
        from torch_geometric.nn import GATConv

        return GATConv(shape.inputs, shape.outputs, heads=shape.heads)

    def convolve(self, layer: Layer[M], x: M) -> M:
        return layer.attend(*self._attention(layer, x), "bias")

    def edge_coefficients(self, layers: Sequence[Layer[M]], x: M) -> M:
        """The first layer's attention."""
        return self._attention(layers[0], x)[0]

    def _attention(self, layer: Layer[M], x: M) -> tuple[M, M]:
        """That of each edge, and the message of each input."""
        messages = layer.messages(x, "lin.weight")
        scores = layer.additive_scores(messages, "att_src", "att_dst")
        return layer.softmax(scores, SLOPE), messages
