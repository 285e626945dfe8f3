"""What passes between a strategy, which describes a stage's training, and an engine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

#: A model's `state_dict`, as NumPy arrays.
State = dict[str, np.ndarray]
Quantity = Literal["loss", "topology", "output"]


@dataclass(frozen=True)
class SoftTargets:
    """The loss term `strength` · mean(−Σ_c probabilities_c · log softmax(z / temperature)_c)."""

    probabilities: np.ndarray  # [samples, classes]
    temperature: float
    strength: float


@dataclass(frozen=True)
class Pull:
    """The loss term Σ_i stiffness_i · (θ_i − anchor_i)²."""

    stiffness: State
    anchor: State

    def __add__(self, other: "Pull") -> "Pull":
        """One pull with the gradient of both, so that many anchors cost no more than one."""
        stiffness, anchor = {}, {}
        for name, own in self.stiffness.items():
            stiffness[name] = total = own.astype(np.float64) + other.stiffness[name]
            share = np.divide(own, total, out=np.zeros_like(total), where=total > 0)
            anchor[name] = other.anchor[name] + share * (self.anchor[name] - other.anchor[name])
        return Pull(stiffness, anchor)


@dataclass(frozen=True)
class Guard:
    """Turn each gradient g into g + Gᵀv if it would raise the loss on one of the `memories`.

    G's rows are their gradients, and v ≥ `margin` minimises ½ vᵀ(GGᵀ + 0.001 I)v + (Gg)ᵀv.
    """

    memories: list["Engine"]
    margin: float


@dataclass(frozen=True)
class Lesson:
    """The terms that a stage adds to L, the weighted mean cross-entropy of a batch."""

    soft_targets: SoftTargets | None = None
    pull: Pull | None = None
    gradient_l1: float = 0.0  # the strength of ‖∇L‖₁; on the torch engine only
    guard: Guard | None = None  # on the torch engine only
    penalty: Callable[..., Any] | None = None  # of model, logits and labels; likewise

    def check(self, state: State, samples: int) -> None:
        """Raise `ValueError` unless the arrays fit. The kernels do not check bounds."""
        if soft := self.soft_targets:
            shape = np.shape(soft.probabilities)
            if len(shape) != 2 or shape[0] != samples:
                raise ValueError(f"the soft targets have the shape {shape}, for {samples} samples")
            if soft.strength < 0 or soft.temperature <= 0:
                raise ValueError("soft targets need a strength ≥ 0 and a temperature > 0")
        if pull := self.pull:
            for name, stiffness in pull.stiffness.items():
                shapes = {np.shape(each.get(name, ())) for each in (state, pull.anchor)}
                if name not in state or shapes != {np.shape(stiffness)}:
                    raise ValueError(f"the pull on {name} needs two arrays of that weight's shape")


class Engine(Protocol):
    """One set of samples, made ready for one model. Weights come and go as arguments."""

    def __len__(self) -> int:
        """How many samples it has."""

    def subset(self, chosen: np.ndarray) -> "Engine":
        """The engine of these samples alone, in their own order."""

    def train(self, state: State, lesson: Lesson, orders: np.ndarray, seed: int) -> State:
        """Run a new Adam for one epoch per row of `orders`. `seed` drives dropout."""

    def logits(self, state: State) -> np.ndarray:
        """[samples, classes], in evaluation mode. On a stream, −∞ for a class not yet met."""

    def importance(self, state: State, of: Quantity, order: np.ndarray, size: int) -> State:
        """For each parameter, the mean over batches of a squared gradient, in evaluation mode.

        The gradient is that of L, of the norm of the model's edge coefficients, or of the mean
        squared logit.
        """
