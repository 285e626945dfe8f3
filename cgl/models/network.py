"""The shape that every model has here: an encoder of samples, then a linear classifier."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn

from cgl.api.batch import Outputs
from cgl.models.classifier import Classifier


class Encoding(NamedTuple):
    """What an encoder makes of some samples, with a row for each."""

    output: Tensor  # which `classify` reads
    embeddings: Tensor  # the same, or in a headless model the last convolution's input


class Network(nn.Module):
    """An encoder, and the classifier that reads its output and any further inputs of a strategy."""

    classify: Classifier | nn.Linear

    def __init__(self) -> None:
        super().__init__()
        self.columns = nn.ModuleList()

    def encode(self, x: Tensor, edge_index: Tensor, *readout: Any, **edges: Tensor) -> Encoding:
        """Encode each node, or each sample of a task whose readout takes further arguments.

        `edges` holds `edge_attr` if the model was made for edge features, and else nothing.
        """
        raise NotImplementedError

    def edge_coefficients(self, x: Tensor, edge_index: Tensor, **edges: Tensor) -> Tensor:
        """The attention-like weights that TWP protects."""
        raise NotImplementedError

    def forward(self, *graph: Any, extra: Tensor | None = None, **edges: Tensor) -> Tensor:
        return self.outputs(lambda network: network.encode(*graph, **edges), extra).logits

    def outputs(self, encode: Callable[["Network"], Encoding], extra: Tensor | None) -> Outputs:
        """The logits and embeddings, where `encode` applies a network's encoder to the samples."""
        h, embeddings = encode(self)
        logits = self.classify(h if extra is None else torch.cat([h, extra], dim=1))
        for column in cast(Iterable[Network], self.columns):
            (h, more), head = encode(column), column.classify
            logits = logits + (head.scores(h) if isinstance(head, Classifier) else head(h))
            embeddings = torch.cat([embeddings, more], dim=1)
        return Outputs(logits, embeddings)

    def add_column(self, column: "Network") -> None:
        """Grow by a further model beside this one. Their logits add, and their embeddings join."""
        self.columns.append(column)
