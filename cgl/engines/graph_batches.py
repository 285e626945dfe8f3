"""The `torch` engine on the phishing benchmark: shuffled batches of small graphs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cgl.engines.pytorch import TorchEngine
from cgl.graphs import Graphs, spans
from cgl.settings import Settings


class _Batch(NamedTuple):
    samples: Tensor
    x: Tensor
    edge_index: Tensor
    owner: Tensor


class GraphEngine(TorchEngine):
    """Keeps the samples on the model's device and cuts each epoch's batches there in one go."""

    def __init__(self, model: torch.nn.Module, settings: Settings, graphs: Graphs) -> None:
        super().__init__(model, settings, graphs.y, graphs.weight)
        self._graphs = graphs
        self._x, self._edges = map(self._tensor, (graphs.x, graphs.edges))

    def subset(self, chosen: np.ndarray) -> "GraphEngine":
        return GraphEngine(self._model, self._settings, self._graphs[np.sort(chosen)])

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

    def _forward(self, batch: _Batch) -> Tensor:
        return self._model(batch.x, batch.edge_index, batch.owner, len(batch.samples))

    def _coefficients(self, batch: _Batch) -> Tensor:
        return self._model.edge_coefficients(batch.x, batch.edge_index)
