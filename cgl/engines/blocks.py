"""The part of a graph that some nodes depend on, cut out so that torch computes no more."""

from collections.abc import Sequence
from functools import cached_property
from typing import TypeGuard

import numpy as np
import torch
from torch import Tensor, nn

from cgl.common.sparse import Sparse, constant, tensor
from cgl.engines.hops import Fanout, Hop, hop_into, receptive_field
from cgl.gnns import GNN
from cgl.graphs.node_graph import NodeGraph
from cgl.models.edges import TorchEdges
from cgl.models.network import Encoding, Network
from cgl.models.operations import dense
from cgl.models.stacked import Stacked


def is_stock(model: nn.Module) -> TypeGuard[Stacked]:
    """Whether its layers are built-in ones, whose reach and arithmetic are known."""
    return isinstance(model, Stacked) and model.is_stock


class HopEdges(TorchEdges):
    """A hop on a device. It keeps what it has made of `features`, which need no weights."""

    def __init__(
        self, hop: Hop, device: torch.device, features: Tensor | Sparse | None = None
    ) -> None:
        self.size, self._hop, self._device, self._features = len(hop.own), hop, device, features
        self._own = tensor(hop.own.astype(np.int64), device)
        self._matrices: dict[str, Sparse] = {}
        self._aggregated: dict[str, Tensor] = {}

    @cached_property
    def ends(self) -> tuple[Tensor, Tensor]:
        source, target = self._hop.source.astype(np.int64), self._hop.target
        return tensor(source, self._device), tensor(target, self._device)

    def aggregate(self, gnn: GNN, x: Tensor) -> Tensor:
        if gnn.name not in self._matrices:
            self._matrices[gnn.name] = Sparse(self._hop.matrix(gnn), self._device)
        if x is not self._features:
            return self._matrices[gnn.name] @ x
        if gnn.name not in self._aggregated:
            self._aggregated[gnn.name] = self._matrices[gnn.name] @ x
        return self._aggregated[gnn.name]

    def targets(self, x: Tensor | Sparse) -> Tensor | Sparse:
        return self._own_features if x is self._features else self._rows(x)

    @cached_property
    def _own_features(self) -> Tensor | Sparse:
        assert self._features is not None
        return self._rows(self._features)

    def _rows(self, x: Tensor | Sparse) -> Tensor | Sparse:
        return x.rows(self._hop.own) if isinstance(x, Sparse) else x.index_select(0, self._own)


class Block:
    """Some nodes of a graph, with the rings of neighbours that a model reads, on a device.

    `fanouts` thins the rings, with one entry for each layer, the innermost ring first.
    """

    def __init__(
        self, graph: NodeGraph, nodes: np.ndarray, device: torch.device, fanouts: Sequence[Fanout]
    ) -> None:
        self._graph, self._nodes, self._device, self._fanouts = graph, nodes, device, fanouts
        self._by_depth: dict[int, tuple[Tensor | Sparse, list[HopEdges]]] = {}

    def encode(self, model: Network) -> Encoding:
        """The nodes' rows of what `model` makes of the whole graph."""
        if not is_stock(model):  # a user's layers get a list of edges, as PyG's do
            x, edge_index, rows = self._edge_list
            return Encoding(*(each[rows] for each in model.encode(x, edge_index)))
        if model.depth not in self._by_depth:
            self._by_depth[model.depth] = self._rings(self._nodes, model.depth)
        return model.encode_on(*self._by_depth[model.depth])

    def edge_coefficients(self, model: Network) -> Tensor:
        """For TWP, on the edges that the nodes depend on."""
        if not (isinstance(model, Stacked) and model.has_own_layers):
            return model.edge_coefficients(*self._edge_list[:2])
        x, edges = self._rings(np.unique(self._nodes), model.depth)
        return dense(model.gnn.edge_coefficients(model.layers_on(edges), x))

    def _rings(self, nodes: np.ndarray, depth: int) -> tuple[Tensor | Sparse, list[HopEdges]]:
        """The features that the first layer reads, and the edges of each layer."""
        given: Sequence[Fanout | None] = self._fanouts or [None]
        fanouts = [given[min(ring, len(given) - 1)] for ring in range(depth)]
        hops, inputs = receptive_field(self._graph, nodes, fanouts)
        x = constant(self._graph.x[inputs], self._device)
        return x, [HopEdges(hop, self._device, x) for hop in hops]

    @cached_property
    def _edge_list(self) -> tuple[Tensor, ...]:
        """`x`, `edge_index` and the nodes' rows: of the whole graph, or of the sampled rings."""
        graph, inputs, rows = self._graph, np.arange(len(self._graph)), self._nodes
        if self._fanouts:
            inputs, rows = np.unique(self._nodes, return_inverse=True)
            lists, done = [], 0
            for fanout in self._fanouts:  # each node samples once, in the ring that first meets it
                hop, inputs = hop_into(graph, inputs, fanout)
                ends = np.stack([hop.source, hop.target])
                lists.append(ends[:, (hop.target >= done) & ~hop.is_loop])
                done = len(hop.own)
        x, edges = graph.x[inputs], np.hstack(lists) if self._fanouts else graph.edge_index()
        x = x if isinstance(x, np.ndarray) else x.toarray()
        return tuple(tensor(each, self._device) for each in (x, edges, rows))
