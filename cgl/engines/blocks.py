"""The part of a graph that some nodes depend on, cut out so that a model computes no more."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import GATConv, GATv2Conv, GINConv

from cgl.data.node_graphs import NodeGraph
from cgl.engines.convolutions import convolve, hop_attention
from cgl.engines.hops import Hop, Sample
from cgl.models.nodes import NodeGNN
from cgl.models.similarity import edge_similarities
from cgl.sparse import constant, tensor


def is_stock(model: Any) -> bool:
    """Whether its layers are built-in ones, whose reach and arithmetic are known."""
    return type(model) is NodeGNN and all(hasattr(c, "is_stock") for c in model.convolutions)


class Block:
    """Some nodes of a graph, with the rings of neighbours that a model reads, on a device.

    `samples` thins the rings, with one entry for each layer, the innermost ring first.
    """

    def __init__(
        self, graph: NodeGraph, nodes: np.ndarray, device: torch.device, samples: list[Sample]
    ) -> None:
        self._graph, self._nodes, self._device, self._samples = graph, nodes, device, samples
        self._rings: dict[tuple[str, int], _Rings] = {}

    def embed(self, model: Any) -> Tensor:
        """The nodes' rows of what `model` embeds on the whole graph."""
        if (rings := self._rings_for(model)) is None:
            *graph, rows = self._edge_list
            return model.embed(*graph)[rows]
        h, mixed = rings.x, rings.mixed
        for conv, hop in zip(model.convolutions, rings.hops, strict=True):
            h, mixed = model.after(conv, convolve(conv, hop, h, mixed)), None
        return h if rings.rows is None else h[rings.rows]

    def edge_coefficients(self, model: Any) -> Tensor:
        """For TWP, on the edges that the nodes depend on, as the subgraph models define them."""
        if (rings := self._rings_for(model)) is None:
            return model.edge_coefficients(*self._edge_list[:2])
        conv, (first, *others) = model.conv1, rings.hops
        if isinstance(conv, GINConv) and others:
            h = model.after(conv, convolve(conv, first, rings.x, rings.mixed))
            return edge_similarities(h, others[0].ends, slope=1.0)
        if isinstance(conv, GATConv | GATv2Conv):
            return hop_attention(conv, first, rings.x)[0]
        lin = conv.nn[0] if isinstance(conv, GINConv) else getattr(conv, "lin_l", None) or conv.lin
        return edge_similarities(rings.x @ lin.weight.T, first.ends, slope=0.2)

    def _rings_for(self, model: Any) -> "_Rings | None":
        """`None` for a user's layers: they get a list of edges, as PyG's do."""
        if not is_stock(model):
            return None
        if (key := (model.gnn, model.depth)) not in self._rings:
            self._rings[key] = _Rings(self._graph, self._nodes, *key, self._device, self._samples)
        return self._rings[key]

    @cached_property
    def _edge_list(self) -> tuple[Tensor, ...]:
        """`x`, `edge_index` and the nodes' rows: of the whole graph, or of the sampled rings."""
        graph, inputs, rows = self._graph, np.arange(len(self._graph)), self._nodes
        if self._samples:
            inputs, rows = np.unique(self._nodes, return_inverse=True)
            lists, done = [], 0
            for sample in self._samples:  # each node samples once, in the ring that first meets it
                hop = Hop(graph, inputs, "", torch.device("cpu"), sample)
                source, target = ends = hop.ends.numpy()
                lists.append(ends[:, (target >= done) & (source != target)])
                inputs, done = hop.inputs, len(inputs)
        x, edges = graph.x[inputs], np.hstack(lists) if self._samples else graph.edge_index()
        x = x if isinstance(x, np.ndarray) else x.toarray()
        return tuple(tensor(each, self._device) for each in (x, edges, rows))


class _Rings:
    """A hop for each layer, the outermost first, and the features that the first one reads."""

    def __init__(
        self,
        graph: NodeGraph,
        nodes: np.ndarray,
        gnn: str,
        depth: int,
        device: torch.device,
        samples: list[Sample],
    ) -> None:
        distinct, rows = np.unique(nodes, return_inverse=True)
        self.rows = tensor(rows, device) if len(distinct) < len(nodes) else None
        nodes = nodes if self.rows is None else distinct
        self.hops: list[Hop] = []
        for ring in range(depth):
            sample = samples[min(ring, len(samples) - 1)] if samples else None
            self.hops.insert(0, Hop(graph, nodes, gnn, device, sample))
            nodes = self.hops[0].inputs
        self._features, self._device = graph.x[nodes], device

    @cached_property
    def x(self) -> Any:
        return constant(self._features, self._device)

    @cached_property
    def mixed(self) -> Tensor | None:
        """The first aggregation needs no weights, so it is done once. It would fill in sparse x."""
        if not isinstance(self._features, np.ndarray):
            return None
        return tensor(self.hops[0].matrix @ self._features, self._device)
