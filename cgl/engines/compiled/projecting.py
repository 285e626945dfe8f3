"""The term `Projection`, on packed gradients."""

from typing import Any

import numpy as np
from numba import njit
from numpy import ndarray

from cgl.engines.compiled.calls import Doubles, Kernel, Matrix
from cgl.engines.projection import multipliers


def project(gradient: ndarray, memories: ndarray, margin: float) -> None:
    """Turn the [1, weights] gradient in place, if it points against a row of `memories`."""

    def gram() -> ndarray:
        lower = np.zeros((len(memories),) * 2)
        _products(memories, memories, True, lower)
        return lower + np.tril(lower, -1).T

    agreement = np.empty((1, len(memories)))
    _products(gradient, memories, False, agreement)
    if (v := multipliers(agreement[0], gram, margin)) is not None:
        gradient += v.astype(np.float32) @ memories


@njit(fastmath={"reassoc", "contract"})
def _dot(a: ndarray, b: ndarray) -> Any:
    summed = 0.0
    for i in range(len(a)):
        summed += np.float64(a[i]) * np.float64(b[i])
    return summed


@Kernel
def _products(left: Matrix, right: Matrix, triangle: bool, out: Doubles) -> None:
    """out = left rightᵀ, or its lower triangle. Similar memories need the double precision."""
    for i in range(len(left)):
        for j in range(i + 1 if triangle else len(right)):
            out[i, j] = _dot(left[i], right[j])
