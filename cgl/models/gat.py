"""Graph attention networks: GAT (Veličković et al., 2018) and GATv2 (Brody et al., 2022)."""

from torch import Tensor, nn
from torch.nn.functional import elu
from torch_geometric.nn import MessagePassing, global_mean_pool


class GAT(nn.Module):
    """`heads` concatenated heads, then one, each with ELU and dropout; mean pooling, linear."""

    def __init__(
        self,
        conv: type[MessagePassing],
        heads: int,
        features: int,
        width: int,
        classes: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.conv1 = conv(features, width, heads=heads)
        self.conv2 = conv(heads * width, width)
        self.dropout = nn.Dropout(dropout)
        self.classify = nn.Linear(width, classes)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor, graphs: int) -> Tensor:
        x = self.dropout(elu(self.conv1(x, edge_index)))
        x = self.dropout(elu(self.conv2(x, edge_index)))
        return self.classify(global_mean_pool(x, batch, graphs))

    def edge_coefficients(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """The first layer's attention, for all edges and heads."""
        return self.conv1(x, edge_index, return_attention_weights=True)[1][1]
