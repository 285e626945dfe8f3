"""The shape that every model has here: an encoder that embeds samples, then a linear classifier."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from cgl.api.batch import Outputs


class Network(nn.Module):
    """`embed` takes `(x, edge_index)` for nodes, or `(x, edge_index, batch, graphs)` for subgraphs.

    Its result has a row for each node or subgraph. `classify` reads that row, followed by the
    strategy's further inputs if there are any.
    """

    classify: Any

    def __init__(self) -> None:
        super().__init__()
        self.columns = nn.ModuleList()

    def embed(self, *graph: Any) -> Tensor:
        """The embeddings, [samples, width]."""
        raise NotImplementedError

    def forward(self, *graph: Any, extra: Tensor | None = None) -> Tensor:
        return self.outputs(lambda network: network.embed(*graph), extra).logits

    def outputs(self, embed: Callable[[Any], Tensor], extra: Tensor | None) -> Outputs:
        """The logits and embeddings, where `embed` applies a network's encoder to the samples."""
        h = embed(self)
        logits = self.classify(h if extra is None else torch.cat([h, extra], dim=1))
        column: Any
        for column in self.columns:
            more, head = embed(column), column.classify
            h, logits = torch.cat([h, more], dim=1), logits + getattr(head, "scores", head)(more)
        return Outputs(logits, h)

    def add_column(self, column: "Network") -> None:
        """Grow by a further model beside this one. Their logits add, and their embeddings join."""
        self.columns.append(column)


class Stacked(Network):
    """A built-in GNN, whose convolutions are called `conv1`, `conv2` and so on."""

    conv1: Any

    def stack(self, convolutions: list[nn.Module]) -> None:
        """Register the convolutions under their names."""
        self.depth = len(convolutions)
        for number, conv in enumerate(convolutions, 1):
            conv.is_stock = True  # type: ignore[assignment]  # so engines know its options
            self.add_module(f"conv{number}", conv)

    @property
    def convolutions(self) -> list[Any]:
        """In the order that they are applied in."""
        return [getattr(self, f"conv{number}") for number in range(1, self.depth + 1)]
