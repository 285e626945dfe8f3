"""Graph attention networks, for subgraphs."""

from typing import Any

from torch import Tensor, nn
from torch.nn.functional import elu
from torch_geometric.nn import GATConv, GATv2Conv, global_mean_pool

from cgl.models.network import Stacked
from cgl.settings import ModelSettings


class GAT(Stacked):
    """From "Graph attention networks" (Veličković et al., 2018).

    Each layer is h_i ← dropout(ELU(Σ_j α_ij W h_j + b)), where α is the softmax over j of
    LeakyReLU(aᵀ[W h_i ‖ W h_j]). All layers but the last concatenate `heads` heads into
    [nodes, heads · width]. Mean pooling gives [graphs, width]. The arguments are those of `GCN`.
    """

    convolution: Any = GATConv

    def __init__(self, settings: ModelSettings, features: int, classes: int, extra: int) -> None:
        super().__init__()
        self.stack(attention_layers(self.convolution, settings, features, settings.width))
        self.dropout = nn.Dropout(settings.dropout)
        self.classify = nn.Linear(settings.width + extra, classes)

    def embed(self, *graph: Any) -> Tensor:
        x, edge_index, batch, graphs = graph
        for conv in self.convolutions:
            x = self.dropout(elu(conv(x, edge_index)))
        return global_mean_pool(x, batch, graphs)

    def edge_coefficients(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """The first layer's attention, for all edges and heads."""
        return self.conv1(x, edge_index, return_attention_weights=True)[1][1]


class GATv2(GAT):
    """From "How attentive are graph attention networks?" (Brody et al., 2022).

    It is `GAT` with the scores aᵀ LeakyReLU(W₁ h_i + W₂ h_j).
    """

    convolution = GATv2Conv


def attention_layers(
    convolution: Any, settings: ModelSettings, features: int, out: int
) -> list[nn.Module]:
    """`layers` convolutions, of which the last has one head and the width `out`."""
    inputs = [features] + [settings.heads * settings.width] * (settings.layers - 1)
    shapes = [(settings.width, settings.heads)] * (settings.layers - 1) + [(out, 1)]
    return [convolution(i, w, heads=h) for i, (w, h) in zip(inputs, shapes, strict=True)]
