"""The `torch` engine on subgraphs: shuffled batches of small graphs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from cgl.api.batch import Outputs
from cgl.data.graphs import Graphs, spans
from cgl.engines.model_pool import ModelPool
from cgl.engines.pytorch import TorchEngine
from cgl.models.network import Network
from cgl.settings import Settings


class _Batch(NamedTuple):
    samples: Tensor
    x: Tensor
    edge_index: Tensor
    owner: Tensor


class GraphEngine(TorchEngine):
    """Keeps the samples on the model's device and cuts each epoch's batches there in one go."""

    def __init__(
        self, models: ModelPool, settings: Settings, graphs: Graphs, extra: np.ndarray | None
    ) -> None:
        super().__init__(models, settings, graphs.y, graphs.weight, extra)
        self._graphs, self.batch_size = graphs, settings.training.batch_size
        self._x, self._edges = map(self._tensor, (graphs.x, graphs.edges))

    def _batches(self, order: np.ndarray, size: int) -> Iterator[_Batch]:
        graphs = self._graphs
        nodes, node_owner = spans(graphs.node_ptr, order)
        edges, edge_owner = spans(graphs.edge_ptr, order)
        positions = np.arange(len(order) + 1)
        node_ptr = np.searchsorted(node_owner, positions)
        edge_ptr = np.searchsorted(edge_owner, positions)
        # From a node's row among all samples to its row in its batch.
        shift = (node_ptr - node_ptr[positions // size * size])[:-1] - graphs.node_ptr[order]
        x = self._x[self._tensor(nodes)]
        edge_index = self._edges[:, self._tensor(edges)] + self._tensor(shift[edge_owner])
        samples, owner = self._tensor(order), self._tensor(node_owner % size)
        for start in range(0, len(order), size):
            stop = min(start + size, len(order))
            rows = slice(node_ptr[start], node_ptr[stop])
            links = edge_index[:, edge_ptr[start] : edge_ptr[stop]]
            yield _Batch(samples[start:stop], x[rows], links, owner[rows])

    def _forward(self, model: Any, batch: Any) -> Outputs:
        graph = batch.x, batch.edge_index, batch.owner, len(batch.samples)
        if isinstance(model, Network):
            return model.outputs(lambda network: network.embed(*graph), self._extra_of(batch))
        return Outputs(model(*graph), None)

    def _coefficients(self, model: Any, batch: _Batch) -> Tensor:
        return model.edge_coefficients(batch.x, batch.edge_index)
