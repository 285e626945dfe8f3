"""A PyG model: two Chebyshev convolutions (Defferrard et al., 2016), then max pooling."""

from torch import Tensor, nn
from torch_geometric.nn import ChebConv, global_max_pool

from sweep import plugin


class Chebyshev(plugin.Model):
    name = "cheb"

    class Fields(plugin.Fields):
        cheb_order: int = plugin.Field(2, ge=1, le=10)

    def __init__(self, settings: plugin.VisibleFields, features: int, classes: int) -> None:
        super().__init__(settings, features, classes)
        self.first = ChebConv(features, settings.width, settings.cheb_order)
        self.second = ChebConv(settings.width, settings.width, settings.cheb_order)
        self.dropout = nn.Dropout(settings.dropout)
        self.classify = nn.Linear(settings.width, classes)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor, graphs: int) -> Tensor:
        for conv in (self.first, self.second):
            x = self.dropout(conv(x, edge_index, lambda_max=2.0).relu())
        return self.classify(global_max_pool(x, batch, graphs))
