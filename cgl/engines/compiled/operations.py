"""The operations of `cgl.gnns.base.Layer` as calls to kernels, each with its way back."""

import numpy as np
from numpy import ndarray

from cgl.engines.compiled import edge_kernels, norm_kernels, row_kernels
from cgl.engines.compiled.activation import activate, added_relus
from cgl.engines.compiled.edge_features import by_edge, edge_messages, rectified_sum
from cgl.engines.compiled.inputs import Inputs, Links, SparsePiece, SparseRows
from cgl.engines.compiled.linear import aggregate, linear
from cgl.engines.compiled.narrow import Deferred, attend, times
from cgl.engines.compiled.program import Program, Rows
from cgl.engines.compiled.simd import zeros
from cgl.gnns.base import SLOPE, Activation

_EDGE_COST = 8  # following an edge takes about as long as this many rows of a dense product
_LONG_ROW = 128  # rows of this length leave the cache, and following an edge takes twice as long

#: Only the first layer meets the other four, which are its features and its messages.
Operand = Rows | SparseRows | SparsePiece | Inputs | Deferred


class CompiledLayer:
    """Adds the operations of one convolution to a program."""

    def __init__(self, program: Program, conv: str, links: Links) -> None:
        self._program, self._conv, self._links = program, conv, links
        self.has_edge_features = links.edge_x is not None

    def linear(
        self, x: Operand, weight: str, bias: str | None = None, onto: Operand | None = None
    ) -> Rows:
        x = x.features_to_multiply() if isinstance(x, Inputs) else x
        x = x if isinstance(x, SparseRows | SparsePiece) else computed(x)
        start = None if onto is None else computed(onto)
        return linear(self._program, x, self._named(weight), bias and self._named(bias), start)

    def propagate(self, x: Operand, weight: str, bias: str | None = None) -> Rows:
        program, links = self._program, self._links
        if not self._aggregates_first(x, program.weight(self._named(weight)).shape[1]):
            return aggregate(program, links, self.linear(x, weight), bias and self._named(bias))
        if isinstance(x, Inputs):
            return self.linear(x.aggregated_features(), weight, bias)
        return self.linear(aggregate(program, links, computed(x)), weight, bias)

    def rectified_sum(self, x: Operand, weight: str, bias: str) -> Rows:
        rows = computed(x.features() if isinstance(x, Inputs) else x)
        return rectified_sum(self._program, self._links, rows, *map(self._named, (weight, bias)))

    def targets(self, x: Operand) -> Operand:
        return x if self._links.own is None else self._picked(x, self._links.bounds)

    def normalise(self, h: Operand, module: str) -> Rows:
        program, z, name = self._program, computed(h), self._named(module)
        norm: norm_kernels.BatchNorm | norm_kernels.LayerNorm
        if f"{name}.module.running_mean" in program.weights.layout.places:
            name = f"{name}.module"
            parts = "weight", "bias", "running_mean", "running_var", "num_batches_tracked"
            scale, shift, *statistics = (program.weight(f"{name}.{part}") for part in parts)
            inverse, training = zeros(*scale.shape), program.weights.random is not None
            norm = norm_kernels.BatchNorm._make([scale, shift, inverse, *statistics, training])
            forward, backward = norm_kernels.batch_norm, norm_kernels.batch_norm_back
        else:
            scale, shift = program.weight(f"{name}.weight"), program.weight(f"{name}.bias")
            real = (np.arange(scale.size) < z.width).astype(np.float32)[None]
            norm = norm_kernels.LayerNorm(scale, shift, zeros(len(z.data), 1), real, z.width)
            forward, backward = norm_kernels.layer_norm, norm_kernels.layer_norm_back
        out = program.rows(len(z.data), z.bounds, 1, z.width)
        inner_bias, z.bias, out.bias = z.bias, None, f"{name}.bias"
        program.call(forward, z, norm, out)

        def back(g: Rows) -> None:
            if out.bias:
                program.call(row_kernels.bias_back, g, *program.vector_slopes(out.bias, out))
            z.gradient, dbias = g, program.vector_slopes(inner_bias, z)[1]
            program.call(backward, z, norm, g, *program.vector_slopes(f"{name}.weight", z), dbias)

        return program.changed(out, back)

    def activate(self, h: Operand, kind: Activation) -> Rows:
        return activate(self._program, computed(h), kind, dropout=0.0)

    def added_relus(self, first: Operand, second: Operand) -> Rows:
        return added_relus(self._program, computed(first), computed(second))

    def copied(self, h: Rows) -> Rows:
        """For an operation that would overwrite what the way back has to read."""
        return computed(self._picked(h, h.bounds))

    def messages(self, x: Operand, weight: str, bias: str | None = None) -> Rows | Deferred:
        program, name = self._program, self._named(weight)
        if isinstance(x, Inputs) and x.shape and not bias and not program.by_group:
            place = program.weights.layout.places[name]
            if x.shape[1] < place.width and place.heads > 1:
                return Deferred(x, name)
        return self.linear(x, weight, bias)

    def queries(self, x: Operand, weight: str, bias: str | None = None) -> Rows:
        return self.linear(self._picked(x, self._links.attending), weight, bias)

    def additive_scores(self, messages: Operand, of_source: str, of_target: str) -> Rows:
        program, links = self._program, self._links
        if isinstance(messages, Deferred):  # aᵀ(x W) = x (W a)
            x, w = messages.x, program.weight_rows(messages.weight)
            own = computed(messages.inputs.own_features(links.attending))
            sent, taken = (
                times(program, rows, self._head_products(w, _all_rows(w), w.bounds, vector))
                for rows, vector in ((x, of_source), (own, of_target))
            )
        else:
            z = computed(messages)
            sent = self._head_products(z, _all_rows(z), z.bounds, of_source)
            taken = self._head_products(z, self._own(z), links.attending, of_target)
        scores = self._per_edge(sent.width)
        program.call(edge_kernels.pair_sums, links.entries, sent, taken, scores)

        def back(g: Rows) -> None:
            slopes = program.gradient_to_add_to(sent), program.gradient(taken)
            program.call(edge_kernels.pair_sums_back, links.entries, g, *slopes)

        return program.changed(scores, back)

    def edge_scores(self, weight: str, vector: str, onto: Operand) -> Rows:
        program, scores = self._program, computed(onto)
        w = program.weight_rows(self._named(weight))
        by_feature = self._head_products(w, _all_rows(w), w.bounds, vector)
        term = times(program, computed(self._links.edge_x), by_feature)
        program.call(row_kernels.add, term, scores)

        def back(g: Rows) -> None:
            term.gradient = g

        return program.changed(scores, back)

    def pair_scores(self, messages: Operand, queries: Operand, vector: str, of_edges: str) -> Rows:
        program, name = self._program, self._named(vector)
        if isinstance(messages, Deferred):
            messages = times(program, messages.x, program.weight_rows(messages.weight))
        left, right = computed(messages), computed(queries)
        entries = self._links.entries
        if self.has_edge_features:
            left = edge_messages(program, self._links, left, self._named(of_edges))
            entries = by_edge(self._links)
        pairs = entries, left, right, program.weight(name), left.heads, SLOPE
        scores = self._per_edge(left.heads)
        program.call(edge_kernels.pair_scores, pairs, scores)

        def back(g: Rows) -> None:
            slopes = program.gradient_to_add_to(left), program.gradient(right)
            by_vector = program.vector_slopes(name, right)
            program.call(edge_kernels.pair_scores_back, pairs, g, *slopes, *by_vector)

        return program.changed(scores, back)

    def similarities(self, h: Operand) -> Rows:
        program, links, z = self._program, self._links, computed(h)
        squashed, scores = computed(self._picked(z, links.attending)), self._per_edge(1)
        program.call(row_kernels.tanh, squashed)
        ends = links.entries, links.attending
        program.call(edge_kernels.edge_products, *ends, 1, z, squashed, scores)

        def back(g: Rows) -> None:
            entries, slope = links.entries._replace(values=g.data), program.gradient(squashed)
            program.call(edge_kernels.gather, entries, 1, z, program.bias(None, slope), slope)
            program.call(row_kernels.tanh_back, squashed, slope)
            program.call(edge_kernels.scatter, entries, 1, squashed, program.gradient_to_add_to(z))

        return program.changed(scores, back)

    def softmax(self, scores: Operand, slope: float = 1.0) -> Rows:
        program, given = self._program, computed(scores)
        alpha = self._per_edge(given.width)
        shared = self._links.entries.ptr, self._links.attending, given, slope, alpha
        program.call(edge_kernels.softmax, *shared)

        def back(g: Rows) -> None:
            given.gradient = g
            program.call(edge_kernels.softmax_back, *shared, g)

        return program.changed(alpha, back)

    def attend(self, attention: Operand, messages: Operand, bias: str) -> Rows:
        program, links = self._program, self._links
        if isinstance(messages, Deferred):
            return attend(program, links, computed(attention), messages, self._named(bias))
        alpha, z = computed(attention), computed(messages)
        entries = links.entries._replace(values=alpha.data)
        out = program.rows(links.size, links.bounds, z.heads, z.width)
        start = program.bias(self._named(bias), out)
        program.call(edge_kernels.gather, entries, z.heads, z, start, out)

        def back(g: Rows) -> None:
            program.call(edge_kernels.scatter, entries, z.heads, g, program.gradient_to_add_to(z))
            ends = entries, links.attending
            program.call(edge_kernels.edge_products, *ends, z.heads, z, g, program.gradient(alpha))

        return program.computed(out, back)

    def _aggregates_first(self, x: Operand, outputs: int) -> bool:
        """Whether (A x) W is less work than A (x W). Aggregating would fill in sparse features."""
        if (shape := x.shape if isinstance(x, Inputs) else computed(x).data.shape) is None:
            return False
        if isinstance(x, Inputs) and self._program.repeats:
            return True
        (count, inputs), edges = shape, _EDGE_COST * len(self._links.entries.source)
        edges *= 2 if inputs >= _LONG_ROW else 1
        aggregating_first = edges * inputs + self._links.size * inputs * outputs
        return aggregating_first <= edges * outputs + count * inputs * outputs

    def _picked(self, x: Operand, bounds: ndarray) -> Rows | SparseRows:
        """A copy of the own rows of the first targets."""
        if isinstance(x, Inputs):
            return x.own_features(bounds)
        program, z = self._program, computed(x)
        own, out = self._own(z), program.rows(self._links.size, bounds, z.heads, z.width)
        program.call(row_kernels.pick, z, own, out)

        def back(g: Rows) -> None:
            program.call(row_kernels.pick_back, g, own, program.gradient_to_add_to(z))

        return program.computed(out, back)

    def _head_products(self, z: Rows, rows: ndarray, bounds: ndarray, vector: str) -> Rows:
        program, name = self._program, self._named(vector)
        out = program.rows(len(rows), bounds, 1, z.heads)
        shared = z, rows, program.weight(name), z.heads
        program.call(edge_kernels.head_products, *shared, out)

        def back(g: Rows) -> None:
            slopes = program.gradient_to_add_to(z), *program.vector_slopes(name, out)
            program.call(edge_kernels.head_products_back, *shared, g, *slopes)

        return program.changed(out, back)

    def _own(self, z: Rows) -> ndarray:
        return _all_rows(z) if self._links.own is None else self._links.own

    def _per_edge(self, heads: int) -> Rows:
        links = self._links
        return self._program.rows(len(links.entries.source), links.edge_bounds, 1, heads)

    def _named(self, weight: str) -> str:
        return f"{self._conv}.{weight}"


def computed(operand: Operand | None) -> Rows:
    """The rows that an operation has returned."""
    if not isinstance(operand, Rows):
        raise TypeError("this operation cannot read features")
    return operand


def _all_rows(z: Rows) -> ndarray:
    return np.arange(len(z.data), dtype=np.int32)
