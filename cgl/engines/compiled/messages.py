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
    for i in range(len(z)):
        own, stop = in_ptr[i], in_ptr[i + 1]
        for h in range(heads):
            for c in range(h * width, (h + 1) * width, LANES):
                value = load(bias, 0, c) + spread(alpha, own, h) * load(z, i, c)
                for e in range(own + 1, stop):
                    value += spread(alpha, e, h) * load(z, source[e], c)
                store(out, i, c, value)
    return out


@kernel
def aggregate_back(batch: Batch, alpha: ndarray, heads: int, g: ndarray, work: Work) -> ndarray:
    """dz_j = Σ_{j→i} α_ij g_i"""
    in_ptr, source, width = batch.in_ptr, batch.source, g.shape[1] // heads
    dz = take(work, len(g), g.shape[1])
    for i in range(len(g)):
        for h in range(heads):
            for c in range(h * width, (h + 1) * width, LANES):
                store(dz, i, c, spread(alpha, in_ptr[i], h) * load(g, i, c))
    for i in range(len(g)):
        for e in range(in_ptr[i] + 1, in_ptr[i + 1]):
            for h in range(heads):
                for c in range(h * width, (h + 1) * width, LANES):
                    add_to(dz, source[e], c, spread(alpha, e, h) * load(g, i, c))
    return dz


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
