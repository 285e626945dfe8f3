"""From the nodes of a batch to its graphs. `readout` is each node's graph, and their number."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import BatchNorm, global_add_pool, global_mean_pool

from cgl.models.encoded import Encoded
from cgl.models.network import Encoding
from cgl.models.recipe import Recipe
from cgl.models.stacked import Stacked


class Pooled(Stacked):
    """The mean of the last layer, or as GIN has it, an MLP on the sums of all layers."""

    # A batch of one node has no variance, so it is normalised by the running statistics.
    norm = staticmethod(partial(BatchNorm, allow_single_element=True))

    def _add_head(self, width: int, classes: int) -> None:
        self.joins_layers = self.gnn.readout == "sums"
        if self.joins_layers:
            self.joined_widths["mix"] = [width] * self.depth
            width *= self.depth
            self.mix = nn.Linear(width, width)
        self.classify = nn.Linear(width + self.extra, classes)

    def _read_out(self, layers: list[Tensor], *readout: Any) -> Tensor:
        if not self.joins_layers:
            return _mean(layers[-1], *readout)
        pooled = global_add_pool(torch.cat(layers, dim=1), *(readout or [None]))
        return self.dropout(self.mix(pooled).relu())


class PooledEncoded(Encoded):
    """The mean of a user's node embeddings."""

    head = nn.Linear

    def encode(self, x: Tensor, edge_index: Tensor, *readout: Any) -> Encoding:
        h = _mean(self.encoder(x, edge_index), *readout)
        return Encoding(h, h)


def pooled_model(recipe: Recipe) -> nn.Module:
    """A user's model that pools and classifies by itself stays as it is."""
    if recipe.plugin and not recipe.encodes:
        return recipe.plugin(recipe.features, recipe.classes)
    with_head = recipe.settings.model_copy(update={"headless": False})
    return replace(recipe, settings=with_head).on_nodes(Pooled, PooledEncoded)


def _mean(h: Tensor, owner: Tensor | None = None, graphs: int | None = None) -> Tensor:
    """Without an `owner`, a strategy gets the nodes' own rows."""
    return h if owner is None else global_mean_pool(h, owner, graphs)
