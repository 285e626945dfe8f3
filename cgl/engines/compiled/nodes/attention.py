"""The layers of a `Program` whose results have a row for each edge and a column for each head."""

import numpy as np
from numpy import ndarray

from cgl.engines.compiled.layout import padded
from cgl.engines.compiled.nodes import edge_kernels as kernels
from cgl.engines.compiled.nodes.field import Hop
from cgl.engines.compiled.nodes.program import Program, Rows, matrix


def gat_scores(program: Program, hop: Hop, z: Rows, conv: str, heads: int) -> Rows:
    """a_s · z_j + a_t · z_i for each edge j→i."""
    ends = hop.edges[:2]
    sides = [
        (f"{conv}.att_src", np.arange(len(z.data), dtype=np.int32), z.bounds),
        (f"{conv}.att_dst", hop.own, hop.bounds),
    ]
    products = [matrix(len(rows), padded(heads)) for _, rows, _ in sides]
    for (name, rows, _), out in zip(sides, products, strict=True):
        program.call(kernels.head_products, z.data, rows, program.weight(name), heads, out)
    program.call(kernels.pair_sums, *ends, *products, scores := _per_edge(hop, heads))

    def back(g: ndarray) -> None:
        slopes, dz = [matrix(*each.shape) for each in products], _to_add_to(program, z)
        program.call(kernels.pair_sums_back, *ends, g, *slopes)
        for (name, rows, bounds), slope in zip(sides, slopes, strict=True):
            arguments = z.data, rows, program.weight(name), heads, bounds, slope, dz
            program.call_with_slopes(name, len(bounds) - 1, kernels.head_products_back, *arguments)

    return program.output(scores, hop.edges.ptr[hop.bounds], back)


def gatv2_scores(
    program: Program, hop: Hop, left: Rows, right: Rows, conv: str, heads: int
) -> Rows:
    """a · LeakyReLU(l_j + r_i) for each edge j→i."""
    name = f"{conv}.att"
    shared = *hop.edges[:2], left.data, right.data, program.weight(name), heads
    program.call(kernels.pair_scores, *shared, scores := _per_edge(hop, heads))

    def back(g: ndarray) -> None:
        arguments = *shared, hop.bounds, g, _to_add_to(program, left), right.receive_gradient()[0]
        program.call_with_slopes(name, len(hop.bounds) - 1, kernels.pair_scores_back, *arguments)

    return program.output(scores, hop.edges.ptr[hop.bounds], back)


def similarity_scores(program: Program, hop: Hop, h: Rows) -> Rows:
    """h_j · tanh(h_i) for each edge j→i. The program must be one that does not repeat."""
    ends, own = hop.edges[:2], program.own_rows(hop, h)
    squashed = np.tanh(own.data)
    kernels.edge_products(*ends, 1, h.data, squashed, scores := _per_edge(hop, 1))

    def back(g: ndarray) -> None:
        kernels.gather(*ends, g, 1, h.data, slope := own.receive_gradient()[0])
        slope *= 1 - squashed**2
        kernels.scatter(*ends, g, 1, squashed, True, _to_add_to(program, h))

    return program.output(scores, hop.edges.ptr[hop.bounds], back)


def softmax(program: Program, hop: Hop, scores: Rows, slope: float) -> Rows:
    """Of LeakyReLU(scores), over the edges into each target."""
    shared = hop.edges.ptr, scores.data, slope, matrix(*scores.data.shape)
    program.call(kernels.softmax, *shared)

    def back(g: ndarray) -> None:
        scores.gradient = g
        program.call(kernels.softmax_back, *shared, g)

    return program.output(shared[-1], scores.bounds, back)


def attend(program: Program, hop: Hop, alpha: Rows, z: Rows, heads: int) -> Rows:
    """Σ_{j→i} α_ij z_j, head by head."""
    ends, out = hop.edges[:2], matrix(len(hop.own), z.data.shape[1])
    program.call(kernels.gather, *ends, alpha.data, heads, z.data, out)

    def back(g: ndarray) -> None:
        dz, written = z.receive_gradient()
        program.call(kernels.scatter, *ends, alpha.data, heads, g, written, dz)
        program.call(kernels.edge_products, *ends, heads, z.data, g, alpha.receive_gradient()[0])

    return program.output(out, hop.bounds, back)


def _per_edge(hop: Hop, heads: int) -> ndarray:
    return matrix(len(hop.edges.source), padded(heads))


def _to_add_to(program: Program, rows: Rows) -> ndarray:
    gradient, written = rows.receive_gradient()
    if not written:
        program.call(gradient.fill, 0)
    return gradient
