"""`cgl.models.stacked.Stacked`, as the calls of a `Program`."""

from cgl.engines.compiled.activation import activate
from cgl.engines.compiled.inputs import Inputs
from cgl.engines.compiled.linear import linear
from cgl.engines.compiled.operations import CompiledLayer, Operand, computed
from cgl.engines.compiled.program import Program, Rows


def logits(program: Program, inputs: Inputs) -> Rows:
    """Those of all classes, known or not."""
    return classified(program, inputs.read_out(program, encoded(program, inputs)), inputs.extra)


def classified(program: Program, h: Rows, extra: Rows | None = None) -> Rows:
    """The logits, from the classifier's inputs."""
    first = 0
    if not program.weights.layout.model.headless:
        h, first = linear(program, h, "classify.weight", "classify.bias"), h.data.shape[1]
    if extra:
        h = linear(program, extra, "classify.weight", onto=h, first=first)
    return h


def edge_coefficients(program: Program, inputs: Inputs) -> Rows:
    """TWP's, with a column for each head."""
    layers = _layers(program, inputs)
    gnn = program.weights.layout.model.gnn
    layers = layers[:1] * 2 if inputs.same_edges else layers
    return computed(gnn.edge_coefficients(layers, inputs))


def encoded(program: Program, inputs: Inputs) -> list[Rows]:
    """The nodes' rows after the last layer, or after each if the model joins them."""
    model, hidden = program.weights.layout.model, list[Rows]()
    x: Operand = inputs
    for number, layer in enumerate(_layers(program, inputs), 1):
        x = h = computed(model.gnn.convolve(layer, x))
        if model.gnn.activation and not (model.headless and number == model.depth):
            activate(
                program, h, model.gnn.activation, 0.0 if model.joins_layers else model.dropout.p
            )
        hidden = [*hidden, h] if model.joins_layers else [h]
    return hidden


def _layers(program: Program, inputs: Inputs) -> list[CompiledLayer]:
    return [CompiledLayer(program, f"conv{n}", hop) for n, hop in enumerate(inputs.hops, 1)]
