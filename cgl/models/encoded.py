"""A user's encoder, with the pooling and the classifier that the benchmark needs."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import global_mean_pool

from cgl.api.model import Model
from cgl.models.classifier import Classifier
from cgl.models.network import Encoding, Network
from cgl.models.operations import similarities_along


class Encoded(Network):
    """`encoder` maps `(x, edge_index)` to [nodes, width]. Subgraphs are mean-pooled."""

    def __init__(
        self, encoder: Model, on_nodes: bool, features: int, classes: int, extra: int
    ) -> None:
        super().__init__()
        self.encoder = encoder
        with torch.no_grad():  # shows the width, and gives lazy layers their shapes
            h = encoder.eval()(torch.ones(3, features), torch.tensor([[0, 1], [1, 0]]))
        if not isinstance(h, Tensor) or h.ndim != 2 or len(h) != 3:
            found = f"the shape {list(h.shape)}" if isinstance(h, Tensor) else type(h).__name__
            raise ValueError(f"for 3 nodes, {encoder.name} returned {found}, not [nodes, width]")
        self.classify = (Classifier if on_nodes else nn.Linear)(h.shape[1] + extra, classes)
        self.train()

    def encode(
        self, x: Tensor, edge_index: Tensor, batch: Tensor | None = None, graphs: int | None = None
    ) -> Encoding:
        h = self.encoder(x, edge_index)
        h = h if batch is None else global_mean_pool(h, batch, graphs)
        return Encoding(h, h)

    def edge_coefficients(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """The encoder's own, or else the similarities of its embeddings."""
        if own := getattr(self.encoder, "edge_coefficients", None):
            return own(x, edge_index)
        return similarities_along(edge_index, self.encoder(x, edge_index))
