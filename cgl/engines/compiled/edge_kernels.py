"""Kernels that follow the entries of a sparse matrix: the edges into nodes, or sparse features.

Values and scores have a row for each entry and a column for each head; further lanes mean nothing.
`attending` gives the groups of those first targets whose attention is learned. Any other target has
its self-loop alone, whose attention is 1. The conventions of `row_kernels` hold here too.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csc_array, csr_array

from cgl.engines.compiled.blocks import by_rows
from cgl.engines.compiled.calls import Doubles, Indices, Kernel, Matrix, Pointers
from cgl.engines.compiled.simd import (
    LANES,
    add_to,
    exp,
    if_above,
    inlined,
    load,
    splat,
    spread,
    store,
    total,
)

#: The default width. Kernels have a copy of their loops for it, which the compiler unrolls.
_USUAL = 32


class Entries(NamedTuple):
    """Row i has the entries `ptr[i]:ptr[i + 1]`, and entry e lies in the column `source[e]`."""

    ptr: Pointers
    source: Indices
    values: Matrix

    @classmethod
    def of(cls, matrix: ndarray | csr_array | csc_array) -> "Entries":
        """Those of a compressed sparse matrix, or all entries of a dense one."""
        if isinstance(matrix, ndarray):
            rows, columns = matrix.shape
            source = np.tile(np.arange(columns, dtype=np.int32), rows)
            return cls(np.arange(rows + 1) * columns, source, matrix.reshape(-1, 1))
        ptr, source = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
        return cls(ptr, source, matrix.data.astype(np.float32, copy=False).reshape(-1, 1))

    def cut(self, start: int, stop: int) -> "Entries":
        """Those of these rows."""
        return self._replace(ptr=self.ptr[start : stop + 1])

    def transposed(self, columns: int) -> "Entries":
        """Those of the transpose, if each has one value."""
        rows = csr_array((self.values[:, 0], self.source, self.ptr), (len(self.ptr) - 1, columns))
        return self.of(rows.tocsc())


@inlined
def span(ptr: ndarray, row: int) -> range:
    """The entries of a row. They are unsigned, so Numba need not test for negative indices."""
    return range(np.uint64(ptr[row]), np.uint64(ptr[row + 1]))


@by_rows("out entries start")
@Kernel
def gather(entries: Entries, heads: int, z: Matrix, start: Matrix, out: Matrix) -> None:
    """out_i = start + Σ_{j→i} α_ij z_j"""
    run = z.shape[1] // heads
    if run == _USUAL:
        _gather(entries, heads, _USUAL, z, start, out)
    else:
        _gather(entries, heads, run, z, start, out)


@inlined
def _gather(
    entries: Entries, heads: int, run: int, z: ndarray, start: ndarray, out: ndarray
) -> None:
    """Two vectors at a time. The last one of an odd number is taken twice."""
    (ptr, source, values), step = entries, 1 if len(start) > 1 else 0
    for i in range(len(out)):
        for h in range(heads):
            for offset in range(0, run, 2 * LANES):
                c, d = h * run + offset, h * run + min(offset + LANES, run - LANES)
                left, right = load(start, i * step, c), load(start, i * step, d)
                for e in span(ptr, i):
                    left += spread(values, e, h) * load(z, source[e], c)
                    right += spread(values, e, h) * load(z, source[e], d)
                store(out, i, c, left)
                store(out, i, d, right)


@Kernel
def scatter(entries: Entries, heads: int, g: Matrix, out: Matrix) -> None:
    """out_j += Σ_{j→i} α_ij g_i: the product with the transposed matrix."""
    run = g.shape[1] // heads
    if run == _USUAL:
        _scatter(entries, heads, _USUAL, g, out)
    else:
        _scatter(entries, heads, run, g, out)


@inlined
def _scatter(entries: Entries, heads: int, run: int, g: ndarray, out: ndarray) -> None:
    ptr, source, values = entries
    for i in range(len(g)):
        for e in span(ptr, i):
            j = source[e]
            for h in range(heads):
                share = spread(values, e, h)
                for c in range(0, run, LANES):
                    add_to(out, j, h * run + c, share * load(g, i, h * run + c))


@Kernel
def add_squared_products(
    entries: Entries, bounds: Pointers, g: Matrix, product: Matrix, squares: Doubles
) -> None:
    """For each group of rows, add the square of each entry of xᵀ g. `product` holds zeros."""
    ptr, source, values = entries
    last_group, touched = np.full(len(squares), -1), np.empty(len(squares) + 1, np.int64)
    for group in range(len(bounds) - 1):
        count = 0
        for i in range(bounds[group], bounds[group + 1]):
            for e in span(ptr, i):
                touched[count] = source[e]  # it stays only if the group has not met it before
                count += last_group[source[e]] != group
                last_group[source[e]] = group
                for c in range(0, g.shape[1], LANES):
                    add_to(product, source[e], c, spread(values, e, 0) * load(g, i, c))
        for row in touched[:count]:
            own, summed = product[row], squares[row]
            for c in range(len(own)):
                summed[c] += np.float64(own[c]) ** 2
                own[c] = 0


@Kernel
def edge_products(
    edges: Entries, attending: Pointers, heads: int, z: Matrix, g: Matrix, out: Matrix
) -> None:
    """z_j · g_i for each edge j→i and head: the gradient of `gather` by its values."""
    run = z.shape[1] // heads
    if run == _USUAL:
        _edge_products(edges, attending[-1], heads, _USUAL, z, g, out)
    else:
        _edge_products(edges, attending[-1], heads, run, z, g, out)


@inlined
def _edge_products(
    edges: Entries, targets: int, heads: int, run: int, z: ndarray, g: ndarray, out: ndarray
) -> None:
    ptr, source, _ = edges
    for i in range(targets):
        for e in span(ptr, i):
            j = source[e]
            for h in range(heads):
                summed = splat(0.0)
                for c in range(0, run, LANES):
                    summed += load(z, j, h * run + c) * load(g, i, h * run + c)
                out[e, h] = total(summed)


@Kernel
def softmax(ptr: Pointers, attending: Pointers, score: Matrix, slope: float, alpha: Matrix) -> None:
    """α_ij = softmax over the edges j→i of LeakyReLU(score_ij). A slope of 1 is no LeakyReLU."""
    for c in range(0, score.shape[1], LANES):
        for i in range(attending[-1]):
            top, sums = splat(-math.inf), splat(0.0)
            for e in span(ptr, i):
                value = load(score, e, c)
                value = if_above(value, 0.0, value, value * slope)
                top = if_above(value, top, value, top)
                store(alpha, e, c, value)
            for e in span(ptr, i):
                value = exp(load(alpha, e, c) - top)
                sums += value
                store(alpha, e, c, value)
            for e in span(ptr, i):
                store(alpha, e, c, load(alpha, e, c) / sums)
        for e in range(ptr[attending[-1]], len(alpha)):
            store(alpha, e, c, 1.0)


@Kernel
def softmax_back(
    ptr: Pointers, attending: Pointers, score: Matrix, slope: float, alpha: Matrix, g: Matrix
) -> None:
    """g_ij ← α_ij (g_ij − Σ_k α_ik g_ik) · LeakyReLU′(score_ij)"""
    for c in range(0, g.shape[1], LANES):
        for i in range(attending[-1]):
            mean, rest = splat(0.0), splat(0.0)
            for e in span(ptr, i):
                mean += load(alpha, e, c) * load(g, e, c)
            for e in span(ptr, i):  # the mean's rounding, which large inputs would amplify
                rest += load(alpha, e, c) * (load(g, e, c) - mean)
            for e in span(ptr, i):
                leak = if_above(load(score, e, c), 0.0, 1.0, slope)
                store(g, e, c, load(alpha, e, c) * (load(g, e, c) - mean - rest) * leak)


@Kernel
def norm_back(alpha: Matrix, heads: int, bounds: Pointers, g: Matrix) -> None:
    """g = ∂‖α‖₂ / ∂α = α / ‖α‖₂, with a norm over all heads of each group of edges."""
    for group in range(len(bounds) - 1):
        squares = 0.0
        for e in range(bounds[group], bounds[group + 1]):
            for h in range(heads):
                squares += alpha[e, h] * alpha[e, h]
        for e in range(bounds[group], bounds[group + 1]):
            for c in range(0, g.shape[1], LANES):
                store(g, e, c, load(alpha, e, c) / math.sqrt(squares))


@Kernel
def head_products(z: Matrix, rows: Indices, vector: Matrix, heads: int, out: Matrix) -> None:
    """out_ih = a_h · the head h of z[rows[i]]"""
    run = z.shape[1] // heads
    for i in range(len(out)):
        for h in range(heads):
            summed = splat(0.0)
            for c in range(h * run, (h + 1) * run, LANES):
                summed += load(z, rows[i], c) * load(vector, 0, c)
            out[i, h] = total(summed)


@Kernel
def head_products_back(
    z: Matrix,
    rows: Indices,
    vector: Matrix,
    heads: int,
    g: Matrix,
    dz: Matrix,
    bounds: Pointers,
    dvector: Matrix,
) -> None:
    """Adds to dz."""
    run = z.shape[1] // heads
    for group in range(len(dvector)):
        for i in range(bounds[group], bounds[group + 1]):
            row = rows[i]
            for h in range(heads):
                slope = spread(g, i, h)
                for c in range(h * run, (h + 1) * run, LANES):
                    add_to(dz, row, c, slope * load(vector, 0, c))
                    add_to(dvector, group, c, slope * load(z, row, c))


@Kernel
def pair_sums(edges: Entries, sent: Matrix, taken: Matrix, out: Matrix) -> None:
    """out_ij = sent_j + taken_i"""
    ptr, source, _ = edges
    for c in range(0, out.shape[1], LANES):
        for i in range(len(taken)):
            for e in span(ptr, i):
                store(out, e, c, load(sent, source[e], c) + load(taken, i, c))


@Kernel
def pair_sums_back(edges: Entries, g: Matrix, dsent: Matrix, dtaken: Matrix) -> None:
    """Adds to dsent."""
    ptr, source, _ = edges
    for c in range(0, g.shape[1], LANES):
        for i in range(len(dtaken)):
            summed = splat(0.0)
            for e in span(ptr, i):
                summed += load(g, e, c)
                add_to(dsent, source[e], c, load(g, e, c))
            store(dtaken, i, c, summed)


class Pairs(NamedTuple):
    """All that GATv2's score of an edge j→i depends on: a · LeakyReLU(l_j + r_i)."""

    edges: Entries
    left: Matrix
    right: Matrix
    vector: Matrix
    heads: int
    slope: float


@Kernel
def pair_scores(pairs: Pairs, out: Matrix) -> None:
    run = pairs.left.shape[1] // pairs.heads
    if run == _USUAL:
        _pair_scores(pairs, _USUAL, out)
    else:
        _pair_scores(pairs, run, out)


@inlined
def _pair_scores(pairs: Pairs, run: int, out: ndarray) -> None:
    (ptr, source, _), left, right, vector, heads, slope = pairs
    for i in range(len(right)):
        for e in span(ptr, i):
            j = source[e]
            for h in range(heads):
                summed = splat(0.0)
                for offset in range(0, run, LANES):
                    c = h * run + offset
                    pair = load(left, j, c) + load(right, i, c)
                    summed += load(vector, 0, c) * if_above(pair, 0.0, pair, pair * slope)
                out[e, h] = total(summed)


@Kernel
def pair_scores_back(
    pairs: Pairs, g: Matrix, dleft: Matrix, dright: Matrix, bounds: Pointers, dvector: Matrix
) -> None:
    """Adds to dleft."""
    (ptr, source, _), left, right, vector, heads, slope = pairs
    run = left.shape[1] // heads
    for group in range(len(dvector)):
        for i in range(bounds[group], bounds[group + 1]):
            for h in range(heads):
                for c in range(h * run, (h + 1) * run, LANES):
                    own, weight = load(right, i, c), load(vector, 0, c)
                    summed, by_vector = splat(0.0), splat(0.0)
                    for e in span(ptr, i):
                        pair = load(left, source[e], c) + own
                        leaked = spread(g, e, h) * if_above(pair, 0.0, 1.0, slope)
                        by_vector += leaked * pair
                        summed += leaked
                        add_to(dleft, source[e], c, leaked * weight)
                    store(dright, i, c, summed * weight)
                    add_to(dvector, group, c, by_vector)
