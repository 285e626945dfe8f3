"""`cgl.tasks.link.readout.PairReadout`, as the calls of a `Program`.

Of W [h_u, h_v, h_u ⊙ h_v], the first two parts are taken once for each node, and not for each pair.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from cgl.engines.compiled import row_kernels
from cgl.engines.compiled.activation import activate
from cgl.engines.compiled.calls import Indices, Kernel, Matrix
from cgl.engines.compiled.linear import linear
from cgl.engines.compiled.program import Program, Rows
from cgl.engines.compiled.simd import LANES, add_to, load, store

_WEIGHT = "pair.weight"


class Projected(NamedTuple):
    """A row for each node: its embedding, and what it adds as a source and as a target."""

    h: Rows
    as_source: Rows
    as_target: Rows


def projected(program: Program, h: Rows) -> Projected:
    """The part of the readout that depends on single nodes."""
    as_source = linear(program, h, _WEIGHT, "pair.bias")
    return Projected(h, as_source, linear(program, h, _WEIGHT, first=h.data.shape[1]))


def read_out(program: Program, nodes: Projected, ends: ndarray) -> Rows:
    """A row for each column of `ends`, which holds the rows of its source and of its target."""
    (h, as_source, as_target), (sources, targets) = nodes, ends
    bounds = np.array([0, len(sources)])
    products, sums = (program.rows(len(sources), bounds, 1, h.width) for _ in range(2))
    program.call(_combine, sources, targets, h, as_source, as_target, products, sums)

    def products_back(g: Rows) -> None:
        program.call(_products_back, sources, targets, h, g, program.gradient_to_add_to(h))

    def sums_back(g: Rows) -> None:
        program.call(row_kernels.pick_back, g, sources, program.gradient_to_add_to(as_source))
        program.call(row_kernels.pick_back, g, targets, program.gradient_to_add_to(as_target))

    program.computed(products, products_back)
    program.computed(sums, sums_back)
    linear(program, products, _WEIGHT, onto=sums, first=2 * h.data.shape[1])
    return activate(program, sums, "relu", dropout=0.0)


@Kernel
def _combine(
    sources: Indices,
    targets: Indices,
    h: Matrix,
    as_source: Matrix,
    as_target: Matrix,
    products: Matrix,
    sums: Matrix,
) -> None:
    """products = h_u ⊙ h_v, and sums = as_source_u + as_target_v"""
    for i in range(len(sums)):
        u, v = sources[i], targets[i]
        for c in range(0, sums.shape[1], LANES):
            store(products, i, c, load(h, u, c) * load(h, v, c))
            store(sums, i, c, load(as_source, u, c) + load(as_target, v, c))


@Kernel
def _products_back(sources: Indices, targets: Indices, h: Matrix, g: Matrix, dh: Matrix) -> None:
    for i in range(len(g)):
        u, v = sources[i], targets[i]
        for c in range(0, g.shape[1], LANES):
            add_to(dh, u, c, load(g, i, c) * load(h, v, c))
            add_to(dh, v, c, load(g, i, c) * load(h, u, c))
