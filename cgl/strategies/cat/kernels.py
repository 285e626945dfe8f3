"""The parts of a step of condensing that NumPy and SciPy are slow at, compiled by Numba.

They compile in under a second, so they do without Numba's cache, which can be damaged or read-only.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.sparse import csr_array

_PANEL = 64  # columns, of which all rows stay in the processor's cache


class PaddedRows(NamedTuple):
    """A sparse matrix with zeros added, so that each row's entries come in fours."""

    ptr: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, x: csr_array) -> "PaddedRows":
        """Pad the rows of `x`."""
        missing = -np.diff(x.indptr) % 4
        ends, ptr = np.repeat(x.indptr[1:], missing), x.indptr + np.append(0, missing.cumsum())
        columns, values = np.insert(x.indices, ends, 0), np.insert(x.data, ends, 0)
        return cls(ptr.astype(np.int64), columns.astype(np.uint32), values.astype(np.float32))

    def times(self, rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """x[rows] @ weight"""
        out = np.empty((len(rows), weight.shape[1]), np.float32)
        room = np.empty(len(weight) * _PANEL + 16, np.float32)
        aligned = room[-room.ctypes.data % 64 // 4 :][: len(weight) * _PANEL]
        _multiply(*self, rows.astype(np.int64), weight, aligned.reshape(-1, _PANEL), out)
        return out


@njit("void(i2[::1], f4, f4[::1])")
def scale(levels: np.ndarray, factor: float, out: np.ndarray) -> None:
    """out = factor · levels"""
    for i in range(len(out)):
        out[i] = factor * np.float32(levels[i])


@njit("void(f4[::1], f4[::1], f4[::1], f4[::1], f8, f8)", error_model="numpy")
def adam(
    x: np.ndarray, g: np.ndarray, mean: np.ndarray, square: np.ndarray, lr: float, step: float
) -> None:
    """One step on x, with the defaults of `torch.optim.Adam`. `step` counts from 1."""
    rate, unbias = np.float32(lr / (1 - 0.9**step)), np.float32((1 - 0.999**step) ** -0.5)
    for i in range(len(x)):
        mean[i] = np.float32(0.9) * mean[i] + np.float32(0.1) * g[i]
        square[i] = np.float32(0.999) * square[i] + np.float32(0.001) * g[i] * g[i]
        x[i] -= rate * mean[i] / (np.sqrt(square[i]) * unbias + np.float32(1e-8))


@njit(
    "void(i8[::1], u4[::1], f4[::1], i8[::1], f4[:, ::1], f4[:, ::1], f4[:, ::1])",
    fastmath={"contract"},
)
def _multiply(
    ptr: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    weight: np.ndarray,
    panel: np.ndarray,
    out: np.ndarray,
) -> None:
    """Indices are unsigned, so Numba need not test for negative ones and can use vectors."""
    for first in range(0, weight.shape[1], _PANEL):
        count, offset = np.uint64(min(_PANEL, weight.shape[1] - first)), np.uint64(first)
        for i in range(len(weight)):
            for j in range(count):
                panel[i, j] = weight[i, offset + j]
        for i in range(len(rows)):
            for j in range(count):
                out[i, offset + j] = 0
            for e in range(ptr[rows[i]], ptr[rows[i] + 1], 4):
                a, b, c, d = columns[e], columns[e + 1], columns[e + 2], columns[e + 3]
                p, q, r, s = values[e], values[e + 1], values[e + 2], values[e + 3]
                for j in range(count):
                    out[i, offset + j] += (
                        p * panel[a, j] + q * panel[b, j] + r * panel[c, j] + s * panel[d, j]
                    )
