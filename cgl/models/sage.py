"""GraphSAGE with mean aggregation, for subgraphs."""

from torch import Tensor
from torch_geometric.nn import SAGEConv

from cgl.models.gcn import GCN
from cgl.models.similarity import similarity_coefficients


class SAGE(GCN):
    """From "Inductive representation learning on large graphs" (Hamilton et al., 2017).

    It has the arguments and shapes of `GCN`. Each convolution is W₁ h_i + W₂ mean_j h_j + b,
    over the neighbours j of node i.
    """

    convolution = SAGEConv

    def edge_coefficients(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """Similarities of the first layer's inputs, projected as a neighbour's are."""
        return similarity_coefficients(x @ self.conv1.lin_l.weight.T, edge_index, slope=0.2)
