"""One of PyG's own models as the GNN: GraphSAGE with jumping knowledge (Xu et al., 2018).

It returns node embeddings, so it runs on every benchmark. The product adds the classifier.
"""

from torch import Tensor
from torch_geometric.nn import GraphSAGE

from sweep import plugin


class JumpingSAGE(plugin.Model):
    name = "jumping_sage"

    def __init__(self, settings: plugin.VisibleFields, features: int, classes: int) -> None:
        super().__init__(settings, features, classes)
        self.sage = GraphSAGE(
            features, settings.width, settings.layers, dropout=settings.dropout, jk="cat"
        )

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.sage(x, edge_index)
