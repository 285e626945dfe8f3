"""`cgl.models.nodes.NodeGNN`, as the layers of a `Program`."""

from numpy import ndarray

from cgl.engines.compiled.attention import SLOPE
from cgl.engines.compiled.nodes import attention
from cgl.engines.compiled.nodes.field import Field, Hop
from cgl.engines.compiled.nodes.program import Program, Rows
from cgl.engines.compiled.nodes.row_kernels import ELU, IDENTITY, RELU
from cgl.settings import ModelSettings

_EDGE_COST = 8  # following an edge takes about as long as this many rows of a dense product


class Network:
    """Adds the model that `settings` describe to a program, on the nodes of a field."""

    def __init__(self, settings: ModelSettings, program: Program, field: Field) -> None:
        self._settings, self._program, self._hops = settings, program, field.hops
        self._x = Rows(field.x, field.hops[0].input_bounds, constant=True)
        self._attends = settings.gnn in ("gat", "gatv2")

    def logits(self, extra: ndarray | None) -> Rows:
        """Those of all classes, known or not. `extra` holds the classifier's further inputs."""
        program, h, headless = self._program, self._x, self._settings.headless
        for number in range(1, len(self._hops) + 1):
            h = self._layer(number, h)
        own = 0 if headless else h.data.shape[1]
        z = h if headless else program.linear(h, "classify.weight", slice(own))
        if extra is not None:
            further = Rows(extra, h.bounds, constant=True)
            z = program.add(z, program.linear(further, "classify.weight", slice(own, None)))
        return z if headless else program.activate(z, "classify.bias")

    def edge_coefficients(self) -> tuple[Rows, int]:
        """TWP's, as `Block.edge_coefficients` defines them, and the number of their heads."""
        program, gnn, (hop, *later) = self._program, self._settings.gnn, self._hops
        if self._attends:
            return self._attention(1, self._x)[0], self._heads(1)
        if gnn == "gin" and later:
            hop, h, slope = later[0], self._layer(1, self._x), 1.0
        else:
            name = {"gcn": "lin", "sage": "lin_l", "gin": "nn.0"}[gnn]
            h, slope = program.linear(self._x, f"conv1.{name}.weight"), SLOPE
        return attention.softmax(
            program, hop, attention.similarity_scores(program, hop, h), slope
        ), 1

    def _layer(self, number: int, x: Rows) -> Rows:
        """A convolution, and the activation and dropout after it."""
        program, settings = self._program, self._settings
        conv, hop, heads = f"conv{number}", self._hops[number - 1], self._heads(number)
        if self._attends:
            z, bias = attention.attend(program, hop, *self._attention(number, x), heads), "bias"
        elif settings.gnn == "gcn":
            z, bias = self._convolved(hop, x, f"{conv}.lin.weight"), "bias"
        elif settings.gnn == "sage":
            own = program.linear(program.own_rows(hop, x), f"{conv}.lin_r.weight")
            z = program.add(self._convolved(hop, x, f"{conv}.lin_l.weight"), own)
            bias = "lin_l.bias"
        else:
            z = self._convolved(hop, x, f"{conv}.nn.0.weight")
            z = program.activate(z, f"{conv}.nn.0.bias")
            z = program.normalise(z, f"{conv}.nn.1.weight", settings.width)
            z = program.activate(z, f"{conv}.nn.1.bias", RELU)
            z, bias = program.linear(z, f"{conv}.nn.3.weight"), "nn.3.bias"
        if settings.headless and number == len(self._hops):
            return program.activate(z, f"{conv}.{bias}", IDENTITY)
        kind, shape = ELU if self._attends else RELU, (heads, settings.width)
        return program.activate(z, f"{conv}.{bias}", kind, float(settings.dropout), shape)

    def _convolved(self, hop: Hop, x: Rows, name: str) -> Rows:
        """A x W, in whichever order is less work. Aggregating would fill in sparse features."""
        program, (inputs, outputs) = self._program, self._program.weight(name).shape
        edges = _EDGE_COST * len(hop.edges.source)
        aggregating_first = edges * inputs + len(hop.own) * inputs * outputs
        projecting_first = edges * outputs + x.data.shape[0] * inputs * outputs
        once_for_all = x.constant and program.repeats
        if isinstance(x.data, ndarray) and (once_for_all or aggregating_first <= projecting_first):
            return program.linear(program.aggregate(hop, x), name)
        return program.aggregate(hop, program.linear(x, name))

    def _attention(self, number: int, x: Rows) -> tuple[Rows, Rows]:
        """The attention of each edge, and the message of each input."""
        program, conv = self._program, f"conv{number}"
        hop, heads = self._hops[number - 1], self._heads(number)
        if self._settings.gnn == "gat":
            z = program.linear(x, f"{conv}.lin.weight")
            scores = attention.gat_scores(program, hop, z, conv, heads)
            return attention.softmax(program, hop, scores, SLOPE), z
        left, right = (
            program.activate(program.linear(rows, f"{conv}.{side}.weight"), f"{conv}.{side}.bias")
            for side, rows in (("lin_l", x), ("lin_r", program.own_rows(hop, x)))
        )
        scores = attention.gatv2_scores(program, hop, left, right, conv, heads)
        return attention.softmax(program, hop, scores, 1.0), left

    def _heads(self, number: int) -> int:
        return self._settings.heads if self._attends and number < len(self._hops) else 1
