"""The `torch` engine on pairs: each node is embedded once, however many pairs it is an end of."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from cgl.api.batch import Outputs
from cgl.api.terms import Quantity, State
from cgl.data.node_graphs import NodeGraph
from cgl.data.pairs import PairSamples
from cgl.engines.blocks import Block
from cgl.engines.model_pool import ModelPool
from cgl.engines.pytorch import TorchEngine
from cgl.models.classifier import Classifier
from cgl.models.network import Encoding, Network
from cgl.settings import Settings

#: How many single pairs an importance is averaged over, since each takes a pass.
IMPORTANCE_PAIRS = 128
_SCORED_AT_ONCE = 2**13  # pairs, whose inputs then stay in the processor's cache


class Ends(NamedTuple):
    """The nodes that some pairs need."""

    by_graph: list[tuple[NodeGraph, np.ndarray]]  # each node once
    rows: np.ndarray  # [2, pairs] int32: of each source and target, among all those nodes


def ends_of(parts: Sequence[PairSamples], chosen: np.ndarray) -> Ends:
    """For the samples at these sorted positions in all parts together."""
    starts = np.cumsum([0, *map(len, parts)])
    shares = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
    found, rows, count = [], [], 0
    for part, share, start in zip(parts, shares, starts, strict=False):
        if len(share):
            ends = np.stack([part.nodes[share - start], part.targets[share - start]])
            needed = np.zeros(len(part.graph), bool)
            needed[ends] = True
            rows.append((np.cumsum(needed, dtype=np.int32) + (count - 1)).take(ends))
            found.append((part.graph, np.flatnonzero(needed)))
            count += len(found[-1][1])
    return Ends(found, np.hstack(rows))


class Pairs(NamedTuple):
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

    def __init__(self, models: ModelPool, settings: Settings, parts: Sequence[PairSamples]) -> None:
        y, weight = (np.concatenate([getattr(p, name) for p in parts]) for name in ("y", "weight"))
        super().__init__(models, settings, y, weight, None)
        self._parts = parts

    def importance(self, state: State, of: Quantity, order: np.ndarray, size: int) -> State:
        if size == 1:
            return super().importance(state, of, order[:IMPORTANCE_PAIRS], 1)
        return super().importance(state, of, order, len(order))

    def logits(self, state: State) -> np.ndarray:
        with self._models.loaded(state) as model, torch.no_grad():
            embedded = cache(self._all.embedded)
            pieces = self._all.ends.split(_SCORED_AT_ONCE, dim=1)
            return torch.cat([_outputs(model, embedded, e).logits for e in pieces]).cpu().numpy()

    def _batches(self, order: np.ndarray, size: int) -> Iterator[Pairs]:
        for start in range(0, len(order), size):
            chosen = order[start : start + size]
            whole = len(chosen) == len(self) and np.bincount(chosen).max() == 1
            yield self._all if whole else self._batch(np.sort(chosen))

    @cached_property
    def _all(self) -> Pairs:
        return self._batch(np.arange(len(self)))

    def _batch(self, chosen: np.ndarray) -> Pairs:
        ends = ends_of(self._parts, chosen)
        blocks = [Block(graph, nodes, self._device, []) for graph, nodes in ends.by_graph]
        return Pairs(self._tensor(chosen), blocks, self._tensor(ends.rows).long())

    def _forward(self, model: Network, batch: Pairs) -> Outputs:
        return _outputs(model, batch.embedded, batch.ends)

    def _coefficients(self, model: Network, batch: Pairs) -> Tensor:
        return torch.cat([block.edge_coefficients(model) for block in batch.blocks])

    def _known(self, model: Network) -> np.ndarray:
        return cast(Classifier, model.classify).known.nonzero()[:, 0].cpu().numpy()

    def _meet_classes(self, model: Network) -> None:
        cast(Classifier, model.classify).meet(self._y)


def _outputs(model: Network, embedded: Callable[[Network], Tensor], ends: Tensor) -> Outputs:
    def encode(network: Network) -> Encoding:
        hidden = network.pair.of_pairs(embedded(network), ends)
        return Encoding(hidden, hidden)

    return model.outputs(encode, None)
