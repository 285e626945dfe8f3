"""The second version of the graph attention network."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from cgl.gnns.base import Layer, M, Shape
from cgl.gnns.gat import GAT

if TYPE_CHECKING:
    from torch import nn


class GATv2(GAT):
    """From "How attentive are graph attention networks?" (Brody et al., 2022).

    It is GAT with the scores aᵀ LeakyReLU(W₁ h_j + W₂ h_i). Edge features add W_e e_ij to that
    sum.
    """

    name = "gatv2"
    display_name = "GATv2"
    relative_cost = 10

    def module(self, shape: Shape, norm: Callable[[int], nn.Module]) -> nn.Module:
        from torch_geometric.nn import GATv2Conv

        return self._stock(GATv2Conv, shape)

    def _attention(self, layer: Layer[M], x: M) -> tuple[M, M]:
        queries = layer.queries(x, "lin_r.weight", "lin_r.bias")
        messages = layer.messages(x, "lin_l.weight", "lin_l.bias")
        scores = layer.pair_scores(messages, queries, "att", "lin_edge.weight")
        return layer.softmax(scores), messages
