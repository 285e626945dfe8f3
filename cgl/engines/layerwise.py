"""Exact embeddings on a graph too large for one pass: layer by layer, a few nodes at a time."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from cgl.data.node_graphs import NodeGraph
from cgl.engines.blocks import Block, is_stock
from cgl.engines.convolutions import convolve
from cgl.engines.hops import Hop
from cgl.sparse import Sparse, constant, tensor

_EDGES = {"gat": 2**16, "gatv2": 2**16}  # in one piece; attention holds a message for each
_USUAL_EDGES = 2**21


def embed_in_layers(graph: NodeGraph, nodes: np.ndarray, device: Any, model: Any) -> Tensor:
    """The nodes' rows of what `model` embeds on the whole graph, with no gradient."""
    if not is_stock(model):
        return Block(graph, nodes, device, []).embed(model)
    needed = [np.unique(nodes)]
    for _ in model.convolutions[1:]:
        needed.insert(0, graph.within(1, needed[0]))
    h: Any = tensor(graph.x, device) if isinstance(graph.x, np.ndarray) else graph.x
    row = np.arange(len(graph), dtype=np.int32)  # of each node, in h
    for conv, targets in zip(model.convolutions, needed, strict=True):
        out, done = None, 0
        for piece in _pieces(graph, targets, _EDGES.get(model.gnn, _USUAL_EDGES)):
            hop = Hop(graph, piece, model.gnn, device)
            part = model.after(conv, _convolved(model.gnn, conv, hop, h, row, device))
            out = part.new_empty(len(targets), part.shape[1]) if out is None else out
            out[done : (done := done + len(piece))] = part
        h, row[targets] = out, np.arange(len(targets))
    return h[tensor(row[nodes].astype(np.int64), device)]


def _convolved(gnn: str, conv: Any, hop: Hop, h: Any, row: np.ndarray, device: Any) -> Tensor:
    rows = row[hop.inputs]
    if not isinstance(h, Tensor):
        return convolve(conv, hop, constant(h[rows], device), None)
    if gnn in _EDGES:
        return convolve(conv, hop, h[torch.as_tensor(rows, device=device)], None)
    # Aggregating straight from h spares a copy of every neighbour's row.
    matrix = hop.matrix
    spread = csr_array((matrix.data, rows[matrix.indices], matrix.indptr), (hop.size, len(h)))
    own = h[torch.as_tensor(rows[: hop.size], device=device)]
    return convolve(conv, hop, own, Sparse(spread, device) @ h)


def _pieces(graph: NodeGraph, nodes: np.ndarray, edges: int) -> Iterator[np.ndarray]:
    ptr = graph.adjacency.indptr
    number = np.cumsum(ptr[nodes + 1] - ptr[nodes], dtype=np.int64) // edges
    yield from np.split(nodes, np.flatnonzero(np.diff(number)) + 1)
