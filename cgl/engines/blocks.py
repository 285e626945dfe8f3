"""A `NodeGNN`, computed on just the part of a graph that some nodes depend on."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import leaky_relu
from torch_geometric.nn import GATConv, GCNConv, GINConv, SAGEConv
from torch_geometric.utils import softmax

from cgl.engines.sparse import Sparse, constant, tensor
from cgl.graphs import spans
from cgl.models.nodes import NodeGNN
from cgl.models.similarity import edge_similarities
from cgl.node_graphs import NodeGraph


class _Hop:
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
    """Some distinct nodes of a graph, with their two rings of neighbours, on a device."""

    def __init__(self, graph: NodeGraph, nodes: np.ndarray, gnn: str, device: torch.device) -> None:
        self._second = _Hop(graph, nodes, gnn, device)
        self._first = _Hop(graph, self._second.inputs, gnn, device)
        self._rows, self._device = graph.x[self._first.inputs], device

    def logits(self, model: NodeGNN, extra: Tensor | None) -> Tensor:
        """The nodes' rows of what `model` gives on the whole graph."""
        h = model.between(_convolve(model.conv1, self._first, self._x, self._mixed))
        return model.finish(_convolve(model.conv2, self._second, h, None), extra)

    def edge_coefficients(self, model: NodeGNN) -> Tensor:
        """For TWP, on the edges that the nodes depend on: as the graph models define them."""
        conv: Any = model.conv1
        if isinstance(conv, GINConv):
            h = model.between(_convolve(conv, self._first, self._x, self._mixed))
            return edge_similarities(h, self._second.ends, slope=1.0)
        if isinstance(conv, GCNConv | SAGEConv):
            lin = conv.lin if isinstance(conv, GCNConv) else conv.lin_l
            return edge_similarities(self._x @ lin.weight.T, self._first.ends, slope=0.2)
        return _attention(conv, self._first, self._x)[0]

    @cached_property
    def _x(self) -> Tensor | Sparse:
        return constant(self._rows, self._device)

    @cached_property
    def _mixed(self) -> Tensor | None:
        """The first aggregation needs no weights, so it is done once. It would fill in sparse x."""
        dense = isinstance(self._rows, np.ndarray)
        return tensor(self._first.matrix @ self._rows, self._device) if dense else None


def _convolve(conv: Any, hop: _Hop, x: Tensor | Sparse, mixed: Tensor | None) -> Tensor:
    def gathered(weight: Tensor, bias: Tensor) -> Tensor:
        if mixed is not None:
            return torch.addmm(bias, mixed, weight.T)
        if isinstance(x, Sparse):
            return hop.mix @ (x @ weight.T) + bias
        return torch.addmm(bias, hop.mix @ x, weight.T)

    if isinstance(conv, GCNConv):
        return gathered(conv.lin.weight, conv.bias)
    if isinstance(conv, SAGEConv):
        own = (x @ conv.lin_r.weight.T)[: hop.size]
        return gathered(conv.lin_l.weight, conv.lin_l.bias) + own
    if isinstance(conv, GINConv):
        first, *rest = conv.nn
        h = gathered(first.weight, first.bias)
        for layer in rest:
            h = layer(h)
        return h
    attention, messages = _attention(conv, hop, x)
    summed = messages.new_zeros(hop.size, *messages.shape[1:])
    return summed.index_add_(0, hop.ends[1], attention[..., None] * messages).flatten(1) + conv.bias


def _attention(conv: Any, hop: _Hop, x: Tensor | Sparse) -> tuple[Tensor, Tensor]:
    """For each edge and head, its attention and the source's message."""

    def projected(lin: Any) -> Tensor:
        h = x @ lin.weight.T
        return (h if lin.bias is None else h + lin.bias).unflatten(1, (conv.heads, -1))

    source, target = hop.ends
    h = projected(conv.lin if isinstance(conv, GATConv) else conv.lin_l)
    messages = h.index_select(0, source)
    if isinstance(conv, GATConv):
        sent, taken = ((h * att).sum(2) for att in (conv.att_src, conv.att_dst))
        summed = sent.index_select(0, source) + taken.index_select(0, target)
        scores = leaky_relu(summed, conv.negative_slope)
    else:
        summed = messages + projected(conv.lin_r).index_select(0, target)
        scores = (leaky_relu(summed, conv.negative_slope) * conv.att).sum(2)
    return softmax(scores, target, num_nodes=hop.size), messages
