"""Train once what several trials would train alike.

A call of `Engine.train` is named by a hash of all that it depends on, and never by a strategy's
name. So a trial gets the very weights that it would have computed, whichever trial ran first.
"""

import time
from collections.abc import Callable, Collection
from typing import NamedTuple, Protocol

import numpy as np

from cgl.api.strategy import TORCH_HOOKS
from cgl.api.terms import Lesson, State
from cgl.engines.interface import Engine, Hooks, recorded_epochs
from cgl.learners.hashing import Hasher, NotDataError
from cgl.settings import Settings
from cgl.settings.identity import BEHAVIOUR, gnn_version


class Trained(NamedTuple):
    """What a call of `Engine.train` gave, and the time that it took."""

    state: State
    losses: dict[int, float]
    seconds: float


class TrainingStore(Protocol):
    """Where a trial finds the training of others, and leaves its own. It may forget anything."""

    #: All else that decides the rounding here: the kind of processor, and the libraries' versions.
    machine: str
    #: The numbers of epochs that other trials can ask for.
    wanted_epochs: Collection[int]

    def __contains__(self, key: str) -> bool:
        """Whether it holds this training already."""

    def get(self, key: str) -> Trained | None:
        """The training of this name. The caller leaves it unchanged."""

    def put(self, key: str, trained: Trained, likely: bool) -> None:
        """Offer a training. `likely` is false for one that others can only happen to repeat."""


def may_share(settings: Settings) -> bool:
    """Whether its training is a function of data alone: no code of a user's runs within it."""
    if not settings.has_gnn or settings.model_plugin or settings.benchmark.declared.own_task:
        return False
    if settings.training.best_epoch or settings.training.keep_optimiser:
        return False
    hooks = set(settings.strategy.declared.hooks)
    return hooks.isdisjoint({"prepare_model", "extra_inputs", *TORCH_HOOKS})


class SharedTraining:
    """The calls of `Engine.train` of one trial, each of which the store may hold already.

    Args:
        store: Shared with other trials.
        settings: For which `may_share` holds.
        problem: All else that the trial's engines are made with, such as the device.
    """

    def __init__(self, store: TrainingStore, settings: Settings, problem: object) -> None:
        self._store, self._settings, self._hash = store, settings, Hasher()
        training = settings.training
        self._trial = self._hash(
            (store.machine, BEHAVIOUR[training.engine], gnn_version(settings), problem),
            (settings.model.model_dump(), training.model_dump(exclude={"epochs"})),
        )
        self._is_first = True
        #: What its training would have taken without the store, less what it did take.
        self.seconds_saved = 0.0

    def train(
        self,
        engine: Engine,
        content: object,
        state: State,
        lesson: Lesson,
        orders: np.ndarray,
        seed: int,
        hooks: Hooks,
    ) -> State:
        """As `engine.train`. `content` is what that engine was made of, such as its samples."""
        start, epochs = time.perf_counter(), len(orders)
        is_first, self._is_first = self._is_first, False
        if not (call := self._name(content, state, lesson, seed, hooks, epochs)):
            return engine.train(state, lesson, orders, seed, None, hooks)
        trained = self._store.get(self._key(call, orders))
        if trained is None:
            # Weights that earlier stages have trained are those of no shorter trial.
            afresh = is_first or self._settings.strategy.declared.restarts
            shortest = 1 if afresh and self._settings.training.schedule == "constant" else epochs
            wanted = (each for each in self._store.wanted_epochs if shortest <= each <= epochs)
            keys = {each: self._key(call, orders[:each]) for each in wanted}
            recorder = _Recorder(self._store, keys, epochs, is_first)
            state = engine.train(
                state, lesson, orders, seed, None, hooks._replace(after_epoch=recorder)
            )
            trained = Trained(state, engine.losses, recorder.seconds)
        engine.losses, state = dict(trained.losses), {n: a.copy() for n, a in trained.state.items()}
        self.seconds_saved += trained.seconds - (time.perf_counter() - start)
        return state

    def _name(
        self, content: object, state: State, lesson: Lesson, seed: int, hooks: Hooks, epochs: int
    ) -> str | None:
        """A hash of all that the call reads but the orders of its samples.

        It is None if the call has hooks, which could do more than return weights.
        """
        training = self._settings.training
        if any(each is not None for each in hooks._replace(positions=None)):
            return None
        span = None if training.schedule == "constant" else epochs
        try:
            return self._hash(self._trial, content, state, lesson, seed, span)
        except NotDataError:
            return None

    def _key(self, call: str, orders: np.ndarray) -> str:
        distinct = orders if orders.strides[0] else orders[:1]  # one order may stand for all
        return self._hash(call, len(orders), np.ascontiguousarray(distinct))


class _Recorder:
    """Follows a training of `epochs`, and stores it after each number of epochs that has a key."""

    def __init__(
        self, store: TrainingStore, keys: dict[int, str], epochs: int, is_first: bool
    ) -> None:
        self._store, self._keys, self._epochs, self._is_first = store, keys, epochs, is_first
        self._losses: list[float] = []
        self._start = time.perf_counter()

    @property
    def seconds(self) -> float:
        """Of the training so far, without the time that storing took."""
        return time.perf_counter() - self._start

    def __call__(self, loss: float, weights: Callable[[], State]) -> None:
        self._losses.append(loss)
        epoch = len(self._losses)
        if epoch in self._keys and self._keys[epoch] not in self._store:
            losses = {each: self._losses[each - 1] for each in recorded_epochs(epoch)}
            trained = Trained(weights(), losses, self.seconds)
            self._store.put(self._keys[epoch], trained, self._is_first or epoch < self._epochs)
            self._start = time.perf_counter() - trained.seconds
