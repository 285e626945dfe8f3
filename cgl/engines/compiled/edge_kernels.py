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

from cgl.engines.compiled.calls import Doubles, Indices, Kernel, Matrix, Pointers
from cgl.engines.compiled.simd import (
    LANES,
    add_to,
    exp,
    if_above,
    load,
    splat,
    spread,
    store,
    total,
)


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


@Kernel
def gather(entries: Entries, heads: int, z: Matrix, start: Matrix, out: Matrix) -> None:
    """out_i = start + Σ_{j→i} α_ij z_j"""
    ptr, source, values = entries
    run, step = z.shape[1] // heads, 1 if len(start) > 1 else 0
    for i in range(len(out)):
        first, stop = ptr[i], ptr[i + 1]
        for h in range(heads):
            for c in range(h * run, (h + 1) * run, LANES):
                summed = load(start, i * step, c)
                for e in range(first, stop):
                    summed += spread(values, e, h) * load(z, source[e], c)
                store(out, i, c, summed)


@Kernel
def scatter(entries: Entries, heads: int, g: Matrix, out: Matrix) -> None:
    """out_j += Σ_{j→i} α_ij g_i: the product with the transposed matrix."""
    ptr, source, values = entries
    run = g.shape[1] // heads
    for i in range(len(g)):
        first, stop = ptr[i], ptr[i + 1]
        for h in range(heads):
            for c in range(h * run, (h + 1) * run, LANES):
                value = load(g, i, c)
                for e in range(first, stop):
                    add_to(out, source[e], c, spread(values, e, h) * value)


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
            for e in range(ptr[i], ptr[i + 1]):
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
    ptr, source, _ = edges
    run = z.shape[1] // heads
    for i in range(attending[-1]):
        for e in range(ptr[i], ptr[i + 1]):
            for h in range(heads):
                summed = splat(0.0)
                for c in range(h * run, (h + 1) * run, LANES):
                    summed += load(z, source[e], c) * load(g, i, c)
                out[e, h] = total(summed)


@Kernel
def softmax(ptr: Pointers, attending: Pointers, score: Matrix, slope: float, alpha: Matrix) -> None:
    """α_ij = softmax over the edges j→i of LeakyReLU(score_ij). A slope of 1 is no LeakyReLU."""
    for c in range(0, score.shape[1], LANES):
        for i in range(attending[-1]):
            first, stop = ptr[i], ptr[i + 1]
            top, sums = splat(-math.inf), splat(0.0)
            for e in range(first, stop):
                value = load(score, e, c)
                value = if_above(value, 0.0, value, value * slope)
                top = if_above(value, top, value, top)
                store(alpha, e, c, value)
            for e in range(first, stop):
                value = exp(load(alpha, e, c) - top)
                sums += value
                store(alpha, e, c, value)
            for e in range(first, stop):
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
            first, stop = ptr[i], ptr[i + 1]
            mean, rest = splat(0.0), splat(0.0)
            for e in range(first, stop):
                mean += load(alpha, e, c) * load(g, e, c)
            for e in range(first, stop):  # the mean's rounding, which large inputs would amplify
                rest += load(alpha, e, c) * (load(g, e, c) - mean)
            for e in range(first, stop):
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
            for e in range(ptr[i], ptr[i + 1]):
                store(out, e, c, load(sent, source[e], c) + load(taken, i, c))


@Kernel
def pair_sums_back(edges: Entries, g: Matrix, dsent: Matrix, dtaken: Matrix) -> None:
    """Adds to dsent."""
    ptr, source, _ = edges
    for c in range(0, g.shape[1], LANES):
        for i in range(len(dtaken)):
            summed = splat(0.0)
            for e in range(ptr[i], ptr[i + 1]):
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
    (ptr, source, _), left, right, vector, heads, slope = pairs
    run = left.shape[1] // heads
    for i in range(len(right)):
        for e in range(ptr[i], ptr[i + 1]):
            for h in range(heads):
                summed = splat(0.0)
                for c in range(h * run, (h + 1) * run, LANES):
                    pair = load(left, source[e], c) + load(right, i, c)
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
            first, stop = ptr[i], ptr[i + 1]
            for h in range(heads):
                for c in range(h * run, (h + 1) * run, LANES):
                    own, weight = load(right, i, c), load(vector, 0, c)
                    summed, by_vector = splat(0.0), splat(0.0)
                    for e in range(first, stop):
                        pair = load(left, source[e], c) + own
                        leaked = spread(g, e, h) * if_above(pair, 0.0, 1.0, slope)
                        by_vector += leaked * pair
                        summed += leaked
                        add_to(dleft, source[e], c, leaked * weight)
                    store(dright, i, c, summed * weight)
                    add_to(dvector, group, c, by_vector)
