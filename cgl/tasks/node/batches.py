"""The `torch` engine on nodes: one batch of all samples, or on a large graph many sampled ones."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cgl.api.batch import Outputs
from cgl.api.network_settings import NetworkSettings
from cgl.api.terms import Lesson, Quantity, State
from cgl.engines.blocks import Block, is_stock
from cgl.engines.hops import Fanout
from cgl.engines.interface import Hooks, Watcher
from cgl.engines.model_pool import ModelPool
from cgl.engines.pytorch import TorchEngine
from cgl.graphs.node_graph import NodeGraph
from cgl.models.network import Network
from cgl.tasks.base import EngineInputs
from cgl.tasks.node.layerwise import encode_in_layers
from cgl.tasks.node.samples import NodeSamples

_LARGE = 2**17  # entries of a weight; smaller ones stay in the processor's cache


def is_sampled(settings: NetworkSettings, parts: Sequence[NodeSamples]) -> bool:
    """Whether these nodes train on sampled neighbourhoods, since one of their graphs is large."""
    return 0 < settings.training.sample_above < max(each.graph.edge_count for each in parts)


def fanouts_of(settings: NetworkSettings, random: np.random.Generator) -> list[Fanout]:
    """One for each layer, the innermost ring first."""
    outer = [settings.training.outer_fanout] * (settings.model.layers - 1)
    return [Fanout(size, random) for size in (settings.training.fanout, *outer)]


def by_graph(
    parts: Sequence[NodeSamples], chosen: np.ndarray
) -> Iterator[tuple[NodeGraph, np.ndarray, np.ndarray]]:
    """Each graph that holds any of these sorted samples, with their nodes and their share."""
    starts = np.cumsum([0, *map(len, parts)])
    shares = np.split(chosen, np.searchsorted(chosen, starts[1:-1]))
    for part, share, start in zip(parts, shares, starts, strict=False):
        if len(share):
            yield part.graph, part.nodes[share - start], share


class Blocks(NamedTuple):
    """The nodes of one step, graph by graph."""

    samples: Tensor
    blocks: list[tuple[Block, Tensor | None]]  # each with its nodes' further inputs


class NodeEngine(TorchEngine):
    """Nodes of one or more graphs."""

    def __init__(self, models: ModelPool, inputs: EngineInputs) -> None:
        settings, parts, extra, tasks, _ = inputs
        super().__init__(models, settings, parts, extra)
        self._parts: Sequence[NodeSamples] = parts
        self.batch_size = settings.training.batch_nodes if is_sampled(settings, parts) else None
        self._random = np.random.default_rng(0)  # for the neighbourhoods
        self._tasks = None if tasks is None else self._tensor(tasks)

    def importance(
        self, state: State, of: Quantity, order: np.ndarray, size: int, training: bool = False
    ) -> State:
        """Single nodes take a pass each, so only the first few are used. Any other size means that
        of training."""
        self._random = np.random.default_rng(0)
        if size == 1:
            return super().importance(
                state, of, order[: self._settings.importance_nodes], 1, training
            )
        return super().importance(state, of, order, self.batch_size or len(order), training)

    def train(
        self,
        state: State,
        lesson: Lesson,
        orders: np.ndarray,
        seed: int,
        watch: Watcher | None = None,
        hooks: Hooks | None = None,
    ) -> State:
        self._random = np.random.default_rng(seed)
        return super().train(state, lesson, orders, seed, watch, hooks)

    def _stepper(self, model: Network, *more: Any) -> Callable[[Blocks], None]:
        x = self._parts[0].graph.x
        if not (self._settings.training.clip_norm or isinstance(x, np.ndarray)):
            _store_by_column(model, x.shape[1])
        return super()._stepper(model, *more)

    def _scored(self, state: State) -> list[Outputs]:
        """Scoring never samples."""
        if self.batch_size is None:
            return super()._scored(state)
        found, start = [], 0
        with self._models.loaded(state) as model, torch.no_grad():
            for part in self._parts:
                extra = None if self._extra is None else self._extra[start : start + len(part)]
                encode = partial(encode_in_layers, part.graph, part.nodes, self._device)
                found.append(model.outputs(encode, extra))
                start += len(part)
        return found

    def _batches(self, order: np.ndarray, size: int) -> Iterator[Blocks]:
        for start in range(0, len(order), size):
            chosen = order[start : start + size]
            whole = len(chosen) == len(self) and np.bincount(chosen).max() == 1
            yield self._all if whole and not self.batch_size else self._batch(np.sort(chosen))

    @cached_property
    def _all(self) -> Blocks:
        return self._batch(np.arange(len(self)))

    def _batch(self, chosen: np.ndarray) -> Blocks:
        fanouts = fanouts_of(self._settings, self._random) if self.batch_size else []
        blocks = [
            (
                Block(graph, nodes, self._device, fanouts),
                None if self._extra is None else self._extra[self._tensor(share)],
            )
            for graph, nodes, share in by_graph(self._parts, chosen)
        ]
        return Blocks(self._tensor(chosen), blocks)

    def _forward(self, model: Network, batch: Blocks) -> Outputs:
        found = [model.outputs(block.encode, extra) for block, extra in batch.blocks]
        return found[0] if len(found) == 1 else Outputs(*map(torch.cat, zip(*found, strict=True)))

    def _coefficients(self, model: Network, batch: Blocks) -> Tensor:
        return torch.cat([block.edge_coefficients(model) for block, _ in batch.blocks])


def _store_by_column(model: Network, features: int) -> None:
    """Lay out the weights that sparse features multiply as that product and its gradient read them.

    Transposing them in every step would take longer than the step's arithmetic. No result changes,
    as long as nothing is summed over a whole weight and Adam's vectors leave no remainder.
    """
    for network in (each for each in model.modules() if is_stock(each)):
        for each in network.convolutions[0].parameters():
            reads_features = each.ndim == 2 and each.shape[1] == features
            if reads_features and each.numel() >= _LARGE and each.numel() % 64 == 0:
                each.data, each.grad = each.data.T.contiguous().T, None
