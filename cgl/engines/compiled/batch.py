"""Samples as the kernels want them, the scratch memory, and the gathering of one batch."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from cgl.data.graphs import Graphs, pointers
from cgl.engines.compiled.simd import LANES, inlined, kernel, store

#: As the size of a piece: any batch is one.
WHOLE = 2**62


class Batch(NamedTuple):
    """Graphs with their edges sorted by target. A node's first edge is its one self-loop."""

    x: ndarray  # [N, F]
    node_ptr: ndarray  # [G + 1]
    in_ptr: ndarray  # [N + 1]: the edges that enter each node
    source: ndarray  # [E]
    weight: ndarray  # [E, 1]
    mixing: ndarray  # the nodes that have another edge than that; in stars, under a third


class Work(NamedTuple):
    """What a pass needs besides weights and samples."""

    memory: ndarray  # scratch floats, handed out by `take` and reused by the next batch
    used: ndarray  # [1]
    random: ndarray  # [1] uint64: the state of the dropout stream
    dropout: float
    training: bool
    piece: int  # a batch is worked through in pieces of this many nodes, to stay in the cache
    mask_width: int  # the model's width, padded as on a CPU with the narrowest vectors


def prepare(graphs: Graphs, gnn: str) -> Batch:
    """All samples as one batch, with the edges weighted as `gnn` aggregates.

    Without attention, the first aggregation does not depend on the weights, so it is done here.
    """
    count = len(graphs.x)
    loops = graphs.edges[0] == graphs.edges[1]
    source, target = np.hstack([np.tile(np.arange(count), (2, 1)), graphs.edges[:, ~loops]])
    weight = np.ones(len(source))
    if gnn == "gcn":  # GCNConv counts a self-transfer as the self-loop
        degree = np.bincount(target)
        weight /= np.sqrt(degree[source] * degree[target])
    elif gnn == "sage":  # SAGEConv adds no self-loop, and counts a self-transfer as a neighbour
        weight[:count] = np.bincount(graphs.edges[0, loops], minlength=count)
        weight /= np.maximum(np.bincount(target, weight), 1)[target]
    else:  # GINConv counts both
        weight[graphs.edges[0, loops]] = 2
    x = graphs.x
    if gnn in ("gcn", "gin", "sage"):
        with np.errstate(over="ignore"):
            x = (csr_array((weight, (target, source)), (count, count)) @ x).astype(np.float32)
    if gnn == "sage":
        x = np.hstack([x, graphs.x])
    order = np.argsort(target, kind="stable")
    weight = weight[order, None].astype(np.float32)
    in_ptr = pointers(target, count)
    parts = x, graphs.node_ptr, in_ptr, source[order], weight, np.flatnonzero(np.diff(in_ptr) > 1)
    return Batch(*map(read_only, parts))


def read_only(array: ndarray) -> ndarray:
    """A read-only view, as the object store gives: Numba would compile anew for a writable one."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def aligned(size: int) -> ndarray:
    """Zeros that start on a cache line. Pages that are never touched cost no memory."""
    block = np.zeros(size + 16, np.float32)
    return block[-block.ctypes.data % 64 // 4 :][:size]


def room_for(samples: Batch, size: int) -> Batch:
    """Empty arrays that can hold any `size` of the samples."""
    nodes = np.sort(np.diff(samples.node_ptr))[-size:].sum()
    edges = np.sort(np.diff(samples.in_ptr[samples.node_ptr]))[-size:].sum()
    return Batch(
        np.empty((nodes, samples.x.shape[1]), np.float32),
        np.zeros(min(size + 1, len(samples.node_ptr)), np.int64),
        np.zeros(nodes + 1, np.int64),
        np.empty(edges, np.int64),
        np.empty((edges, 1), np.float32),
        np.empty(nodes, np.int64),
    )


@kernel
def gather(samples: Batch, chosen: ndarray, room: Batch, piece: int) -> Batch:
    """Copy into `room` the first chosen sample, and the next as long as `piece` nodes hold them."""
    x, node_ptr, in_ptr, source, weight, mixing = room
    all_x, own_x, width = samples.x.reshape(-1), x.reshape(-1), x.shape[1]
    all_weight, own_weight, zero = samples.weight.reshape(-1), weight.reshape(-1), np.float32(0)
    graphs = node = edge = mixed = 0
    for sample in chosen:
        first, stop = samples.node_ptr[sample], samples.node_ptr[sample + 1]
        if graphs and node + stop - first > piece:
            break
        low, high = samples.in_ptr[first], samples.in_ptr[stop]
        _copy(all_x[first * width : stop * width], zero, own_x[node * width :])
        _copy(samples.in_ptr[first + 1 : stop + 1], edge - low, in_ptr[node + 1 :])
        _copy(samples.source[low:high], node - first, source[edge:])
        _copy(all_weight[low:high], zero, own_weight[edge:])
        graphs, node, edge = graphs + 1, node + stop - first, edge + high - low
        node_ptr[graphs] = node
    for i in range(node):  # with no branch, which would often be mispredicted
        mixing[mixed] = i
        mixed += in_ptr[i + 1] - in_ptr[i] > 1
    edges = source[:edge], weight[:edge]
    return Batch(x[:node], node_ptr[: graphs + 1], in_ptr[: node + 1], *edges, mixing[:mixed])


@inlined
def _copy(values: ndarray, shift: float, into: ndarray) -> None:
    for i in range(len(values)):
        into[i] = values[i] + shift


@kernel
def take(work: Work, rows: int, columns: int) -> ndarray:
    """An uninitialised matrix from the scratch memory."""
    start = work.used[0]
    work.used[0] = start + rows * columns
    if work.used[0] > len(work.memory):
        raise MemoryError("the kernels' scratch memory is too small")
    return work.memory[start : work.used[0]].reshape(rows, columns)


@kernel
def like(matrix: ndarray, work: Work) -> ndarray:
    """An uninitialised matrix of the same shape."""
    return take(work, len(matrix), matrix.shape[1])


@kernel
def zeros(work: Work, rows: int, columns: int) -> ndarray:
    """A matrix of zeros from the scratch memory."""
    out = take(work, rows, columns)
    for i in range(rows):
        for c in range(0, columns, LANES):
            store(out, i, c, 0.0)
    return out
