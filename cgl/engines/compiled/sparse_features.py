"""The product of sparse features with a dense matrix, for a pass that is made many times.

Its entries meet the dense rows in no order. So it takes a narrow panel of columns at a time, which
then stays in the processor's cache, and it takes rows of equal length in turn, so that the
processor can foresee where each ends.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from cgl.engines.compiled.calls import Calls, Indices, Kernel, Matrix
from cgl.engines.compiled.edge_kernels import Entries, gather, span
from cgl.engines.compiled.program import Program, Rows
from cgl.engines.compiled.simd import LANES, load, spread, store, zeros

_MANY = 2**18  # entries


class SortedRows(NamedTuple):
    """A sparse matrix with its rows in the order of their lengths."""

    entries: Entries
    places: Indices  # where each of these rows belongs

    @classmethod
    def of(cls, matrix: csr_array) -> "SortedRows":
        """Those of any matrix."""
        order = np.argsort(np.diff(matrix.indptr), kind="stable").astype(np.int32)
        return cls(Entries.of(matrix[order]), order)


def forward(
    program: Program, x: csr_array, weight: ndarray, frozen: int, start: Rows | ndarray, out: Rows
) -> None:
    """out = start + x W. The product with the first `frozen` columns of W is taken only once."""
    if frozen:
        product = zeros(x.shape[0], frozen)
        gather(Entries.of(x), 1, weight[:, :frozen].copy(), zeros(1, frozen), product)
        program.call(_add_columns, product, start, out)
    _add_product(program, x, weight, frozen, start, out)


def backward(program: Program, x: csr_array, g: Rows, frozen: int, slopes: ndarray) -> None:
    """dW = xᵀ g, but for the first `frozen` columns."""
    _add_product(program, x.T.tocsr(), g.data, frozen, zeros(1, slopes.shape[1]), slopes)


def _add_product(
    program: Program,
    x: csr_array,
    z: ndarray,
    first: int,
    start: Rows | ndarray,
    out: Rows | ndarray,
) -> None:
    """Each panel is a part that can run on a core of its own, if there is enough work for that."""
    rows, parts, panel = SortedRows.of(x), list[Calls](), zeros(len(z), 2 * LANES)
    for column in range(first, z.shape[1], 2 * LANES):
        if x.nnz < _MANY:
            program.calls.add(_multiply, rows, z, column, panel, start, out)
        else:
            parts.append(Calls())
            parts[-1].add(_multiply, rows, z, column, zeros(*panel.shape), start, out)
    if parts:
        program.calls.add_parts(parts)


@Kernel
def _multiply(x: SortedRows, z: Matrix, c: int, panel: Matrix, start: Matrix, out: Matrix) -> None:
    """out = start + x z, in the two vectors from the column c on. A last odd one is taken twice."""
    ((ptr, source, values), places), step = x, 1 if len(start) > 1 else 0
    d = min(c + LANES, z.shape[1] - LANES)
    for j in range(len(panel)):
        store(panel, j, 0, load(z, j, c))
        store(panel, j, LANES, load(z, j, d))
    for k in range(len(places)):
        i = places[k]
        left, right = load(start, i * step, c), load(start, i * step, d)
        for e in span(ptr, k):
            left += spread(values, e, 0) * load(panel, source[e], 0)
            right += spread(values, e, 0) * load(panel, source[e], LANES)
        store(out, i, c, left)
        store(out, i, d, right)


@Kernel
def _add_columns(term: Matrix, start: Matrix, out: Matrix) -> None:
    """out = start + term, in the columns that `term` has."""
    step = 1 if len(start) > 1 else 0
    for i in range(len(term)):
        for c in range(0, term.shape[1], LANES):
            store(out, i, c, load(start, i * step, c) + load(term, i, c))
