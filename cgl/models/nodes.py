"""The five GNNs as node classifiers."""

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, relu
from torch_geometric.nn import GATConv, GATv2Conv, GCNConv, GINConv, SAGEConv

from cgl.models.classifier import Classifier
from cgl.settings import Settings


class NodeGNN(nn.Module):
    """(convolution, activation, dropout) × 2; then `extra` further inputs join; then linear.

    `forward` is the definition. The engine computes the same, for the nodes that it needs.
    """

    def __init__(self, settings: Settings, features: int, classes: int, extra: int) -> None:
        super().__init__()
        width, attends = settings.width, settings.gnn in ("gat", "gatv2")
        heads = settings.heads if attends else 1
        self.conv1 = _convolution(settings.gnn, features, width, heads)
        self.conv2 = _convolution(settings.gnn, heads * width, width, 1)
        self.activation = elu if attends else relu
        self.dropout = nn.Dropout(settings.dropout)
        self.classify = Classifier(width + extra, classes)

    def forward(self, x: Tensor, edge_index: Tensor, extra: Tensor | None = None) -> Tensor:
        return self.finish(self.conv2(self.between(self.conv1(x, edge_index)), edge_index), extra)

    def between(self, h: Tensor) -> Tensor:
        """What follows a convolution."""
        return self.dropout(self.activation(h))

    def finish(self, h: Tensor, extra: Tensor | None) -> Tensor:
        """From the second convolution's output to the logits."""
        h = self.between(h)
        return self.classify(h if extra is None else torch.cat([h, extra], dim=1))


def _convolution(gnn: str, inputs: int, width: int, heads: int) -> nn.Module:
    if gnn in ("gat", "gatv2"):
        return (GATConv if gnn == "gat" else GATv2Conv)(inputs, width, heads=heads)
    if gnn == "gin":
        # BatchNorm would make each node's output depend on all other nodes of the graph.
        layers = nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, width)
        return GINConv(nn.Sequential(*layers))
    return (GCNConv if gnn == "gcn" else SAGEConv)(inputs, width)
