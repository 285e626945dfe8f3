"""The edges into some nodes, whole or sampled, as one layer reads them."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from cgl.data.graphs import spans
from cgl.data.node_graphs import NodeGraph
from cgl.sparse import Sparse, tensor


class Sample(NamedTuple):
    """How many neighbours a node keeps at most, and where the choice comes from."""

    fanout: int
    random: np.random.Generator


class Hop:
    """The edges into some nodes, self-loops included. Those nodes are the first of `inputs`."""

    def __init__(
        self,
        graph: NodeGraph,
        nodes: np.ndarray,
        gnn: str,
        device: torch.device,
        sample: Sample | None = None,
    ) -> None:
        adjacency = graph.adjacency
        if sample:
            others, target, values, stands_for = _sampled(adjacency, nodes, sample)
        else:
            entries, target = spans(adjacency.indptr, nodes)
            others, values = adjacency.indices[entries], adjacency.data[entries]
            stands_for = np.ones(len(entries), np.float32)
        row = np.full(adjacency.shape[0], -1, np.int32)
        row[others] = 0
        row[nodes] = -1
        self.size, self.inputs = len(nodes), np.concatenate([nodes, np.flatnonzero(row == 0)])
        row[self.inputs] = np.arange(len(self.inputs))
        source = row[others]
        ptr = np.searchsorted(target, np.arange(len(nodes) + 1)).astype(np.int32)
        if gnn == "gcn":
            weights = values * stands_for
        elif gnn == "sage":  # the mean of the neighbours alone
            weights = (source != target) / np.maximum(np.diff(ptr) - 1, 1)[target]
        else:
            weights = stands_for
        shape = self.size, len(self.inputs)
        self.matrix = csr_array((weights.astype(np.float32), source, ptr), shape)
        self._ends, self._device = (source, target), device

    @cached_property
    def mix(self) -> Sparse:
        return Sparse(self.matrix, self._device)

    @cached_property
    def ends(self) -> Tensor:
        return tensor(np.stack(self._ends), self._device)


def _sampled(
    adjacency: csr_array, nodes: np.ndarray, sample: Sample
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each edge kept: its source, its target, its entry of Â, and how many it stands for.

    A node's neighbours are taken at even steps from a random start. Each then has the same chance
    and none comes twice, at a cost that does not grow with the degree. The self-loop always stays.
    """
    starts = adjacency.indptr[nodes].astype(np.int64)
    degrees = adjacency.indptr[nodes + 1] - starts - 1
    kept = np.minimum(degrees, sample.fanout)
    target = np.repeat(np.arange(len(nodes)), kept + 1)
    place = np.arange(len(target)) - (np.cumsum(kept + 1) - kept)[target]  # −1 for the self-loop
    offsets = sample.random.integers(np.maximum(degrees, 1))[target]
    loop, kept, degrees = place < 0, np.maximum(kept, 1)[target], degrees[target]
    entries = starts[target] + np.where(loop, 0, (offsets + place * degrees) // kept)
    entries += ~loop & (adjacency.indices[entries] >= nodes[target])  # steps over the self-loop
    others = np.where(loop, nodes[target], adjacency.indices[entries])
    values = np.where(loop, 1 / (degrees + 1), adjacency.data[entries])
    return others, target, values, np.where(loop, 1, degrees / kept)
