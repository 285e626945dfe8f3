"""Samples as the kernels want them, the scratch memory, and the gathering of one batch."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from cgl.engines.compiled.simd import LANES, kernel, store
from cgl.graphs import Graphs, pointers


class Batch(NamedTuple):
    """Graphs with their edges sorted by target. A node's first edge is its one self-loop."""

    x: ndarray  # [N, F]
    node_ptr: ndarray  # [G + 1]
    in_ptr: ndarray  # [N + 1]: the edges that enter each node
    source: ndarray  # [E]
    weight: ndarray  # [E, 1]


class Work(NamedTuple):
    """What a pass needs besides weights and samples."""

    memory: ndarray  # scratch floats, handed out by `take` and reused by the next batch
    used: ndarray  # [1]
    random: ndarray  # [1] uint64: the state of the dropout stream
    dropout: float
    training: bool


def prepare(graphs: Graphs, normalise: bool, aggregate: bool) -> Batch:
    """All samples as one batch, weighted by D^-½ (A + I) D^-½ if `normalise`, else by A + I.

    The first aggregation of GCN and GIN does not depend on the weights: `aggregate` does it once.
    """
    count = len(graphs.x)
    loops = graphs.edges[0] == graphs.edges[1]
    source, target = np.hstack([np.tile(np.arange(count), (2, 1)), graphs.edges[:, ~loops]])
    weight = np.ones(len(source))
    if normalise:  # GCNConv counts a self-transfer as the self-loop; GINConv counts both
        degree = np.bincount(target)
        weight /= np.sqrt(degree[source] * degree[target])
    else:
        weight[graphs.edges[0, loops]] = 2
    x = graphs.x
    if aggregate:
        with np.errstate(over="ignore"):
            x = (csr_array((weight, (target, source)), (count, count)) @ x).astype(np.float32)
    order = np.argsort(target, kind="stable")
    weight = weight[order, None].astype(np.float32)
    parts = x, graphs.node_ptr, pointers(target, count), source[order], weight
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
    )


@kernel
def gather(samples: Batch, chosen: ndarray, room: Batch) -> Batch:
    """Copy the chosen samples into `room`, and return the part that they fill."""
    x, node_ptr, in_ptr, source, weight = room
    node = edge = 0
    for position in range(len(chosen)):
        first, stop = samples.node_ptr[chosen[position]], samples.node_ptr[chosen[position] + 1]
        shift = node - first
        for i in range(first, stop):
            for feature in range(x.shape[1]):
                x[node, feature] = samples.x[i, feature]
            for e in range(samples.in_ptr[i], samples.in_ptr[i + 1]):
                source[edge] = samples.source[e] + shift
                weight[edge, 0] = samples.weight[e, 0]
                edge += 1
            node += 1
            in_ptr[node] = edge
        node_ptr[position + 1] = node
    return Batch(
        x[:node], node_ptr[: len(chosen) + 1], in_ptr[: node + 1], source[:edge], weight[:edge]
    )


@kernel
def take(work: Work, rows: int, columns: int) -> ndarray:
    """An uninitialised matrix from the scratch memory."""
    start = work.used[0]
    work.used[0] = start + rows * columns
    if work.used[0] > len(work.memory):
        raise MemoryError("the kernels' scratch memory is too small")
    return work.memory[start : work.used[0]].reshape(rows, columns)


@kernel
def zeros(work: Work, rows: int, columns: int) -> ndarray:
    """A matrix of zeros from the scratch memory."""
    out = take(work, rows, columns)
    for i in range(rows):
        for c in range(0, columns, LANES):
            store(out, i, c, 0.0)
    return out
