"""Constant matrices on a torch device, multiplied without being made dense."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor


def tensor(array: np.ndarray, device: torch.device | str) -> Tensor:
    """Arrays from the object store are read-only. They are only read, so they need no copy."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return torch.from_numpy(array).to(device)


def constant(matrix: np.ndarray | csr_array, device: torch.device | str) -> "Tensor | Sparse":
    """Something to multiply by with `@`, as sparse as `matrix` is."""
    return tensor(matrix, device) if isinstance(matrix, np.ndarray) else Sparse(matrix, device)


class Sparse:
    """Keeps its transpose, which torch would build anew in every backward pass."""

    def __init__(self, matrix: csr_array, device: torch.device | str) -> None:
        self.matrix, self._device = matrix, device
        ptr, columns, data = (
            tensor(a, device) for a in (matrix.indptr, matrix.indices, matrix.data)
        )
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # "in beta state"
            self.csr = torch.sparse_csr_tensor(
                ptr, columns, data, matrix.shape, check_invariants=False
            )

    @cached_property
    def transposed(self) -> "Sparse":
        """Made on first use: scoring never needs it."""
        return Sparse(self.matrix.T.tocsr(), self._device)

    def rows(self, chosen: np.ndarray) -> "Sparse":
        """The matrix of these rows."""
        return Sparse(self.matrix[chosen], self._device)

    def to_dense(self) -> Tensor:
        """As a tensor's method of this name. It is made once."""
        return self._dense

    @cached_property
    def _dense(self) -> Tensor:
        return tensor(self.matrix.toarray(), self._device)

    def __matmul__(self, dense: Tensor) -> Tensor:
        return _Product.apply(self, dense)

    def ordered_product(self, dense: Tensor) -> Tensor:
        """The product by operations that torch's deterministic mode covers on a GPU.

        That mode neither mends nor refuses the CSR product, which cuSPARSE adds up in a varying
        order. This one takes memory for a row of `dense` for each entry of the matrix.
        """
        terms = self.csr.values()[:, None] * dense.index_select(0, self.csr.col_indices())
        return dense.new_zeros(self.csr.shape[0], dense.shape[1]).index_add_(0, self._rows, terms)

    @cached_property
    def _rows(self) -> Tensor:
        """The row of each entry."""
        counts = np.diff(self.matrix.indptr)
        return tensor(np.repeat(np.arange(len(counts)), counts), self._device)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Sparse, dense: Tensor) -> Tensor:
        ctx.matrix = matrix
        if dense.is_cuda and torch.are_deterministic_algorithms_enabled():
            return matrix.ordered_product(dense)
        if dense.is_cuda:
            return matrix.csr @ dense.contiguous()
        # `@` would first fill its result with zeros, and then copy it.
        result = dense.new_empty(matrix.csr.shape[0], dense.shape[1])
        return result.addmm_(matrix.csr, dense.contiguous(), beta=0)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:  # type: ignore[override]
        return None, ctx.matrix.transposed @ gradient
