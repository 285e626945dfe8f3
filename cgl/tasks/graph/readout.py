"""From the nodes of a batch to its graphs. `readout` is each node's graph, and their number."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import BatchNorm, global_add_pool, global_max_pool, global_mean_pool

from cgl.models.classifier import Classifier, Headless
from cgl.models.encoded import Encoded
from cgl.models.network import Encoding, Network
from cgl.models.recipe import Recipe
from cgl.models.stacked import Stacked


class Pooled(Stacked):
    """With the readout that `GNN.readout` names."""

    # A batch of one node has no variance, so it is normalised by the running statistics.
    norm = staticmethod(partial(BatchNorm, allow_single_element=True))

    def _add_head(self, width: int, classes: int) -> None:
        self.joins_layers = self.gnn.readout == "sums"
        if self.joins_layers:
            self.joined_widths["mix"] = [width] * self.depth
            width *= self.depth
            self.mix = nn.Linear(width, width)
        elif self.gnn.readout == "gated":
            self.joined_widths["gated"] = [width, width]
            self.gated = Gated(width, self.dropout)
        super()._add_head(width, classes)

    def _read_out(self, layers: list[Tensor], *readout: Any) -> Tensor:
        if self.gnn.readout == "gated":
            return self.gated(layers[-1], *(readout or [None]))
        if not self.joins_layers:
            return _mean(layers[-1], *readout)
        pooled = global_add_pool(torch.cat(layers, dim=1), *(readout or [None]))
        return self.dropout(self.mix(pooled).relu())


class GraphBatchNorm(BatchNorm):
    """One whose rows are graphs, and not nodes."""


class Gated(nn.Module):
    """An MLP on Σ_i sigmoid(h_i · gate + offset) h_i and on max_i h_i."""

    def __init__(self, width: int, dropout: nn.Dropout) -> None:
        super().__init__()
        start = nn.Linear(width, 1)
        self.gate, self.offset = nn.Parameter(start.weight.detach()[0]), start.bias
        self.mix, self.dropout = nn.Linear(2 * width, width), dropout
        self.norm = GraphBatchNorm(width, allow_single_element=True)

    def forward(self, h: Tensor, *readout: Any) -> Tensor:
        shares = torch.sigmoid(h @ self.gate + self.offset)[:, None]
        pooled = [global_add_pool(shares * h, *readout), global_max_pool(h, *readout)]
        return self.norm(self.dropout(self.mix(torch.cat(pooled, dim=1)).relu()))


class PooledEncoded(Encoded):
    """The mean of a user's node embeddings."""

    def encode(self, x: Tensor, edge_index: Tensor, *readout: Any, **edges: Tensor) -> Encoding:
        h = _mean(self.encoder(x, edge_index, **edges), *readout)
        return Encoding(h, h)


class OwnLogits(Network):
    """A user's model that classifies by itself, with −∞ for the classes that it has not met."""

    def __init__(self, model: nn.Module, classes: int) -> None:
        super().__init__()
        self.model, self.classify = model, Headless(0, classes)

    def encode(self, x: Tensor, edge_index: Tensor, *readout: Any, **edges: Tensor) -> Encoding:
        logits = self.model(x, edge_index, *readout, **edges)
        return Encoding(logits, logits)

    def edge_coefficients(self, x: Tensor, edge_index: Tensor, **edges: Tensor) -> Tensor:
        own: Any = self.model
        return own.edge_coefficients(x, edge_index, **edges)


def pooled_model(recipe: Recipe) -> nn.Module:
    """Where all classes are there from the start, the last layer is a plain one."""
    if recipe.plugin and not recipe.encodes:
        own = recipe.plugin(recipe.features, recipe.classes)
        return OwnLogits(own, recipe.classes) if recipe.classes_are_new else own
    with_head = recipe.settings.model_copy(update={"headless": False})
    head = Classifier if recipe.classes_are_new else nn.Linear
    return replace(recipe, settings=with_head).on_nodes(Pooled, PooledEncoded, head)


def _mean(h: Tensor, owner: Tensor | None = None, graphs: int | None = None) -> Tensor:
    """Without an `owner`, a strategy gets the nodes' own rows."""
    return h if owner is None else global_mean_pool(h, owner, graphs)
