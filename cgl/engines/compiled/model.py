"""`cgl.models.stacked.Stacked`, as the calls of a `Program`."""

from cgl.engines.compiled.activation import activate
from cgl.engines.compiled.inputs import Inputs
from cgl.engines.compiled.linear import aggregate, linear
from cgl.engines.compiled.operations import CompiledLayer, Operand, computed
from cgl.engines.compiled.pair_readout import projected, read_out
from cgl.engines.compiled.program import Program, Rows


def logits(program: Program, inputs: Inputs) -> Rows:
    """Those of all classes, known or not."""
    h = encoded(program, inputs)
    if inputs.ends is not None:
        h = read_out(program, projected(program, h), inputs.ends)
    return classified(program, h, inputs.extra)


def classified(program: Program, h: Rows, extra: Rows | None = None) -> Rows:
    """The logits, from the classifier's inputs."""
    first = 0
    if not program.weights.layout.model.headless:
        h, first = linear(program, h, "classify.weight", "classify.bias"), h.data.shape[1]
    if extra:
        h = linear(program, extra, "classify.weight", onto=h, first=first)
    return h


def edge_coefficients(program: Program, inputs: Inputs) -> Rows:
    """TWP's, with a column for each head. All layers of a subgraph have the same edges."""
    layers = _layers(program, inputs)
    gnn = program.weights.layout.model.gnn
    return computed(gnn.edge_coefficients(layers[:1] * 2 if inputs.pooling else layers, inputs))


def encoded(program: Program, inputs: Inputs) -> Rows:
    """A row for each node or subgraph."""
    model, hidden = program.weights.layout.model, list[Rows]()
    x: Operand = inputs
    for number, layer in enumerate(_layers(program, inputs), 1):
        x = h = computed(model.gnn.convolve(layer, x))
        if not (model.headless and number == model.depth):
            activate(program, h, model.gnn.activation, 0.0 if model.sums else model.dropout.p)
        hidden = [*hidden, h] if model.sums else [h]
    if inputs.pooling is None:
        return h
    pooled = [aggregate(program, inputs.pooling, each) for each in hidden]
    if not model.sums:
        return pooled[0]
    mixed = linear(program, pooled[0], "mix.weight", "mix.bias")
    for number, each in enumerate(pooled[1:], 1):
        linear(program, each, "mix.weight", onto=mixed, first=number * each.data.shape[1])
    return activate(program, mixed, "relu", model.dropout.p)


def _layers(program: Program, inputs: Inputs) -> list[CompiledLayer]:
    return [CompiledLayer(program, f"conv{n}", hop) for n, hop in enumerate(inputs.hops, 1)]
