"""The `torch` engine on subgraphs: shuffled batches of small graphs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor, nn

from cgl.api.batch import Outputs
from cgl.common.arrays import spans
from cgl.engines.blocks import is_stock
from cgl.engines.model_pool import ModelPool
from cgl.engines.pytorch import TorchEngine
from cgl.models.edges import EdgeList
from cgl.models.network import Encoding, Network
from cgl.tasks.base import EngineInputs
from cgl.tasks.graph.samples import Graphs


class Subgraphs(NamedTuple):
    """Those of one step, as one graph."""

    samples: Tensor
    x: Tensor
    edge_index: Tensor
    owner: Tensor  # the subgraph of each node
    edges: dict[str, Tensor]  # `edge_attr`, if the model reads it
    real: Tensor | None = None  # which samples are no padding, if there is any


class GraphEngine(TorchEngine):
    """Keeps the samples on the model's device and cuts each epoch's batches there in one go."""

    def __init__(self, models: ModelPool, inputs: EngineInputs) -> None:
        settings, graphs = inputs.settings, Graphs.joined(inputs.sets)
        super().__init__(models, settings, [graphs], inputs.extra)
        self._graphs, self.batch_size = graphs, settings.training.batch_size
        self._x, self._edges = map(self._tensor, (graphs.x, graphs.edges))
        self._edge_x = None
        if inputs.edge_width:  # with a last row of zeros, for padding
            padded = np.pad(graphs.edge_features(inputs.edge_width), [(0, 1), (0, 0)])
            self._edge_x = self._tensor(padded)
        self._tasks = None if inputs.class_tasks is None else self._tensor(inputs.class_tasks)

    def _batches(self, order: np.ndarray, size: int) -> Iterator[Subgraphs]:
        graphs = self._graphs
        nodes, node_owner = spans(graphs.node_ptr, order)
        edges, edge_owner = spans(graphs.edge_ptr, order)
        positions = np.arange(len(order) + 1)
        node_ptr = np.searchsorted(node_owner, positions)
        edge_ptr = np.searchsorted(edge_owner, positions)
        # From a node's row among all samples to its row in its batch.
        shift = (node_ptr - node_ptr[positions // size * size])[:-1] - graphs.node_ptr[order]
        x = self._x[self._tensor(nodes)]
        edge_rows = self._tensor(edges)
        edge_index = self._edges[:, edge_rows] + self._tensor(shift[edge_owner])
        samples, owner = self._tensor(order), self._tensor(node_owner % size)
        for start in range(0, len(order), size):
            stop = min(start + size, len(order))
            rows = slice(node_ptr[start], node_ptr[stop])
            links = slice(edge_ptr[start], edge_ptr[stop])
            features = self._edge_features(edge_rows[links])
            yield Subgraphs(
                samples[start:stop], x[rows], edge_index[:, links], owner[rows], features
            )

    def _edge_features(self, rows: Tensor) -> dict[str, Tensor]:
        return {} if self._edge_x is None else {"edge_attr": self._edge_x.index_select(0, rows)}

    def _forward(self, model: nn.Module, batch: Subgraphs) -> Outputs:
        return outputs_on(model, batch, len(batch.samples), self._extra_of(batch))

    def _coefficients(self, model: Network, batch: Subgraphs) -> Tensor:
        return model.edge_coefficients(batch.x, batch.edge_index, **batch.edges)


def outputs_on(model: nn.Module, batch: Subgraphs, graphs: int, extra: Tensor | None) -> Outputs:
    """What any model makes of a batch whose nodes belong to this many `graphs`."""
    x, pooling = batch.x, (batch.owner, graphs)
    if not isinstance(model, Network):
        return Outputs(model(x, batch.edge_index, *pooling, **batch.edges), None)

    def encode(network: Network) -> Encoding:
        if is_stock(network):
            edges = EdgeList(x, batch.edge_index, **batch.edges)
            return network.encode_on(x, [edges] * network.depth, *pooling)
        return network.encode(x, batch.edge_index, *pooling, **batch.edges)

    return model.outputs(encode, extra)
