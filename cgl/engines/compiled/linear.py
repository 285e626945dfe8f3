"""The two linear operations of a `Program`: a product with weights, and a sum over edges."""

from numpy import ndarray

from cgl.engines.compiled import edge_kernels, row_kernels, sparse_features
from cgl.engines.compiled.blocks import is_large
from cgl.engines.compiled.edge_kernels import Entries
from cgl.engines.compiled.inputs import Links, SparsePiece, SparseRows
from cgl.engines.compiled.program import Program, Rows
from cgl.engines.compiled.simd import zeros

_WIDE = 128  # from this many inputs and outputs on, BLAS multiplies faster than our kernel


def linear(
    program: Program,
    x: Rows | SparseRows | SparsePiece,
    name: str,
    bias: str | None = None,
    onto: Rows | None = None,
    first: int = 0,
) -> Rows:
    """x W + b, or else `onto` + x W in its place. x meets the rows of W from `first` on."""
    count, inputs = x.shape
    place, part = program.weights.layout.places[name], slice(first, first + inputs)
    weight = program.weight(name)[part]
    out = onto or program.rows(count, x.bounds, place.heads, place.width)
    start = onto or program.bias(bias, out)
    frozen = (program.weights.frozen or {}).get(name, 0)
    if isinstance(x, Rows):
        _multiply(program, x, weight, start if onto or bias else None, out)
    elif isinstance(x, SparseRows) and program.repeats:
        sparse_features.forward(program, x.matrix, weight, frozen, start, out)
    else:
        program.call(edge_kernels.gather, x.entries, 1, weight, start, out)

    def back(g: Rows) -> None:
        slopes = program.slopes(name)[part]
        if isinstance(x, SparseRows) and program.repeats:
            sparse_features.backward(program, x.matrix, g, frozen, slopes)
        else:
            _weight_back(program, x, g, slopes)
        if isinstance(x, Rows) and not x.constant:
            transposed, written = zeros(*weight.T.shape), x.gradient
            program.call(row_kernels.transpose, weight, transposed, once=True)
            _multiply(program, g, transposed, written, program.gradient(x))

    return program.changed(out, back) if onto else program.computed(out, back)


def aggregate(program: Program, links: Links, x: Rows, bias: str | None = None) -> Rows:
    """Each target's weighted sum over its edges, plus the bias."""
    out = program.rows(links.size, links.bounds, x.heads, x.width)
    program.call(edge_kernels.gather, links.entries, 1, x, program.bias(bias, out), out)

    def back(g: Rows) -> None:
        if program.in_pieces or not program.repeats or not is_large(x.data):
            program.call(edge_kernels.scatter, links.entries, 1, g, program.gradient_to_add_to(x))
            return
        start = x.gradient or zeros(1, x.data.shape[1])  # unlike a scatter, this has blocks
        outgoing = links.entries.transposed(len(x.data))
        program.call(edge_kernels.gather, outgoing, 1, g, start, program.gradient(x))

    return program.computed(out, back)


def _multiply(
    program: Program, x: Rows, weight: ndarray, start: Rows | ndarray | None, out: Rows
) -> None:
    if min(weight.shape) < _WIDE:
        start = zeros(1, weight.shape[1]) if start is None else start
        program.call(row_kernels.multiply, x, weight, start, out)
    elif start is out:
        term = Rows(zeros(*out.data.shape), out.bounds)
        program.call(row_kernels.multiply_by_blas, x, weight, term)
        program.call(row_kernels.add, term, out)
    else:
        program.call(row_kernels.multiply_by_blas, x, weight, out)
        if start is not None:
            program.call(row_kernels.add, start, out)


def _weight_back(
    program: Program, x: Rows | SparseRows | SparsePiece, g: Rows, slopes: ndarray
) -> None:
    if program.by_group:
        entries = Entries.of(x.data) if isinstance(x, Rows) else x.entries
        edge_kernels.add_squared_products(entries, x.bounds, g, zeros(*slopes.shape), slopes)
    elif not isinstance(x, Rows):
        program.call(edge_kernels.scatter, x.entries, 1, g, program.cleared(slopes))
    elif min(slopes.shape) < _WIDE:
        program.call(row_kernels.multiply_back, x, g, program.cleared(slopes))
    else:
        program.call(row_kernels.multiply_back_by_blas, x, g, program.cleared(slopes))
