"""Graph convolutional network (Kipf and Welling, 2017)."""

from torch import Tensor, nn
from torch_geometric.nn import GCNConv, global_mean_pool

from cgl.models.similarity import similarity_coefficients


class GCN(nn.Module):
    """(GCNConv, ReLU, dropout) × 2, mean pooling, linear."""

    convolution = GCNConv

    def __init__(self, features: int, width: int, classes: int, dropout: float) -> None:
        super().__init__()
        self.conv1 = self.convolution(features, width)
        self.conv2 = self.convolution(width, width)
        self.dropout = nn.Dropout(dropout)
        self.classify = nn.Linear(width, classes)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor, graphs: int) -> Tensor:
        x = self.dropout(self.conv1(x, edge_index).relu())
        x = self.dropout(self.conv2(x, edge_index).relu())
        return self.classify(global_mean_pool(x, batch, graphs))

    def edge_coefficients(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """Similarities of the first layer's projected inputs."""
        return similarity_coefficients(self.conv1.lin(x), edge_index, slope=0.2)
