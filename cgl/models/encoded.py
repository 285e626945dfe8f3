"""A user's encoder, with the pooling and the classifier that the benchmark needs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import global_mean_pool

from cgl.models.classifier import Classifier
from cgl.models.network import Network
from cgl.models.similarity import similarity_coefficients


class Encoded(Network):
    """`encoder` maps `(x, edge_index)` to [nodes, width]. Subgraphs are mean-pooled."""

    def __init__(
        self, encoder: Any, on_nodes: bool, features: int, classes: int, extra: int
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

    def embed(self, *graph: Any) -> Tensor:
        x, edge_index, *pooling = graph
        h = self.encoder(x, edge_index)
        return global_mean_pool(h, *pooling) if pooling else h

    def edge_coefficients(self, x: Tensor, edge_index: Tensor) -> Tensor:
        """The encoder's own, or else the similarities of its embeddings."""
        if hasattr(self.encoder, "edge_coefficients"):
            return self.encoder.edge_coefficients(x, edge_index)
        return similarity_coefficients(self.encoder(x, edge_index), edge_index, slope=1.0)
