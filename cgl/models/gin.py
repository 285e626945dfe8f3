"""Graph isomorphism network (Xu et al., 2019)."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import BatchNorm, GINConv, global_add_pool

from cgl.models.similarity import similarity_coefficients


class GIN(nn.Module):
    """GINConv × 2, each sum-pooled; concatenate; Linear, ReLU, dropout, linear."""

    def __init__(self, features: int, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.conv1 = _convolution(features, width)
        self.conv2 = _convolution(width, width)
        self.mix = nn.Linear(2 * width, 2 * width)
        self.dropout = nn.Dropout(dropout)
        self.classify = nn.Linear(2 * width, classes)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor, graphs: int) -> Tensor:
        first = self.conv1(x, edge_index)
        second = self.conv2(first, edge_index)
        pooled = global_add_pool(torch.cat([first, second], dim=1), batch, graphs)
        return self.classify(self.dropout(self.mix(pooled).relu()))

    def edge_coefficients(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """Similarities of the second layer's inputs."""
        return similarity_coefficients(self.conv1(x, edge_index), edge_index, slope=1.0)


def _convolution(inputs: int, width: int) -> GINConv:
    # A batch of one node has no variance, so it is normalised by the running statistics.
    norm = BatchNorm(width, allow_single_element=True)
    return GINConv(
        nn.Sequential(nn.Linear(inputs, width), norm, nn.ReLU(), nn.Linear(width, width), nn.ReLU())
    )
