"""A user's encoder, with a classifier after it."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from cgl.api.model import Model
from cgl.models.classifier import Classifier
from cgl.models.network import Encoding, Network
from cgl.models.operations import similarities_along


class Encoded(Network):
    """`encoder` maps `(x, edge_index)` to [nodes, width]."""

    head: ClassVar[type[Classifier | nn.Linear]] = Classifier

    def __init__(self, encoder: Model, features: int, classes: int, extra: int) -> None:
        super().__init__()
        self.encoder = encoder
        with torch.no_grad():  # shows the width, and gives lazy layers their shapes
            h = encoder.eval()(torch.ones(3, features), torch.tensor([[0, 1], [1, 0]]))
        if not isinstance(h, Tensor) or h.ndim != 2 or len(h) != 3:
            found = f"the shape {list(h.shape)}" if isinstance(h, Tensor) else type(h).__name__
            raise ValueError(f"for 3 nodes, {encoder.name} returned {found}, not [nodes, width]")
        self.classify = self.head(h.shape[1] + extra, classes)
        self.train()

    def encode(self, x: Tensor, edge_index: Tensor, *readout: Any) -> Encoding:
        h = self.encoder(x, edge_index)
        return Encoding(h, h)

    def edge_coefficients(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """The encoder's own, or else the similarities of its embeddings."""
        if own := getattr(self.encoder, "edge_coefficients", None):
            return own(x, edge_index)
        return similarities_along(edge_index, self.encoder(x, edge_index))
