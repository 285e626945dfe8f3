"""The torch modules of one trial. Weights live in NumPy states, and are loaded into one on use."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from cgl.api.terms import State
from cgl.common.sparse import tensor
from cgl.engines.dropout import with_fast_dropout
from cgl.models import seeded, state_of


class ModelPool:
    """Lends a module that fits a state. It makes a second one only if the first is in use.

    So a hook can score samples in the middle of training, and earlier weights stay usable after a
    strategy has grown the model. `lean` is false for a user's model, which runs as it is written.
    """

    def __init__(self, model: torch.nn.Module, device: str, lean: bool) -> None:
        self.device, self._lean = torch.device(device), lean
        self._patterns: dict[Any, Any] = {}  # by the shapes of their weights
        self._free: dict[Any, list[Any]] = {}
        self.first = model  # for what a model knows apart from its weights
        self.edited_state = self._add(model)

    @contextmanager
    def loaded(self, state: State, training: bool = False) -> Iterator[Any]:
        """A module with these weights."""
        if (free := self._free.get(shapes := _shapes(state))) is None:
            raise ValueError("these weights are no state_dict that this trial's model has had")
        model = free.pop() if free else copy.deepcopy(self._patterns[shapes])
        try:
            model.load_state_dict({name: tensor(each, self.device) for name, each in state.items()})
            yield model.train(training)
        finally:
            free.append(model)

    @contextmanager
    def editing(self, state: State, seed: int) -> Iterator[Any]:
        """A module to change in any way, with new weights drawn from `seed`.

        Afterwards it replaces the one it was copied from, and `edited_state` is its state.
        """
        with self.loaded(state) as model:
            edited = copy.deepcopy(model)
        with seeded(seed, self.device):
            yield edited
        self.edited_state = self._add(edited)

    def _add(self, model: torch.nn.Module) -> State:
        model = (with_fast_dropout(model) if self._lean else model).to(self.device)
        shapes = _shapes(state := state_of(model))
        self._patterns[shapes], self._free[shapes] = model, [model]
        return state


def _shapes(state: State) -> frozenset[tuple[str, tuple[int, ...]]]:
    return frozenset((name, each.shape) for name, each in state.items())
