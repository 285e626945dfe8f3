"""The operations that read the features of edges. They write out a row for each edge."""

from typing import cast

import numpy as np

from cgl.engines.compiled import edge_kernels, row_kernels
from cgl.engines.compiled.activation import activate
from cgl.engines.compiled.edge_kernels import Entries
from cgl.engines.compiled.inputs import Links
from cgl.engines.compiled.linear import linear
from cgl.engines.compiled.program import Program, Rows


def by_edge(links: Links) -> Entries:
    """The same entries, for a matrix that has a row for each edge."""
    return links.entries._replace(source=np.arange(len(links.entries.source), dtype=np.int32))


def edge_messages(
    program: Program, links: Links, h: Rows, weight: str, bias: str | None = None
) -> Rows:
    """h_j + e_ij W + b for each edge. The rows of h must be padded."""
    out, count = linear(program, cast(Rows, links.edge_x), weight, bias), len(links.entries.source)
    sources = Entries(np.arange(count + 1), links.entries.source, np.ones((count, 1), np.float32))
    program.call(edge_kernels.gather, sources, 1, h, out, out)

    def back(g: Rows) -> None:
        program.call(edge_kernels.scatter, sources, 1, g, program.gradient_to_add_to(h))

    return out if h.constant else program.changed(out, back)


def rectified_sum(program: Program, links: Links, x: Rows, weight: str, bias: str) -> Rows:
    """`Layer.rectified_sum`."""
    sent = activate(program, edge_messages(program, links, x, weight, bias), "relu", dropout=0.0)
    out, entries = program.rows(links.size, links.bounds, 1, sent.width), by_edge(links)
    program.call(edge_kernels.gather, entries, 1, sent, x, out)

    def back(g: Rows) -> None:
        program.call(edge_kernels.scatter, entries, 1, g, program.gradient_to_add_to(sent))
        if not x.constant:
            program.call(row_kernels.add, g, program.gradient_to_add_to(x))

    return program.computed(out, back)
