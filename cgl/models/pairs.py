"""The readout of a pair of nodes."""

import torch
from torch import Tensor, nn


class PairReadout(nn.Linear):
    """ReLU(W [h_u, h_v, h_u ⊙ h_v] + b). With the classifier after it, that is an MLP."""

    def __init__(self, width: int) -> None:
        super().__init__(3 * width, width)

    def of_pairs(self, h: Tensor, ends: Tensor) -> Tensor:
        """[pairs, width], from the nodes' embeddings and the [2, pairs] rows of both ends."""
        source, target = h.index_select(0, ends[0]), h.index_select(0, ends[1])
        return self(torch.cat([source, target, source * target], dim=1)).relu()
