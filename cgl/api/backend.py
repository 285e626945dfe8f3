"""How `Samples`, which are plain data, reach the model of the trial that is running."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

import numpy as np

from cgl.api.terms import Lesson, State

if TYPE_CHECKING:
    from torch import nn


Samples = TypeVar("Samples", contravariant=True)


class Prepared(NamedTuple):
    """Samples in an engine, which groups them by the graph that they come from."""

    engine: Any
    positions: np.ndarray  # of each of the engine's rows, among the samples
    rows: np.ndarray  # of each sample, in the engine


class Backend(Protocol[Samples]):
    """Runs the GNN of one trial on any samples."""

    def prepared(self, samples: Samples, in_torch: bool = False) -> Prepared:
        """The samples in the trial's engine, or in the `torch` engine."""

    def train(
        self,
        samples: Samples,
        state: State,
        lesson: Lesson,
        orders: np.ndarray,
        seed: int,
        *,
        changes: dict[str, float] | None = None,
    ) -> State:
        """As `Engine.train`, with other values for the training's fields in `changes`."""

    def new_model(self, changes: dict[str, Any]) -> nn.Module:
        """A fresh model of the trial's GNN, with these fields changed."""


_current: ContextVar[Backend[Any] | None] = ContextVar("backend", default=None)


@contextmanager
def using(backend: Backend[Any] | None) -> Iterator[None]:
    """Let all samples run on this backend meanwhile."""
    token = _current.set(backend)
    try:
        yield
    finally:
        _current.reset(token)


class BackendWatch:
    """Stands in for the current backend, and notes whether anything is asked of it."""

    def __init__(self) -> None:
        self._backend, self.was_used = _current.get(), False

    def __getattr__(self, name: str) -> Any:
        self.was_used = True
        return getattr(self._backend, name)


def current_backend() -> Backend[Any]:
    """That of the trial whose hook is running."""
    if (backend := _current.get()) is None:
        raise ValueError("the model can be run only in a hook of a strategy that has a GNN")
    return backend
