"""Nodes of a large graph as the inputs of a pass, and full-batch training on them."""

from collections.abc import Iterator

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from cgl.engines.compiled.calls import Calls
from cgl.engines.compiled.edge_kernels import Entries
from cgl.engines.compiled.engine import Pass
from cgl.engines.compiled.inputs import Inputs, Links, SparseRows, aggregated
from cgl.engines.compiled.program import Program, Rows, Weights
from cgl.engines.hops import Hop
from cgl.gnns import GNN


class NodeInputs(Inputs):
    """Some nodes with their receptive fields, whose hops lie side by side for several graphs."""

    def __init__(
        self, gnn: GNN, hops: list[Hop], x: ndarray | csr_array, samples: ndarray, share: float
    ) -> None:
        self.hops = [_links(hop, gnn) for hop in hops]
        self.samples = samples.astype(np.int32)
        self.shares = np.full((len(samples), 1), share, np.float32)
        self._x = np.ascontiguousarray(x, np.float32) if isinstance(x, ndarray) else x.tocsr()
        self._bounds = hops[0].input_bounds

    @property
    def shape(self) -> tuple[int, int] | None:
        return self._x.shape if isinstance(self._x, ndarray) else None

    def features(self) -> Rows | SparseRows:
        return _constant(self._x, self._bounds)

    def own_features(self, bounds: ndarray) -> Rows | SparseRows:
        return _constant(self._x[self.hops[0].own], bounds)

    def aggregated_features(self) -> Rows:
        return Rows(aggregated(self.hops[0].entries, self._x), self.hops[0].bounds, constant=True)


def whole_epochs(
    weights: Weights, record: Pass, after: Calls, orders: ndarray, inputs: Inputs
) -> Iterator[None]:
    """One step on all samples for each order, with a pass that is recorded once."""
    program, count = Program(weights, repeats=True), len(inputs.samples)
    record(program, inputs)
    for epoch, order in enumerate(orders):
        if epoch == 0 or orders.strides[0]:  # it may leave samples out, or repeat them
            inputs.shares[:, 0] = np.bincount(order, minlength=count) / len(order)
        program.before.run()
        program.calls.run()
        after.run()
        yield


def _links(hop: Hop, gnn: GNN) -> Links:
    weights = np.empty(0, np.float32) if gnn.has_attention else hop.weights(gnn)
    entries = Entries(hop.ptr, hop.source, weights[:, None])
    return Links(entries, hop.own, hop.bounds, hop.ptr[hop.bounds], attending=hop.bounds)


def _constant(x: ndarray | csr_array, bounds: ndarray) -> Rows | SparseRows:
    return Rows(x, bounds, constant=True) if isinstance(x, ndarray) else SparseRows(x, bounds)
