"""`cgl.tasks.graph.readout`, as the calls of a `Program`. The conventions of `row_kernels` hold."""

import math
from typing import NamedTuple

import numpy as np

from cgl.engines.compiled.activation import activate
from cgl.engines.compiled.calls import Kernel, Matrix
from cgl.engines.compiled.edge_kernels import Entries, span
from cgl.engines.compiled.inputs import Links
from cgl.engines.compiled.linear import aggregate, linear
from cgl.engines.compiled.operations import CompiledLayer
from cgl.engines.compiled.program import Program, Rows
from cgl.engines.compiled.simd import LANES, add_to, if_above, load, splat, store, total, zeros


def read_out(program: Program, pooling: Links, layers: list[Rows]) -> Rows:
    """A row for each graph. `pooling` leads from the nodes to their graphs."""
    model = program.weights.layout.model
    if model.gnn.readout == "gated":
        mixed = _mixed(program, _gated(program, pooling, layers[0]), "gated.mix")
        head = CompiledLayer(program, "gated", pooling)
        return head.normalise(head.copied(mixed), "norm")
    pooled = [aggregate(program, pooling, each) for each in layers]
    return _mixed(program, pooled, "mix") if model.joins_layers else pooled[0]


def _mixed(program: Program, parts: list[Rows], module: str) -> Rows:
    """A linear layer on these matrices side by side, ReLU and dropout."""
    mixed = linear(program, parts[0], f"{module}.weight", f"{module}.bias")
    for number, each in enumerate(parts[1:], 1):
        linear(program, each, f"{module}.weight", onto=mixed, first=number * each.data.shape[1])
    return activate(program, mixed, "relu", program.weights.layout.model.dropout.p)


class _Gates(NamedTuple):
    members: Entries  # the nodes of each graph
    h: Matrix
    gate: Matrix
    offset: Matrix
    shares: Matrix  # [nodes, 1] receives each node's weight in the sum
    tops: Matrix  # [graphs, columns] receives which of a graph's nodes is the first of the largest


def _gated(program: Program, pooling: Links, h: Rows) -> list[Rows]:
    """The gated sum and the maximum."""
    sums, maxima = (program.rows(pooling.size, pooling.bounds, 1, h.width) for _ in range(2))
    weights = program.weight("gated.gate"), program.weight("gated.offset")
    gates = pooling.entries, h, *weights, zeros(len(h.data), 1), zeros(*sums.data.shape)
    program.call(_pool, gates, sums, maxima)

    def back(g: Rows) -> None:
        slopes = (program.cleared(program.slopes(f"gated.{name}")) for name in ("gate", "offset"))
        program.call(_pool_back, gates, g, program.gradient(maxima), program.gradient(h), *slopes)

    return [program.changed(sums, back), maxima]


@Kernel
def _pool(gates: _Gates, sums: Matrix, maxima: Matrix) -> None:
    (ptr, source, _), h, gate, offset, shares, tops = gates
    for graph in range(len(sums)):
        for e in span(ptr, graph):
            product = splat(0.0)
            for c in range(0, h.shape[1], LANES):
                product += load(h, source[e], c) * load(gate, 0, c)
            shares[source[e], 0] = 1 / (1 + np.exp(-total(product) - offset[0, 0]))
        for c in range(0, h.shape[1], LANES):
            summed, largest, top, place = splat(0.0), splat(-math.inf), splat(0.0), splat(0.0)
            for e in span(ptr, graph):
                value = load(h, source[e], c)
                summed += shares[source[e], 0] * value
                top = if_above(value, largest, place, top)
                largest = if_above(value, largest, value, largest)
                place += 1
            store(sums, graph, c, summed)
            store(maxima, graph, c, largest)
            store(tops, graph, c, top)


@Kernel
def _pool_back(
    gates: _Gates, dsums: Matrix, dmaxima: Matrix, dh: Matrix, dgate: Matrix, doffset: Matrix
) -> None:
    (ptr, source, _), h, gate, _, shares, tops = gates
    for graph in range(len(dsums)):
        place = splat(0.0)
        for e in span(ptr, graph):
            node, product = source[e], splat(0.0)
            for c in range(0, h.shape[1], LANES):
                product += load(h, node, c) * load(dsums, graph, c)
            share = shares[node, 0]
            slope = total(product) * share * (1 - share)
            doffset[0, 0] += slope
            for c in range(0, h.shape[1], LANES):
                apart = load(tops, graph, c) - place
                own = if_above(apart * apart, 0.0, 0.0, load(dmaxima, graph, c))
                store(dh, node, c, own + share * load(dsums, graph, c) + slope * load(gate, 0, c))
                add_to(dgate, 0, c, slope * load(h, node, c))
            place += 1
