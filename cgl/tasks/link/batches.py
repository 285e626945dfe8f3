"""The `torch` engine on pairs: each node is embedded once, however many pairs it is an end of."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from cgl.api.batch import Outputs
from cgl.api.terms import Quantity, State
from cgl.engines.blocks import Block
from cgl.engines.model_pool import ModelPool
from cgl.engines.pytorch import TorchEngine
from cgl.graphs.node_graph import NodeGraph
from cgl.models.network import Encoding, Network
from cgl.tasks.base import EngineInputs
from cgl.tasks.link.readout import PairReadout
from cgl.tasks.link.samples import PairSamples

#: How many single pairs an importance is averaged over, since each takes a pass.
IMPORTANCE_PAIRS = 128
_SCORED_AT_ONCE = 2**13  # pairs, whose inputs then stay in the processor's cache


class Ends(NamedTuple):
    """The nodes that some pairs need."""

    by_graph: list[tuple[NodeGraph, np.ndarray]]  # each node once
    rows: np.ndarray  # [2, pairs] int32: of each source and target, among all those nodes


def ends_of(samples: PairSamples, chosen: np.ndarray) -> Ends:
    """For the samples at these positions."""
    found, rows, count = [], np.empty((2, len(chosen)), np.int32), 0
    for graph, places in samples.by_stage(chosen):
        own = chosen[places]
        ends = np.stack([samples.sources[own], samples.targets[own]])
        needed = np.zeros(len(graph), bool)
        needed[ends] = True
        rows[:, places] = (np.cumsum(needed, dtype=np.int32) + (count - 1)).take(ends)
        found.append((graph, np.flatnonzero(needed)))
        count += len(found[-1][1])
    return Ends(found, rows)


class PairBatch(NamedTuple):
    """The pairs of one step."""

    samples: Tensor
    blocks: list[Block]
    ends: Tensor

    def embedded(self, network: Network) -> Tensor:
        """The rows that `ends` refers to."""
        return torch.cat([block.encode(network).output for block in self.blocks])


class PairEngine(TorchEngine):
    """Pairs of one or more graphs, in one batch."""

    batch_size = None

    def __init__(self, models: ModelPool, inputs: EngineInputs) -> None:
        super().__init__(models, inputs.settings, inputs.sets)
        self._samples = PairSamples.joined(inputs.sets)

    def importance(
        self, state: State, of: Quantity, order: np.ndarray, size: int, training: bool = False
    ) -> State:
        if size == 1:
            return super().importance(state, of, order[:IMPORTANCE_PAIRS], 1, training)
        return super().importance(state, of, order, len(order), training)

    def logits(self, state: State) -> np.ndarray:
        with self._models.loaded(state) as model, torch.no_grad():
            embedded = cache(self._all.embedded)
            pieces = self._all.ends.split(_SCORED_AT_ONCE, dim=1)
            return torch.cat([_outputs(model, embedded, e).logits for e in pieces]).cpu().numpy()

    def _batches(self, order: np.ndarray, size: int) -> Iterator[PairBatch]:
        for start in range(0, len(order), size):
            chosen = order[start : start + size]
            whole = len(chosen) == len(self) and np.bincount(chosen).max() == 1
            yield self._all if whole else self._batch(np.sort(chosen))

    @cached_property
    def _all(self) -> PairBatch:
        return self._batch(np.arange(len(self)))

    def _batch(self, chosen: np.ndarray) -> PairBatch:
        ends = ends_of(self._samples, chosen)
        blocks = [Block(graph, nodes, self._device, []) for graph, nodes in ends.by_graph]
        return PairBatch(self._tensor(chosen), blocks, self._tensor(ends.rows).long())

    def _forward(self, model: Network, batch: PairBatch) -> Outputs:
        return _outputs(model, batch.embedded, batch.ends)

    def _coefficients(self, model: Network, batch: PairBatch) -> Tensor:
        return torch.cat([block.edge_coefficients(model) for block in batch.blocks])


def _outputs(model: Network, embedded: Callable[[Network], Tensor], ends: Tensor) -> Outputs:
    def encode(network: Network) -> Encoding:
        hidden = cast(PairReadout, network.pair).of_pairs(embedded(network), ends)
        return Encoding(hidden, hidden)

    return model.outputs(encode, None)
