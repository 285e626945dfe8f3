"""GraphSAGE with mean aggregation (Hamilton, Ying and Leskovec, 2017)."""

from torch import Tensor
from torch_geometric.nn import SAGEConv

from cgl.models.gcn import GCN
from cgl.models.similarity import similarity_coefficients


class SAGE(GCN):
    """The GCN, with SAGEConv for GCNConv."""

    convolution = SAGEConv

    def edge_coefficients(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """Similarities of the first layer's inputs, projected as a neighbour's are."""
        return similarity_coefficients(x @ self.conv1.lin_l.weight.T, edge_index, slope=0.2)
