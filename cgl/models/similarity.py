"""Edge coefficients for models without attention (TWP; Liu, Yang and Wang, 2021)."""

from torch import Tensor
from torch.nn.functional import leaky_relu
from torch_geometric.utils import add_remaining_self_loops, softmax


def similarity_coefficients(h: Tensor, edge_index: Tensor, slope: float) -> Tensor:
    """a_ij = softmax over the edges j→i, self-loop included, of LeakyReLU(h_jᵀ tanh(h_i))."""
    return edge_similarities(h, add_remaining_self_loops(edge_index, num_nodes=len(h))[0], slope)


def edge_similarities(h: Tensor, edge_index: Tensor, slope: float) -> Tensor:
    """The same, for edges that hold their self-loops already."""
    source, target = edge_index
    scores = leaky_relu((h[source] * h[target].tanh()).sum(dim=1), slope)
    return softmax(scores, target, num_nodes=len(h))
