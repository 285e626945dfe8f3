"""The `torch` engine for a model of a pair's history: shuffled batches of its inputs."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cgl.api.batch import Outputs
from cgl.api.terms import Quantity, State
from cgl.engines.model_pool import ModelPool
from cgl.engines.pytorch import TorchEngine
from cgl.tasks.base import EngineInputs
from cgl.tasks.link.batches import IMPORTANCE_PAIRS
from cgl.tasks.link.pair_network import PairNetwork
from cgl.tasks.link.samples import LINK, NO_LINK, PairSamples

#: Inputs that would take more are read again in each epoch, in runs of batches of this size.
_MOST_KEPT_BYTES = 2**30
_READ_AT_ONCE, _SCORED_AT_ONCE = 2**26, 2**20  # bytes of inputs


class HistoryBatch(NamedTuple):
    """The pairs of one step."""

    samples: Tensor
    inputs: list[Tensor]


class HistoryEngine(TorchEngine):
    """`network` gives the inputs, which depend on no weight."""

    def __init__(self, models: ModelPool, inputs: EngineInputs, network: PairNetwork) -> None:
        super().__init__(models, inputs.settings, inputs.sets)
        self._sets: list[PairSamples] = [*inputs.sets]
        self._starts = np.cumsum([0, *map(len, self._sets)])
        self._network, self.batch_size = network, inputs.settings.training.batch_size

    def importance(
        self, state: State, of: Quantity, order: np.ndarray, size: int, training: bool = False
    ) -> State:
        return super().importance(
            state, of, order[:IMPORTANCE_PAIRS] if size == 1 else order, size, training
        )

    def logits(self, state: State) -> np.ndarray:
        """No embedding is kept, and only some inputs are held at a time."""
        found, size = np.empty((len(self), 2), np.float32), self._rows_in(_SCORED_AT_ONCE)
        with self._models.loaded(state) as model, torch.no_grad():
            for piece in self._pieces(np.arange(len(self)), self._rows_in(_READ_AT_ONCE)):
                parts = zip(*(each.split(size) for each in self._read(piece)), strict=True)
                found[piece] = torch.cat([model(*each) for each in parts]).cpu().numpy()
        return found

    def _epochs(self, orders: np.ndarray, step: Callable[[HistoryBatch], None]) -> Iterator[None]:
        """A model that replays events gets its runs in order of time, each shuffled in itself.

        It would else replay the whole stream for every run.
        """
        fits = len(self) <= self._rows_in(_MOST_KEPT_BYTES)
        if not fits and self._network.encoder.replays_events:
            by_time = np.argsort(np.concatenate([*map(_moments, self._sets)]), kind="stable")
            runs = np.argsort(by_time) // self._run_length(self.batch_size or len(self))
            orders = np.take_along_axis(orders, np.argsort(runs[orders], kind="stable"), axis=1)
        return super()._epochs(orders, step)

    def _batches(self, order: np.ndarray, size: int) -> Iterator[HistoryBatch]:
        fits = len(self) <= self._rows_in(_MOST_KEPT_BYTES)
        for run in self._pieces(order, self._run_length(size)):
            samples = self._tensor(np.ascontiguousarray(run))
            inputs = self._all if fits else self._read(run)
            places = samples if fits else torch.arange(len(run), device=self._device)
            for own, rows in zip(samples.split(size), places.split(size), strict=True):
                yield HistoryBatch(own, [each.index_select(0, rows) for each in inputs])

    def _forward(self, model: PairNetwork, batch: HistoryBatch) -> Outputs:
        return model.outputs(lambda network: network.encode(*batch.inputs), None)

    def _coefficients(self, model: PairNetwork, batch: HistoryBatch) -> Tensor:
        logits = self._forward(model, batch).logits
        return (logits[:, LINK] - logits[:, NO_LINK]).nan_to_num(0, 0, 0)

    @cached_property
    def _all(self) -> list[Tensor]:
        return self._read(np.arange(len(self)))

    def _read(self, chosen: np.ndarray) -> list[Tensor]:
        """The inputs of the samples at these positions in all sets together."""
        which = np.searchsorted(self._starts, chosen, side="right") - 1
        found: list[np.ndarray] = []
        for number in np.flatnonzero(np.bincount(which)):
            samples, places = self._sets[number], np.flatnonzero(which == number)
            own = chosen[places] - self._starts[number]
            by_time = np.argsort(_moments(samples)[own], kind="stable")  # for a model that replays
            for piece in self._pieces(by_time, self._rows_in(_READ_AT_ONCE)):
                arrays = self._network.inputs(samples.pairs(own[piece]))
                if len(piece) == len(chosen) and (np.diff(piece) == 1).all():
                    return [*map(self._tensor, map(np.ascontiguousarray, arrays))]
                found = found or [np.empty((len(chosen), *a.shape[1:]), a.dtype) for a in arrays]
                for whole, part in zip(found, arrays, strict=True):
                    whole[places[piece]] = part
        return [*map(self._tensor, found)]

    def _run_length(self, batch_size: int) -> int:
        return batch_size * max(self._rows_in(_MOST_KEPT_BYTES) // batch_size, 1)

    def _rows_in(self, size: int) -> int:
        return max(size // self._network.row_bytes, 1)

    @staticmethod
    def _pieces(positions: np.ndarray, size: int) -> list[np.ndarray]:
        return np.split(positions, range(size, len(positions), size))


def _moments(samples: PairSamples) -> np.ndarray:
    return samples.stages if samples.times is None else samples.times
