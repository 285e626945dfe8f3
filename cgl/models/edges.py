"""The edges that a layer reads, on a torch device."""

from abc import ABC, abstractmethod
from functools import cached_property

import torch
from torch import Tensor

from cgl.common.sparse import Sparse
from cgl.gnns import GNN


class TorchEdges(ABC):
    """Edges from a layer's inputs to its `size` targets, among them a self-loop for each target."""

    size: int
    #: The edges that attention leaves out, as [edges, 1].
    ignored: Tensor | None = None
    edge_x: Tensor | None = None  # [edges, features], if the model reads any
    counts: Tensor  # as `Edges.counts`

    @property
    @abstractmethod
    def ends(self) -> tuple[Tensor, Tensor]:
        """The source and the target of each edge."""

    @abstractmethod
    def aggregate(self, gnn: GNN, x: Tensor) -> Tensor:
        """Each target's sum over its edges, as `gnn` weights them."""

    @abstractmethod
    def targets(self, x: Tensor | Sparse) -> Tensor | Sparse:
        """The targets' own rows of x."""


class EdgeList(TorchEdges):
    """A PyG `edge_index`, in which every node is a target.

    No shape here depends on a tensor's values, so CUDA can record the operations. A graph's own
    self-loop therefore stays in the list: GCN and attention count it as the added one.
    """

    def __init__(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None) -> None:
        self.size = len(x)
        if edge_attr is not None:
            self.edge_x = torch.cat([x.new_zeros(self.size, edge_attr.shape[1]), edge_attr])
        loops = torch.arange(self.size, device=x.device).expand(2, -1)
        self._source, self._target = torch.cat([loops, edge_index], dim=1)
        self.is_loop = torch.cat([x.new_ones(self.size), x.new_zeros(edge_index.shape[1])])
        self.counts = 1 - self.is_loop
        self._second_loop = (self._source == self._target) > self.is_loop
        self.ignored = self._second_loop[:, None]
        self._weights: dict[str, Tensor] = {}

    @property
    def ends(self) -> tuple[Tensor, Tensor]:
        return self._source, self._target

    @cached_property
    def degrees(self) -> Tensor:
        return self._summed(self.counts).clamp_(min=1).index_select(0, self._target)

    @cached_property
    def normalised(self) -> Tensor:
        counted = (~self._second_loop).to(self.counts.dtype)
        scale = self._summed(counted).rsqrt_()
        return counted * scale.index_select(0, self._source) * scale.index_select(0, self._target)

    def aggregate(self, gnn: GNN, x: Tensor) -> Tensor:
        """The added self-loops are one product over the nodes, with nothing to gather."""
        if gnn.name not in self._weights:
            self._weights[gnn.name] = gnn.edge_weights(self)[:, None]
        weights, size = self._weights[gnn.name], self.size
        messages = x.index_select(0, self._source[size:]) * weights[size:]
        return (x * weights[:size]).index_add_(0, self._target[size:], messages)

    def targets(self, x: Tensor | Sparse) -> Tensor | Sparse:
        return x

    def _summed(self, values: Tensor) -> Tensor:
        return values.new_zeros(self.size).index_add_(0, self._target, values)
