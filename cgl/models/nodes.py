"""The five GNNs as node classifiers."""

from itertools import pairwise
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import elu, relu
from torch_geometric.nn import GATConv, GATv2Conv, GCNConv, GINConv, SAGEConv

from cgl.models.classifier import Classifier, Headless
from cgl.models.gat import attention_layers
from cgl.models.network import Stacked
from cgl.models.similarity import similarity_coefficients
from cgl.settings import ModelSettings

_ATTENTION = {"gat": GATConv, "gatv2": GATv2Conv}


class NodeGNN(Stacked):
    """`layers` × (convolution, activation, dropout), from [nodes, features] to [nodes, width].

    The convolutions and the arguments are those of the models for subgraphs. `embed` is the
    definition: the engine computes the same, for just the nodes that it needs. With `headless`, the
    last convolution gives the [nodes, classes] logits, with no activation and no linear layer.
    """

    def __init__(self, settings: ModelSettings, features: int, classes: int, extra: int) -> None:
        super().__init__()
        self.gnn, width = settings.gnn, settings.width
        self.headless, out = settings.headless, classes if settings.headless else width
        if self.gnn in _ATTENTION:
            self.stack(attention_layers(_ATTENTION[self.gnn], settings, features, out))
        else:
            sizes = [features] + [width] * (settings.layers - 1) + [out]
            self.stack([_convolution(self.gnn, i, width, o) for i, o in pairwise(sizes)])
        self.activation = elu if self.gnn in _ATTENTION else relu
        self.dropout = nn.Dropout(settings.dropout)
        self.classify = (
            Headless(extra, classes) if self.headless else Classifier(width + extra, classes)
        )

    def embed(self, *graph: Any) -> Tensor:
        x, edge_index = graph
        for conv in self.convolutions:
            x = self.after(conv, conv(x, edge_index))
        return x

    def after(self, conv: Any, h: Tensor) -> Tensor:
        """The activation and dropout that follow a convolution."""
        if self.headless and conv is self.convolutions[-1]:
            return h
        return self.dropout(self.activation(h))

    def edge_coefficients(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """For a model whose layers a strategy has replaced: similarities after the first layer."""
        return similarity_coefficients(self.conv1(x, edge_index), edge_index, slope=1.0)


def _convolution(gnn: str, inputs: int, width: int, out: int) -> nn.Module:
    if gnn == "gin":
        # BatchNorm would make each node's output depend on all other nodes of the graph.
        layers = nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, out)
        return GINConv(nn.Sequential(*layers))
    return (GCNConv if gnn == "gcn" else SAGEConv)(inputs, out)
