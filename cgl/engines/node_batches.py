"""The `torch` engine on the node benchmark: all samples of a stage are one batch."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cgl.engines.blocks import Block
from cgl.engines.pytorch import TorchEngine
from cgl.lesson import Quantity, State
from cgl.models.nodes import NodeGNN
from cgl.node_graphs import NodeSamples
from cgl.settings import Settings


class _Batch(NamedTuple):
    samples: Tensor
    blocks: list[tuple[Block, Tensor | None]]  # each with its nodes' extra inputs


class NodeEngine(TorchEngine):
    """Nodes of one or more graphs. `extra` holds the classifier's further inputs, by node."""

    def __init__(
        self,
        model: NodeGNN,
        settings: Settings,
        parts: Sequence[NodeSamples],
        extra: np.ndarray | None = None,
    ) -> None:
        y, weight = (np.concatenate([getattr(p, name) for p in parts]) for name in ("y", "weight"))
        super().__init__(model, settings, y, weight)
        self._parts, self._extra, self._size = parts, extra, len(y)

    def subset(self, chosen: np.ndarray) -> "NodeEngine":
        return NodeEngine(self._model, self._settings, self._of(np.sort(chosen)), self._extra)

    def importance(self, state: State, of: Quantity, order: np.ndarray, size: int) -> State:
        """A batch is all samples. Single ones take a pass each, so only the first few are used."""
        if size == 1:
            return super().importance(state, of, order[: self._settings.importance_nodes], 1)
        return super().importance(state, of, order, len(order))

    def _batches(self, order: np.ndarray, size: int) -> Iterator[_Batch]:
        for start in range(0, len(order), size):
            chosen = order[start : start + size]
            yield self._whole if len(chosen) == len(self) else self._batch(np.sort(chosen))

    @cached_property
    def _whole(self) -> _Batch:
        return self._batch(np.arange(len(self)))

    def _batch(self, chosen: np.ndarray) -> _Batch:
        blocks = [
            (
                Block(part.graph, part.nodes, self._settings.gnn, self._device),
                None if self._extra is None else self._tensor(self._extra[part.nodes]),
            )
            for part in self._of(chosen)
        ]
        return _Batch(self._tensor(chosen), blocks)

    def _of(self, chosen: np.ndarray) -> list[NodeSamples]:
        """These samples, which are in order, as parts."""
        starts = np.cumsum([0, *map(len, self._parts)])
        shares = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
        triples = zip(self._parts, shares, starts, strict=False)
        return [part[share - start] for part, share, start in triples if len(share)]

    def _forward(self, batch: _Batch) -> Tensor:
        return torch.cat([block.logits(self._model, extra) for block, extra in batch.blocks])

    def _coefficients(self, batch: _Batch) -> Tensor:
        return torch.cat([block.edge_coefficients(self._model) for block, _ in batch.blocks])

    def _classes(self) -> Tensor:
        return self._model.classify.known.nonzero()[:, 0]

    def _meet_classes(self) -> None:
        self._model.classify.meet(self._y)
