"""The `compiled` engine on pairs of nodes, which all train in one batch."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy import ndarray

from cgl.api.terms import Quantity, State
from cgl.common.arrays import stacked
from cgl.engines.compiled import model
from cgl.engines.compiled.calls import Calls
from cgl.engines.compiled.engine import KNOWN, CompiledEngine, Pass
from cgl.engines.compiled.layout import Layout
from cgl.engines.compiled.node_inputs import NodeInputs, whole_epochs
from cgl.engines.compiled.program import Program, Rows, Weights
from cgl.engines.hops import Hop, receptive_field
from cgl.engines.interface import Engine
from cgl.tasks.base import EngineInputs
from cgl.tasks.link.batches import IMPORTANCE_PAIRS, ends_of
from cgl.tasks.link.compiled_readout import projected, read_out
from cgl.tasks.link.samples import PairSamples

_SCORED_AT_ONCE = 2**11  # pairs, whose rows then stay in the processor's cache
_TRAINED_AT_ONCE = 2**19  # pairs, each of which takes about a kilobyte in a pass


class PairInputs(NodeInputs):
    """The nodes that some pairs join."""

    ends: ndarray  # [2, pairs] int32: the rows of each source and target

    def read_out(self, program: Program, layers: list[Rows]) -> Rows:
        return read_out(program, projected(program, layers[-1]), self.ends)


class CompiledPairEngine(CompiledEngine):
    """Pairs of one or more graphs."""

    batch_size = None

    def __init__(
        self, layout: Layout, inputs: EngineInputs, in_torch: Callable[[], Engine]
    ) -> None:
        super().__init__(layout, inputs.settings, inputs.sets, None, in_torch)
        self._samples = PairSamples.joined(inputs.sets)

    def logits(self, state: State) -> ndarray:
        """The nodes are embedded once, and the pairs pass through one small buffer."""
        weights, inputs = Weights(self._layout, self._layout.pack_state(state)), self._all
        once, each_piece = Program(weights), Program(weights, repeats=True)
        nodes = projected(once, model.encoded(once, inputs)[-1])
        ends = np.zeros((2, _SCORED_AT_ONCE), np.int32)
        z = model.classified(each_piece, read_out(each_piece, nodes, ends)).data
        known = state[KNOWN].astype(bool)
        out = np.empty((len(known), len(self)), np.float32)
        for start in range(0, len(self), _SCORED_AT_ONCE):
            piece = slice(start, start + _SCORED_AT_ONCE)
            count = min(_SCORED_AT_ONCE, len(self) - start)
            ends[:, :count] = inputs.ends[:, piece]
            each_piece.calls.run()
            out[:, piece] = z[:count, : len(known)].T
        out[~known] = -np.inf
        return out.T

    def _epochs(
        self, weights: Weights, record: Pass, after: Calls, orders: ndarray, size: int
    ) -> Iterator[None]:
        if len(self) <= _TRAINED_AT_ONCE or weights.gradient is None:
            yield from whole_epochs(weights, record, after, orders, self._all)
            return
        for order in orders:  # still one step on all pairs, whose gradient is added up by stage
            shares, total = (
                np.bincount(order, minlength=len(self)) / len(order),
                self._layout.pack({}),
            )
            for inputs in self._by_stage:
                inputs.shares[:, 0], own = shares[inputs.samples], self._layout.pack({})
                record(Program(weights._replace(gradient=own)), inputs)
                total += own
            weights.gradient[:] = total
            after.run()
            yield

    def _mean_squares(
        self, weights: Weights, of: Quantity, known: ndarray, order: ndarray, size: int
    ) -> ndarray:
        """Of single pairs only the first few are used. Any other size means all at once."""
        batches = order[:IMPORTANCE_PAIRS, None] if size == 1 else order[None]
        squares, record = np.zeros(weights.theta.shape), self._gradient_of(of, known, order)
        for chosen in batches:
            gradient = self._layout.pack({})
            record(Program(weights._replace(gradient=gradient)), self._inputs(np.sort(chosen)))
            squares += np.square(gradient, dtype=np.float64)
        return squares / len(batches)

    @cached_property
    def _all(self) -> PairInputs:
        return self._inputs(np.arange(len(self)))

    @cached_property
    def _by_stage(self) -> list[PairInputs]:
        stages = self._samples.stages
        return [self._inputs(np.flatnonzero(stages == each)) for each in np.unique(stages)]

    def _inputs(self, chosen: ndarray) -> PairInputs:
        """For some samples, in rising order."""
        ends, whole = ends_of(self._samples, chosen), [None] * self._settings.model.layers
        hops, x = [], []
        for graph, nodes in ends.by_graph:
            field = receptive_field(graph, nodes, whole)
            hops.append(field.hops)
            x.append(graph.x[field.inputs])
        layers = [Hop.joined(each, apart=False) for each in zip(*hops, strict=True)]
        inputs = PairInputs(self._layout.model.gnn, layers, stacked(x), chosen, 1 / len(chosen))
        inputs.ends = ends.rows
        return inputs
