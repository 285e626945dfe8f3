"""The `compiled` engine on nodes: one batch of all samples, or on a large graph sampled ones."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy import ndarray

from cgl.api.terms import Lesson, Quantity, State
from cgl.common.arrays import stacked
from cgl.engines.compiled.calls import Calls
from cgl.engines.compiled.engine import CompiledEngine, Pass
from cgl.engines.compiled.layout import Layout
from cgl.engines.compiled.node_inputs import NodeInputs, whole_epochs
from cgl.engines.compiled.program import Program, Rows, Weights
from cgl.engines.hops import Hop, receptive_field
from cgl.engines.interface import Engine, Hooks, Watcher
from cgl.tasks.base import EngineInputs
from cgl.tasks.node.batches import by_graph, fanouts_of, is_sampled
from cgl.tasks.node.samples import NodeSamples

_EDGES_AT_ONCE = 2**21  # in the fields of the single nodes that share a pass, at the worst


class CompiledNodeEngine(CompiledEngine):
    """Nodes of one or more graphs."""

    def __init__(
        self, layout: Layout, inputs: EngineInputs, in_torch: Callable[[], Engine]
    ) -> None:
        settings, parts, extra, tasks, _ = inputs
        super().__init__(layout, settings, parts, tasks, in_torch)
        self._parts: Sequence[NodeSamples] = parts
        self._extra = None if extra is None else np.ascontiguousarray(extra, np.float32)
        self.batch_size = settings.training.batch_nodes if is_sampled(settings, parts) else None
        self._random = np.random.default_rng(0)  # for the neighbourhoods

    def train(
        self,
        state: State,
        lesson: Lesson,
        orders: ndarray,
        seed: int,
        watch: Watcher | None = None,
        hooks: Hooks | None = None,
    ) -> State:
        self._random = np.random.default_rng(seed)
        return super().train(state, lesson, orders, seed, watch, hooks)

    def logits(self, state: State) -> ndarray:
        """Scoring never samples. A graph that is too large for one pass is left to torch."""
        return self._in_torch().logits(state) if self.batch_size else super().logits(state)

    def _epochs(
        self, weights: Weights, record: Pass, after: Calls, orders: ndarray, size: int
    ) -> Iterator[None]:
        if self.batch_size:
            for order in orders:
                for start in range(0, len(order), size):
                    chosen = np.sort(order[start : start + size])
                    record(Program(weights), self._inputs(chosen, self._random))
                    after.run()
                yield
        elif weights.gradient is None:
            record(Program(weights), self._all)
            yield
        else:
            yield from whole_epochs(weights, record, after, orders, self._all)

    def _mean_squares(
        self, weights: Weights, of: Quantity, known: ndarray, order: ndarray, size: int
    ) -> ndarray:
        """Of single nodes only the first few are used. Any other size means that of training."""
        apart, random = size == 1, np.random.default_rng(0)
        if apart:
            order = order[: self._settings.importance_nodes]
            size = max(_EDGES_AT_ONCE // max(each.graph.adjacency.nnz for each in self._parts), 1)
        else:
            size = self.batch_size or len(order)
        squares, record = np.zeros(weights.theta.shape), self._gradient_of(of, known, order)
        for start in range(0, len(order), size):
            chosen = np.sort(order[start : start + size])
            inputs = self._inputs(chosen, random, apart, distinct=of == "topology" and not apart)
            gradient = squares if apart else self._layout.pack({})
            record(Program(weights._replace(gradient=gradient)), inputs)
            if not apart:
                squares += np.square(gradient, dtype=np.float64)
        return squares / len(range(0, len(order), 1 if apart else size))

    @cached_property
    def _all(self) -> NodeInputs:
        return self._inputs(np.arange(len(self)), np.random.default_rng(0))

    def _inputs(
        self,
        chosen: ndarray,
        random: np.random.Generator,
        apart: bool = False,
        distinct: bool = False,
    ) -> NodeInputs:
        """For some samples, in rising order.

        With `apart`, each is a group of its own. With `distinct`, no node counts twice.
        """
        settings, hops, x = self._settings, [], []
        whole = [None] * settings.model.layers
        for graph, nodes, _ in by_graph(self._parts, chosen):
            fanouts = fanouts_of(settings, random) if self.batch_size else whole
            field = receptive_field(graph, np.unique(nodes) if distinct else nodes, fanouts, apart)
            hops.append(field.hops)
            x.append(graph.x[field.inputs])
        layers = [Hop.joined(each, apart) for each in zip(*hops, strict=True)]
        gnn, share = self._layout.model.gnn, 1 if apart else 1 / len(chosen)
        inputs = NodeInputs(gnn, layers, x[0] if len(x) == 1 else stacked(x), chosen, share)
        if self._extra is not None:
            inputs.extra = Rows(self._extra[chosen], layers[-1].bounds, constant=True)
        return inputs
