"""Exact encodings on a graph too large for one pass: layer by layer, a few nodes at a time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from cgl.common.sparse import Sparse, tensor
from cgl.engines.blocks import Block, HopEdges, is_stock
from cgl.engines.hops import hop_into
from cgl.gnns import GNN
from cgl.graphs.node_graph import NodeGraph
from cgl.models.network import Encoding, Network
from cgl.models.operations import TorchLayer, dense

_EDGES = 2**21  # in one piece
_ATTENDED_EDGES = 2**16  # since attention holds a message for each


def encode_in_layers(
    graph: NodeGraph, nodes: np.ndarray, device: torch.device, model: Network
) -> Encoding:
    """The nodes' rows of what `model` makes of the whole graph, with no gradient."""
    if not is_stock(model):
        return Block(graph, nodes, device, []).encode(model)
    gnn, needed = model.gnn, [np.unique(nodes)]
    for _ in range(model.depth - 1):
        needed.insert(0, graph.within(1, needed[0]))
    h = tensor(graph.x, device) if isinstance(graph.x, np.ndarray) else graph.x
    row = np.arange(len(graph), dtype=np.int32)  # of each node, in h
    for number, (conv, targets) in enumerate(zip(model.convolutions, needed, strict=True), 1):
        if model.headless and number == model.depth:
            hidden = _rows(h, row[nodes], device)
        out, done = None, 0
        for piece in _pieces(graph, targets, _ATTENDED_EDGES if gnn.has_attention else _EDGES):
            edges, x = _read(gnn, graph, piece, h, row, device)
            part = model.after(number, dense(gnn.convolve(TorchLayer(gnn, conv, edges), x)))
            out = part.new_empty(len(targets), part.shape[1]) if out is None else out
            out[done : done + len(piece)] = part
            done += len(piece)
        h, row[targets] = out, np.arange(len(targets))
    output = dense(_rows(h, row[nodes], device))
    return Encoding(output, hidden.to_dense() if model.headless else output)


def _read(
    gnn: GNN,
    graph: NodeGraph,
    nodes: np.ndarray,
    h: Tensor | csr_array,
    row: np.ndarray,
    device: torch.device,
) -> tuple[HopEdges, Tensor | Sparse]:
    """The edges into `nodes`, and the inputs that they lead from."""
    hop, inputs = hop_into(graph, nodes)
    rows = row[inputs]
    if gnn.has_attention or not isinstance(h, Tensor):
        return HopEdges(hop, device), _rows(h, rows, device)
    # Aggregating straight from h spares a copy of every neighbour's row.
    everything = np.array([0, len(h)])
    hop = replace(hop, source=rows[hop.source], own=rows[hop.own], input_bounds=everything)
    return HopEdges(hop, device), h


def _rows(h: Tensor | csr_array, rows: np.ndarray, device: torch.device) -> Tensor | Sparse:
    return h[tensor(rows, device)] if isinstance(h, Tensor) else Sparse(h[rows], device)


def _pieces(graph: NodeGraph, nodes: np.ndarray, edges: int) -> Iterator[np.ndarray]:
    ptr = graph.adjacency.indptr
    number = np.cumsum(ptr[nodes + 1] - ptr[nodes], dtype=np.int64) // edges
    yield from np.split(nodes, np.flatnonzero(np.diff(number)) + 1)
