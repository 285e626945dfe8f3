"""Layers that mix rows: along edges, or within a graph.

Edge weights `alpha` have one column per head, and a node's row is its heads side by side.
"""

from numpy import ndarray

from cgl.engines.compiled.batch import Batch, Work, take
from cgl.engines.compiled.simd import LANES, add_to, kernel, load, splat, spread, store


@kernel
def aggregate(
    batch: Batch, alpha: ndarray, heads: int, z: ndarray, bias: ndarray, work: Work
) -> ndarray:
    """out_i = b + Σ_{j→i} α_ij z_j"""
    in_ptr, source, width = batch.in_ptr, batch.source, z.shape[1] // heads
    out = take(work, len(z), z.shape[1])
    for c in range(0, z.shape[1], LANES):
        h, offset = c // width, load(bias, 0, c)
        for i in range(len(z)):
            store(out, i, c, offset + spread(alpha, in_ptr[i], h) * load(z, i, c))
        for i in batch.mixing:
            value = load(out, i, c)
            for e in range(in_ptr[i] + 1, in_ptr[i + 1]):
                value += spread(alpha, e, h) * load(z, source[e], c)
            store(out, i, c, value)
    return out


@kernel
def aggregate_back(batch: Batch, alpha: ndarray, heads: int, g: ndarray, out: ndarray) -> ndarray:
    """out_j = Σ_{j→i} α_ij g_i"""
    in_ptr, source, width = batch.in_ptr, batch.source, g.shape[1] // heads
    for c in range(0, g.shape[1], LANES):
        h = c // width
        for i in range(len(g)):
            store(out, i, c, spread(alpha, in_ptr[i], h) * load(g, i, c))
        for i in batch.mixing:
            value = load(g, i, c)
            for e in range(in_ptr[i] + 1, in_ptr[i + 1]):
                add_to(out, source[e], c, spread(alpha, e, h) * value)
    return out


@kernel
def pick(x: ndarray, rows: ndarray, work: Work) -> ndarray:
    """x[rows]"""
    out = take(work, len(rows), x.shape[1])
    for i in range(len(rows)):
        row, into = x[rows[i]], out[i]
        for c in range(len(row)):
            into[c] = row[c]
    return out


@kernel
def pick_back(g: ndarray, rows: ndarray, dx: ndarray) -> None:
    """dx[rows] += g"""
    for i in range(len(rows)):
        for c in range(0, g.shape[1], LANES):
            add_to(dx, rows[i], c, load(g, i, c))


@kernel
def pool(batch: Batch, h: ndarray, mean: bool, out: ndarray, offset: int) -> None:
    """Write each graph's sum or mean of h into `out`, from column `offset` on."""
    for graph in range(len(out)):
        first, stop = batch.node_ptr[graph], batch.node_ptr[graph + 1]
        for c in range(0, h.shape[1], LANES):
            value = splat(0.0)
            for i in range(first, stop):
                value += load(h, i, c)
            store(out, graph, offset + c, value / (stop - first if mean else 1))


@kernel
def pool_back(batch: Batch, g: ndarray, mean: bool, dh: ndarray, offset: int) -> None:
    """Add each graph's gradient to its nodes' rows of `dh`."""
    for graph in range(len(g)):
        first, stop = batch.node_ptr[graph], batch.node_ptr[graph + 1]
        for c in range(0, dh.shape[1], LANES):
            value = load(g, graph, offset + c) / (stop - first if mean else 1)
            for i in range(first, stop):
                add_to(dh, i, c, value)
