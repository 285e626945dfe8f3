"""The part of a graph that some nodes depend on, cut out so that a model computes no more."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch_geometric.nn import GATConv, GATv2Conv, GINConv

from cgl.data.graphs import spans
from cgl.data.node_graphs import NodeGraph
from cgl.engines.convolutions import convolve, hop_attention
from cgl.models.nodes import NodeGNN
from cgl.models.similarity import edge_similarities
from cgl.sparse import Sparse, constant, tensor


class Hop:
    """The edges into some nodes, self-loops included. Those nodes are the first of `inputs`."""

    def __init__(self, graph: NodeGraph, nodes: np.ndarray, gnn: str, device: torch.device) -> None:
        adjacency = graph.adjacency
        entries, target = spans(adjacency.indptr, nodes)
        others = adjacency.indices[entries]
        row = np.full(adjacency.shape[0], -1, np.int32)
        row[others] = 0
        row[nodes] = -1
        self.size, self.inputs = len(nodes), np.concatenate([nodes, np.flatnonzero(row == 0)])
        row[self.inputs] = np.arange(len(self.inputs))
        source = row[others]
        ptr = np.searchsorted(target, np.arange(len(nodes) + 1)).astype(np.int32)
        if gnn == "gcn":
            weights = adjacency.data[entries]
        elif gnn == "sage":  # the mean of the neighbours alone
            weights = (source != target) / np.maximum(np.diff(ptr) - 1, 1)[target]
        else:
            weights = np.ones(len(source))
        shape = self.size, len(self.inputs)
        self.matrix = csr_array((weights.astype(np.float32), source, ptr), shape)
        self._ends, self._device = (source, target), device

    @cached_property
    def mix(self) -> Sparse:
        return Sparse(self.matrix, self._device)

    @cached_property
    def ends(self) -> Tensor:
        return tensor(np.stack(self._ends), self._device)


class Block:
    """Some nodes of a graph, with the rings of neighbours that a model reads, on a device."""

    def __init__(self, graph: NodeGraph, nodes: np.ndarray, device: torch.device) -> None:
        self._graph, self._nodes, self._device = graph, nodes, device
        self._rings: dict[tuple[str, int], _Rings] = {}

    def embed(self, model: Any) -> Tensor:
        """The nodes' rows of what `model` embeds on the whole graph."""
        if (rings := self._rings_for(model)) is None:
            return model.embed(*self._whole)[tensor(self._nodes, self._device)]
        h, mixed = rings.x, rings.mixed
        for conv, hop in zip(model.convolutions, rings.hops, strict=True):
            h, mixed = model.after_convolution(convolve(conv, hop, h, mixed)), None
        return h if rings.rows is None else h[rings.rows]

    def edge_coefficients(self, model: Any) -> Tensor:
        """For TWP, on the edges that the nodes depend on, as the subgraph models define them."""
        if (rings := self._rings_for(model)) is None:
            return model.edge_coefficients(*self._whole)
        conv, (first, *others) = model.conv1, rings.hops
        if isinstance(conv, GINConv) and others:
            h = model.after_convolution(convolve(conv, first, rings.x, rings.mixed))
            return edge_similarities(h, others[0].ends, slope=1.0)
        if isinstance(conv, GATConv | GATv2Conv):
            return hop_attention(conv, first, rings.x)[0]
        lin = conv.nn[0] if isinstance(conv, GINConv) else getattr(conv, "lin_l", None) or conv.lin
        return edge_similarities(rings.x @ lin.weight.T, first.ends, slope=0.2)

    def _rings_for(self, model: Any) -> "_Rings | None":
        """`None` for a user's layers: their reach is unknown, so they get the whole graph."""
        if type(model) is not NodeGNN or not all(
            hasattr(c, "is_stock") for c in model.convolutions
        ):
            return None
        if (key := (model.gnn, model.depth)) not in self._rings:
            self._rings[key] = _Rings(self._graph, self._nodes, *key, self._device)
        return self._rings[key]

    @cached_property
    def _whole(self) -> tuple[Tensor, Tensor]:
        x = self._graph.x[: len(self._graph)]
        x = x.copy() if isinstance(x, np.ndarray) else x.toarray()
        return tensor(x, self._device), tensor(self._graph.edge_index(), self._device)


class _Rings:
    """A hop for each layer, the outermost first, and the features that the first one reads."""

    def __init__(
        self, graph: NodeGraph, nodes: np.ndarray, gnn: str, depth: int, device: torch.device
    ) -> None:
        distinct, rows = np.unique(nodes, return_inverse=True)
        self.rows = tensor(rows, device) if len(distinct) < len(nodes) else None
        nodes = nodes if self.rows is None else distinct
        self.hops: list[Hop] = []
        for _ in range(depth):
            self.hops.insert(0, Hop(graph, nodes, gnn, device))
            nodes = self.hops[0].inputs
        self._features, self._device = graph.x[nodes], device

    @cached_property
    def x(self) -> Any:
        return constant(self._features, self._device)

    @cached_property
    def mixed(self) -> Tensor | None:
        """The first aggregation needs no weights, so it is done once. It would fill in sparse x."""
        if not isinstance(self._features, np.ndarray):
            return None
        return tensor(self.hops[0].matrix @ self._features, self._device)
