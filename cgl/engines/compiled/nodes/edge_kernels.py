"""Kernels that follow the entries of a sparse matrix: the edges into nodes, or sparse features.

Row i has the entries `ptr[i]` to `ptr[i + 1]`, and entry e lies in the column `source[e]`. Values
and scores have a row for each entry and a column for each head. The conventions of `row_kernels`
hold here too.
"""

import math

import numpy as np
from numpy import ndarray

from cgl.engines.compiled.attention import SLOPE
from cgl.engines.compiled.cache import entry_point
from cgl.engines.compiled.nodes.row_kernels import clear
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


@entry_point
def gather(
    ptr: ndarray, source: ndarray, values: ndarray, heads: int, z: ndarray, out: ndarray
) -> None:
    """out_i = Σ_{j→i} α_ij z_j"""
    run = z.shape[1] // heads
    for i in range(len(out)):
        for h in range(heads):
            for c in range(h * run, (h + 1) * run, LANES):
                summed = splat(0.0)
                for e in range(ptr[i], ptr[i + 1]):
                    summed += spread(values, e, h) * load(z, source[e], c)
                store(out, i, c, summed)


@entry_point
def scatter(
    ptr: ndarray, source: ndarray, values: ndarray, heads: int, g: ndarray, add: bool, out: ndarray
) -> None:
    """Write or add Σ_{j→i} α_ij g_i to out_j: the product with the transposed matrix."""
    if not add:
        clear(out)
    run = g.shape[1] // heads
    for i in range(len(g)):
        for h in range(heads):
            for c in range(h * run, (h + 1) * run, LANES):
                value = load(g, i, c)
                for e in range(ptr[i], ptr[i + 1]):
                    add_to(out, source[e], c, spread(values, e, h) * value)


@entry_point
def add_squared_products(
    ptr: ndarray, source: ndarray, values: ndarray, bounds: ndarray, g: ndarray, squares: ndarray
) -> None:
    """For each group of rows, add the square of each entry of xᵀ g to `squares`."""
    product = np.zeros(squares.shape, np.float32)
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


@entry_point
def edge_products(
    ptr: ndarray, source: ndarray, heads: int, z: ndarray, g: ndarray, out: ndarray
) -> None:
    """z_j · g_i for each edge j→i and head: the gradient of `gather` by its values."""
    run = z.shape[1] // heads
    for i in range(len(g)):
        for e in range(ptr[i], ptr[i + 1]):
            for h in range(heads):
                summed = splat(0.0)
                for c in range(h * run, (h + 1) * run, LANES):
                    summed += load(z, source[e], c) * load(g, i, c)
                out[e, h] = total(summed)


@entry_point
def softmax(ptr: ndarray, score: ndarray, slope: float, alpha: ndarray) -> None:
    """α_ij = softmax over the edges j→i of LeakyReLU(score_ij). A slope of 1 is no LeakyReLU."""
    for i in range(len(ptr) - 1):
        for c in range(0, score.shape[1], LANES):
            top, sums = splat(-math.inf), splat(0.0)
            for e in range(ptr[i], ptr[i + 1]):
                value = load(score, e, c)
                value = if_above(value, 0.0, value, value * slope)
                top = if_above(value, top, value, top)
                store(alpha, e, c, value)
            for e in range(ptr[i], ptr[i + 1]):
                value = exp(load(alpha, e, c) - top)
                sums += value
                store(alpha, e, c, value)
            for e in range(ptr[i], ptr[i + 1]):
                store(alpha, e, c, load(alpha, e, c) / sums)


@entry_point
def softmax_back(ptr: ndarray, score: ndarray, slope: float, alpha: ndarray, g: ndarray) -> None:
    """g_ij ← α_ij (g_ij − Σ_k α_ik g_ik) · LeakyReLU′(score_ij)"""
    for i in range(len(ptr) - 1):
        for c in range(0, g.shape[1], LANES):
            mean, rest = splat(0.0), splat(0.0)
            for e in range(ptr[i], ptr[i + 1]):
                mean += load(alpha, e, c) * load(g, e, c)
            for e in range(ptr[i], ptr[i + 1]):  # the mean's rounding, which large inputs amplify
                rest += load(alpha, e, c) * (load(g, e, c) - mean)
            for e in range(ptr[i], ptr[i + 1]):
                leak = if_above(load(score, e, c), 0.0, 1.0, slope)
                store(g, e, c, load(alpha, e, c) * (load(g, e, c) - mean - rest) * leak)


@entry_point
def head_products(z: ndarray, rows: ndarray, att: ndarray, heads: int, out: ndarray) -> None:
    """out_ih = a_h · the head h of z[rows[i]]"""
    run = z.shape[1] // heads
    for i in range(len(rows)):
        for h in range(heads):
            summed = splat(0.0)
            for c in range(h * run, (h + 1) * run, LANES):
                summed += load(z, rows[i], c) * load(att, 0, c)
            out[i, h] = total(summed)


@entry_point
def head_products_back(
    z: ndarray,
    rows: ndarray,
    att: ndarray,
    heads: int,
    bounds: ndarray,
    g: ndarray,
    dz: ndarray,
    datt: ndarray,
) -> None:
    """Adds to dz."""
    clear(datt)
    run = z.shape[1] // heads
    for group in range(len(datt)):
        for i in range(bounds[group], bounds[group + 1]):
            for h in range(heads):
                for c in range(h * run, (h + 1) * run, LANES):
                    add_to(dz, rows[i], c, spread(g, i, h) * load(att, 0, c))
                    add_to(datt, group, c, spread(g, i, h) * load(z, rows[i], c))


@entry_point
def pair_sums(ptr: ndarray, source: ndarray, sent: ndarray, taken: ndarray, out: ndarray) -> None:
    """out_ij = sent_j + taken_i"""
    for i in range(len(taken)):
        for e in range(ptr[i], ptr[i + 1]):
            for c in range(0, out.shape[1], LANES):
                store(out, e, c, load(sent, source[e], c) + load(taken, i, c))


@entry_point
def pair_sums_back(
    ptr: ndarray, source: ndarray, g: ndarray, dsent: ndarray, dtaken: ndarray
) -> None:
    clear(dsent)
    for i in range(len(dtaken)):
        for c in range(0, g.shape[1], LANES):
            summed = splat(0.0)
            for e in range(ptr[i], ptr[i + 1]):
                summed += load(g, e, c)
                add_to(dsent, source[e], c, load(g, e, c))
            store(dtaken, i, c, summed)


@entry_point
def pair_scores(
    ptr: ndarray,
    source: ndarray,
    left: ndarray,
    right: ndarray,
    att: ndarray,
    heads: int,
    out: ndarray,
) -> None:
    """GATv2's score of each edge j→i and head: a · LeakyReLU(l_j + r_i)."""
    run = left.shape[1] // heads
    for i in range(len(right)):
        for e in range(ptr[i], ptr[i + 1]):
            for h in range(heads):
                summed = splat(0.0)
                for c in range(h * run, (h + 1) * run, LANES):
                    pair = load(left, source[e], c) + load(right, i, c)
                    summed += load(att, 0, c) * if_above(pair, 0.0, pair, pair * SLOPE)
                out[e, h] = total(summed)


@entry_point
def pair_scores_back(
    ptr: ndarray,
    source: ndarray,
    left: ndarray,
    right: ndarray,
    att: ndarray,
    heads: int,
    bounds: ndarray,
    g: ndarray,
    dleft: ndarray,
    dright: ndarray,
    datt: ndarray,
) -> None:
    """Adds to dleft."""
    clear(datt)
    run = left.shape[1] // heads
    for group in range(len(datt)):
        for i in range(bounds[group], bounds[group + 1]):
            for h in range(heads):
                for c in range(h * run, (h + 1) * run, LANES):
                    summed, by_att = splat(0.0), splat(0.0)
                    for e in range(ptr[i], ptr[i + 1]):
                        pair = load(left, source[e], c) + load(right, i, c)
                        leaked = spread(g, e, h) * if_above(pair, 0.0, 1.0, SLOPE)
                        by_att += leaked * pair
                        summed += leaked
                        add_to(dleft, source[e], c, leaked * load(att, 0, c))
                    store(dright, i, c, summed * load(att, 0, c))
                    add_to(datt, group, c, by_att)
