"""The softmax over each node's incoming edges, and what TWP derives from it.

A node whose only edge is its self-loop has attention 1 whatever the score, so kernels go
through `batch.mixing` alone. Other edges' scores, and the lanes beyond the heads, mean nothing.
"""

import math

from numpy import ndarray

from cgl.engines.compiled.batch import Batch, Work, take, zeros
from cgl.engines.compiled.simd import (
    LANES,
    add_to,
    exp,
    if_above,
    kernel,
    load,
    splat,
    spread,
    store,
    total,
)

SLOPE = 0.2  # of the LeakyReLU in attention scores


@kernel
def per_edge(batch: Batch, heads: int, work: Work) -> ndarray:
    """A matrix with a row for each edge and at least a column for each head."""
    return take(work, len(batch.source), (heads + LANES - 1) // LANES * LANES)


@kernel
def softmax(batch: Batch, score: ndarray, slope: float, work: Work) -> ndarray:
    """α_ij = softmax over the edges j→i of LeakyReLU(score_ij). A slope of 1 is no LeakyReLU."""
    alpha = take(work, len(score), score.shape[1])
    for c in range(0, score.shape[1], LANES):
        for i in range(len(batch.x)):
            store(alpha, batch.in_ptr[i], c, 1.0)
        for i in batch.mixing:
            first, stop = batch.in_ptr[i], batch.in_ptr[i + 1]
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
    return alpha


@kernel
def softmax_back(batch: Batch, score: ndarray, slope: float, alpha: ndarray, g: ndarray) -> None:
    """g_ij ← α_ij (g_ij − Σ_k α_ik g_ik) · LeakyReLU′(score_ij)"""
    for i in batch.mixing:
        first, stop = batch.in_ptr[i], batch.in_ptr[i + 1]
        for c in range(0, g.shape[1], LANES):
            mean, rest = splat(0.0), splat(0.0)
            for e in range(first, stop):
                mean += load(alpha, e, c) * load(g, e, c)
            for e in range(first, stop):  # the mean's rounding, which large inputs would amplify
                rest += load(alpha, e, c) * (load(g, e, c) - mean)
            for e in range(first, stop):
                leak = if_above(load(score, e, c), 0.0, 1.0, slope)
                store(g, e, c, load(alpha, e, c) * (load(g, e, c) - mean - rest) * leak)


@kernel
def edge_products(batch: Batch, heads: int, z: ndarray, g: ndarray, work: Work) -> ndarray:
    """g_i · z_j for each edge j→i and head: the gradient of `aggregate` with respect to α."""
    in_ptr, source, width = batch.in_ptr, batch.source, z.shape[1] // heads
    out = per_edge(batch, heads, work)
    for h in range(heads):
        for i in batch.mixing:
            for e in range(in_ptr[i], in_ptr[i + 1]):
                value = load(g, i, h * width) * load(z, source[e], h * width)
                for c in range(h * width + LANES, (h + 1) * width, LANES):
                    value += load(g, i, c) * load(z, source[e], c)
                out[e, h] = total(value)
    return out


@kernel
def norm_back(batch: Batch, alpha: ndarray, heads: int, work: Work) -> ndarray:
    """∂‖α‖₂ / ∂α = α / ‖α‖₂, over all edges and heads."""
    g, squares = per_edge(batch, heads, work), 0.0
    for e in range(len(alpha)):
        for h in range(heads):
            squares += alpha[e, h] * alpha[e, h]
    for e in range(len(alpha)):
        for h in range(heads):
            g[e, h] = alpha[e, h] / math.sqrt(squares)
    return g


@kernel
def similarity_back(batch: Batch, h: ndarray, slope: float, work: Work) -> ndarray:
    """∂‖α‖₂ / ∂h, where α is the softmax of LeakyReLU(h_j · tanh(h_i))."""
    squashed, dh = take(work, len(h), h.shape[1]), zeros(work, len(h), h.shape[1])
    for i in batch.mixing:
        for c in range(h.shape[1]):
            squashed[i, c] = math.tanh(h[i, c])
    score = edge_products(batch, 1, h, squashed, work)
    alpha = softmax(batch, score, slope, work)
    g = norm_back(batch, alpha, 1, work)
    softmax_back(batch, score, slope, alpha, g)
    for i in batch.mixing:
        for e in range(batch.in_ptr[i], batch.in_ptr[i + 1]):
            for c in range(0, h.shape[1], LANES):
                j, t = batch.source[e], load(squashed, i, c)
                add_to(dh, j, c, spread(g, e, 0) * t)
                add_to(dh, i, c, spread(g, e, 0) * load(h, j, c) * (1 - t * t))
    return dh
