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
    softmax over j of LeakyReLU(aᵀ[W h_i ‖ W h_j]). Where small graphs have edge features e_ij, the
    score has a further term bᵀ(e_ij W_e), which is 0 on a self-loop.
    """

    name = "gat"
    display_name = "GAT"
    activation = "elu"
    has_attention = True
    reads_edge_features = True
    relative_cost = 7

    def module(self, shape: Shape, norm: Callable[[int], nn.Module]) -> nn.Module:
        from torch_geometric.nn import GATConv

        return self._stock(GATConv, shape)

    def convolve(self, layer: Layer[M], x: M) -> M:
        return layer.attend(*self._attention(layer, x), "bias")

    def edge_coefficients(self, layers: Sequence[Layer[M]], x: M) -> M:
        """The first layer's attention."""
        return self._attention(layers[0], x)[0]

    def _stock(self, conv: Callable[..., nn.Module], shape: Shape) -> nn.Module:
        edges = {"edge_dim": shape.edge_inputs, "fill_value": 0.0} if shape.edge_inputs else {}
        return conv(shape.inputs, shape.outputs, heads=shape.heads, **edges)

    def _attention(self, layer: Layer[M], x: M) -> tuple[M, M]:
        """That of each edge, and the message of each input."""
        messages = layer.messages(x, "lin.weight")
        scores = layer.additive_scores(messages, "att_src", "att_dst")
        if layer.has_edge_features:
            scores = layer.edge_scores("lin_edge.weight", "att_edge", onto=scores)
        return layer.softmax(scores, SLOPE), messages
