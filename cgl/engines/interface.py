"""What an engine offers. Strategies never see one: they reach it through `Samples`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from cgl.api.terms import Lesson, Quantity, State

if TYPE_CHECKING:
    from torch import Tensor, nn, optim

    from cgl.api.batch import Batch

#: Is shown the weights after each epoch, and returns whether training should stop.
Watcher = Callable[[State], bool]


_MOST_RECORDED = 24


def recorded_epochs(epochs: int) -> list[int]:
    """The epochs, from 1, whose loss is kept: the first few, then evenly spaced up to the last."""
    spread = np.linspace(min(4, epochs), epochs, _MOST_RECORDED - 3).round().astype(int)
    return sorted({*range(1, min(4, epochs)), *spread.tolist()})


#: What an optimiser has gathered, such as Adam's moments: by the name of a weight, then of a value.
OptimiserState = dict[str, dict[str, np.ndarray]]


class Hooks(NamedTuple):
    """A strategy's torch code, which only the `torch` engine can run."""

    batch_loss: Callable[[Batch], Tensor | float] | None = None
    adjust_gradient: Callable[[Tensor, Batch], Tensor] | None = None
    make_optimiser: Callable[[list[Tensor]], optim.Optimizer] | None = None
    make_schedule: Callable[[optim.Optimizer, int], optim.lr_scheduler.LRScheduler] | None = None
    #: Gives the strategy's own trainable parameters, of which a batch can make more.
    own_parameters: Callable[[], dict[str, nn.Parameter]] | None = None
    #: If given, the optimiser starts from it and leaves its new state in it.
    kept_optimiser: OptimiserState | None = None
    positions: np.ndarray | None = None  # of each of the engine's samples, in the selection
    #: Is given each epoch's entry for `losses`, and a function that copies the weights after it.
    after_epoch: Callable[[float, Callable[[], State]], None] | None = None


def needs_autograd(lesson: Lesson, hooks: Hooks | None) -> bool:
    """Whether a stage has a term or a hook that compiled kernels cannot serve."""
    if lesson.projection and (lesson.pull or lesson.frozen):  # they add those within Adam's step
        return True
    return bool(lesson.gradient_l1 or (hooks and (hooks.batch_loss or hooks.adjust_gradient)))


class Engine(Protocol):
    """One set of samples, made ready for one model. Weights come and go as arguments."""

    #: By recorded epoch of the last `train`: the mean over its batches of the cross-entropy L.
    losses: dict[int, float]

    @property
    def batch_size(self) -> int | None:
        """How many samples a step takes, or `None` if every step takes them all."""

    def __len__(self) -> int:
        """How many samples it has."""

    def train(
        self,
        state: State,
        lesson: Lesson,
        orders: np.ndarray,
        seed: int,
        watch: Watcher | None = None,
        hooks: Hooks | None = None,
    ) -> State:
        """Train for one epoch per row of `orders`. `seed` drives dropout.

        At a constant learning rate, no bit of an epoch may depend on the rows that follow it, since
        trials take a short training from the start of a long one.
        """

    def logits(self, state: State) -> np.ndarray:
        """[samples, classes], in evaluation mode. For nodes, −∞ for a class not yet met."""

    def importance(self, state: State, of: Quantity, order: np.ndarray, size: int) -> State:
        """For each parameter, the mean over batches of a squared gradient, in evaluation mode."""
