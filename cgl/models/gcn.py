"""Graph convolutional network, for subgraphs."""

from typing import Any

from torch import Tensor, nn
from torch_geometric.nn import GCNConv, global_mean_pool

from cgl.models.network import Stacked
from cgl.models.similarity import similarity_coefficients
from cgl.settings import ModelSettings


class GCN(Stacked):
    """From "Semi-supervised classification with graph convolutional networks" (Kipf and Welling,
    2017).

    Each layer is H ← dropout(ReLU(Â H W + b)), with Â = D^-½ (A + I) D^-½. Mean pooling then turns
    [nodes, width] into [graphs, width].

    Args:
        settings: Gives `layers`, `width` and `dropout`.
        features: The width of the input.
        classes: The width of the logits.
        extra: How many further inputs the classifier has.
    """

    convolution = GCNConv

    def __init__(self, settings: ModelSettings, features: int, classes: int, extra: int) -> None:
        super().__init__()
        inputs = [features] + [settings.width] * (settings.layers - 1)
        self.stack([self.convolution(each, settings.width) for each in inputs])
        self.dropout = nn.Dropout(settings.dropout)
        self.classify = nn.Linear(settings.width + extra, classes)

    def embed(self, *graph: Any) -> Tensor:
        x, edge_index, batch, graphs = graph
        for conv in self.convolutions:
            x = self.dropout(conv(x, edge_index).relu())
        return global_mean_pool(x, batch, graphs)

    def edge_coefficients(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """Similarities of the first layer's projected inputs."""
        return similarity_coefficients(self.conv1.lin(x), edge_index, slope=0.2)
