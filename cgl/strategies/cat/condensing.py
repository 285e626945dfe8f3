"""Distribution matching: move a few nodes until random encoders cannot tell them from a class."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from cgl import api
from cgl.strategies.cat import kernels

#: The fields that `condense` reads.
FIELDS = ("cat_steps", "cat_lr", "cat_width", "cat_batch")
_SHORTEST = np.float32(1e-12)  # a shorter row is divided by this, as in torch's `normalize`


class RealNodes(NamedTuple):
    """The nodes that the condensed ones must stand for."""

    x: api.Features  # [nodes, features] after one step of propagation
    kinds: np.ndarray  # [nodes] their classes, numbered from 0
    weights: np.ndarray  # [nodes]


def encoder(features: int, width: int, random: np.random.Generator) -> np.ndarray:
    """Glorot's weights W. The encoder is ReLU(X W), with each row scaled to length 1."""
    # Drawing the weights is much of a step, so one 64-bit number gives four of them.
    count, bound = features * width, (6 / (features + width)) ** 0.5
    levels, weight = random.bit_generator.random_raw(-(-count // 4)), np.empty(count, np.float32)
    kernels.scale(levels.view(np.int16), 2**-15 * bound, weight)
    return weight.reshape(features, width)


def condense(
    start: np.ndarray,
    quotas: np.ndarray,
    real: RealNodes,
    settings: api.VisibleFields,
    random: np.random.Generator,
) -> np.ndarray:
    """The condensed features. `start` has `quotas[c]` rows for each of the classes in turn."""
    x, means = np.array(start, np.float32, order="C"), _RealMeans(real, settings.cat_batch)
    moments = np.zeros((2, x.size), np.float32)
    for step in range(1, settings.cat_steps + 1):
        weight = encoder(x.shape[1], settings.cat_width, random)
        gradient = _gradient(x, quotas, weight, means(weight, random))
        kernels.adam(x.reshape(-1), gradient.ravel(), *moments, settings.cat_lr, step)
    if not np.isfinite(x).all():
        raise api.DivergedError("a condensed feature is not finite")
    return x


class _RealMeans:
    """Each class's mean encoding, over a uniform sample of `size` nodes, or all if that is 0."""

    def __init__(self, real: RealNodes, size: int) -> None:
        self._weights, self._size = real.weights, size
        self._members = [np.flatnonzero(real.kinds == c) for c in range(real.kinds.max() + 1)]
        self._x: kernels.PaddedRows | np.ndarray
        if sparse.issparse(real.x):
            self._x = kernels.PaddedRows.of(sparse.csr_array(real.x))
        else:
            self._x = np.asarray(real.x, np.float32)

    def __call__(self, weight: np.ndarray, random: np.random.Generator) -> np.ndarray:
        batches = [self._batch(each, random) for each in self._members]
        rows, x = np.concatenate(batches), self._x
        h = x[rows] @ weight if isinstance(x, np.ndarray) else x.times(rows, weight)
        lengths, means, start = _rectify(h), [], 0
        for batch in batches:
            own, weights = slice(start, start + len(batch)), self._weights[batch]
            means.append(((weights / weights.sum()).astype(np.float32) / lengths[own]) @ h[own])
            start = own.stop
        return np.stack(means)

    def _batch(self, members: np.ndarray, random: np.random.Generator) -> np.ndarray:
        if 0 < self._size < len(members):
            return members[random.choice(len(members), self._size, replace=False)]
        return members


def _gradient(
    x: np.ndarray, quotas: np.ndarray, weight: np.ndarray, wanted: np.ndarray
) -> np.ndarray:
    """The gradient by x of Σ_c ‖the mean encoding of class c's rows − wanted_c‖²."""
    h = x @ weight
    lengths, counts = _rectify(h)[:, None], quotas[:, None].astype(np.float32)
    units = h / lengths
    gaps = np.add.reduceat(units, quotas.cumsum() - quotas) / counts - wanted
    g = np.repeat(2 * gaps / counts, quotas, axis=0)
    g -= units * (np.einsum("ij,ij->i", units, g)[:, None] * (lengths > _SHORTEST))
    g *= (h > 0) / lengths
    return g @ weight.T


def _rectify(h: np.ndarray) -> np.ndarray:
    """Apply ReLU in place. Returns what divides each row to scale it to length 1."""
    np.maximum(h, 0, out=h)
    return np.maximum(np.sqrt(np.einsum("ij,ij->i", h, h)), _SHORTEST)
