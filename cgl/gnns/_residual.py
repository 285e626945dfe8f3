"""The module of `gcn_residual`, which PyG has only in parts."""

from torch import Tensor, nn
from torch_geometric.nn import GINConv


class ResidualConv(nn.Module):
    """W starts as in DGL's `GraphConv`."""

    def __init__(self, inputs: int, outputs: int, norm: nn.Module) -> None:
        super().__init__()
        self.conv = GINConv(linear := nn.Linear(inputs, outputs))
        self.residual, self.norm = nn.Linear(inputs, outputs), norm
        nn.init.xavier_uniform_(linear.weight)
        nn.init.zeros_(linear.bias)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.norm(self.conv(x, edge_index).relu() + self.residual(x).relu())
