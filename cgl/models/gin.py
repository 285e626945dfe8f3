"""Graph isomorphism network, for subgraphs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import BatchNorm, GINConv, global_add_pool

from cgl.models.network import Stacked
from cgl.models.similarity import similarity_coefficients
from cgl.settings import ModelSettings


class GIN(Stacked):
    """From "How powerful are graph neural networks?" (Xu et al., 2019).

    Each layer is h_i ← MLP(h_i + Σ_j h_j). The sums of every layer over a subgraph are concatenated
    into [graphs, layers · width], and pass a linear layer, a ReLU and dropout. The arguments are
    those of `GCN`.
    """

    def __init__(self, settings: ModelSettings, features: int, classes: int, extra: int) -> None:
        super().__init__()
        width, joined = settings.width, settings.layers * settings.width
        self.stack([_convolution(i, width) for i in [features] + [width] * (settings.layers - 1)])
        self.mix = nn.Linear(joined, joined)
        self.dropout = nn.Dropout(settings.dropout)
        self.classify = nn.Linear(joined + extra, classes)

    def embed(self, *graph: Any) -> Tensor:
        x, edge_index, batch, graphs = graph
        layers = [x := conv(x, edge_index) for conv in self.convolutions]
        pooled = global_add_pool(torch.cat(layers, dim=1), batch, graphs)
        return self.dropout(self.mix(pooled).relu())

    def edge_coefficients(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """Similarities of the second layer's inputs."""
        return similarity_coefficients(self.conv1(x, edge_index), edge_index, slope=1.0)


def _convolution(inputs: int, width: int) -> GINConv:
    # A batch of one node has no variance, so it is normalised by the running statistics.
    norm = BatchNorm(width, allow_single_element=True)
    return GINConv(
        nn.Sequential(nn.Linear(inputs, width), norm, nn.ReLU(), nn.Linear(width, width), nn.ReLU())
    )
