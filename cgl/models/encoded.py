"""A user's encoder, with a classifier after it."""

from typing import Any

import torch
from torch import Tensor

from cgl.api.model import Model
from cgl.models.classifier import Classifier, Head
from cgl.models.network import Encoding, Network
from cgl.models.operations import similarities_along


class Encoded(Network):
    """`encoder` maps `(x, edge_index)` to [nodes, width]."""

    def __init__(
        self,
        encoder: Model,
        features: int,
        classes: int,
        extra: int,
        edge_width: int = 0,
        head: Head = Classifier,
    ) -> None:
        super().__init__()
        self.encoder = encoder
        edges = {"edge_attr": torch.ones(2, edge_width)} if edge_width else {}
        with torch.no_grad():  # shows the width, and gives lazy layers their shapes
            h = encoder.eval()(torch.ones(3, features), torch.tensor([[0, 1], [1, 0]]), **edges)
        if not isinstance(h, Tensor) or h.ndim != 2 or len(h) != 3:
            found = f"the shape {list(h.shape)}" if isinstance(h, Tensor) else type(h).__name__
            raise ValueError(f"for 3 nodes, {encoder.name} returned {found}, not [nodes, width]")
        self.classify = head(h.shape[1] + extra, classes)
        self.train()

    def encode(self, x: Tensor, edge_index: Tensor, *readout: Any, **edges: Tensor) -> Encoding:
        h = self.encoder(x, edge_index, **edges)
        return Encoding(h, h)

    def edge_coefficients(self, x: Tensor, edge_index: Tensor, **edges: Tensor) -> Tensor:
        """The encoder's own, or else the similarities of its embeddings."""
        if own := getattr(self.encoder, "edge_coefficients", None):
            return own(x, edge_index, **edges)
        return similarities_along(edge_index, self.encoder(x, edge_index, **edges))
