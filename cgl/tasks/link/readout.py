"""The readout of a pair of nodes."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from cgl.models.network import Network
from cgl.models.recipe import Recipe
from cgl.models.stacked import Stacked


class PairReadout(nn.Linear):
    """ReLU(W [h_u, h_v, h_u ⊙ h_v] + b). With the classifier after it, that is an MLP."""

    def __init__(self, width: int) -> None:
        super().__init__(3 * width, width)

    def of_pairs(self, h: Tensor, ends: Tensor) -> Tensor:
        """[pairs, width], from the nodes' embeddings and the [2, pairs] rows of both ends."""
        source, target = h.index_select(0, ends[0]), h.index_select(0, ends[1])
        return self(torch.cat([source, target, source * target], dim=1)).relu()


def pair_model(recipe: Recipe) -> Network:
    """A GNN whose module `pair` joins the embeddings of two nodes for its classifier."""
    with_head = recipe.settings.model_copy(update={"headless": False})
    network = replace(recipe, settings=with_head).on_nodes()
    width = network.classify.weight.shape[1]
    network.pair = PairReadout(width)
    if isinstance(network, Stacked):
        network.joined_widths["pair"] = [width] * 3
    # From zeros, with as many negatives as links, Adam's first step would follow rounding errors.
    nn.init.uniform_(network.classify.weight, -(width**-0.5), width**-0.5)
    return network
