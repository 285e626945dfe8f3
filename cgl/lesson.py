"""What passes between a strategy, which describes a stage's training, and an engine."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

import numpy as np

#: A model's `state_dict`, as NumPy arrays.
State = dict[str, np.ndarray]
Quantity = Literal["loss", "topology", "output"]
#: Is shown the weights after each epoch, and returns whether training should stop.
Watcher = Callable[[State], bool]
LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class SoftTargets:
    """The loss term `strength` · mean(−Σ_c probabilities_c · log softmax(z / temperature)_c).

    A row need not sum to 1: its sum weights the sample, and a row of zeros adds nothing. Where
    classes arrive over time, the softmax runs over the classes that the stage's starting weights
    know, and over any further class to which some row gives a probability.
    """

    probabilities: np.ndarray  # [samples, classes]
    temperature: float
    strength: float

    def checked(self, samples: int, classes: int) -> "SoftTargets":
        """Return the term with a NumPy array. Raises `ValueError` if it is not legal."""
        rows = np.asarray(self.probabilities, np.float64)
        if rows.shape != (samples, classes):
            raise ValueError(
                f"the soft targets have the shape {rows.shape}, "
                f"for {samples} samples and {classes} classes"
            )
        if len(wrong := np.argwhere(~((rows >= 0) & (rows <= LARGEST)))):
            row, column = wrong[0]
            raise ValueError(
                f"row {row} of the soft targets holds {rows[row, column]:g}; probabilities must be "
                "finite and not negative (are these logits?)"
            )
        if not (0 <= self.strength <= LARGEST and 1 / LARGEST <= self.temperature <= LARGEST):
            raise ValueError("soft targets need a finite strength ≥ 0 and a finite temperature > 0")
        return SoftTargets(rows, float(self.temperature), float(self.strength))


@dataclass(frozen=True)
class Pull:
    """The loss term Σ_i stiffness_i · (θ_i − anchor_i)², over the weights that `stiffness` names.

    Entries of the `state_dict` that are not trained, such as running statistics, are not pulled.
    """

    stiffness: State
    anchor: State

    def __add__(self, other: "Pull") -> "Pull":
        """One pull with the gradient of both, so that many anchors cost no more than one."""
        stiffness, anchor = other.stiffness | self.stiffness, other.anchor | {}
        for name, own in self.stiffness.items():
            if name not in other.stiffness:
                anchor[name] = self.anchor[name]
                continue
            stiffness[name] = total = np.asarray(own, np.float64) + other.stiffness[name]
            apart = self.anchor[name] - other.anchor[name]
            if np.any((total == 0) & (own != 0) & (apart != 0)):
                raise ValueError(f"the pulls on {name} cancel, so their sum has no anchor")
            share = np.divide(own, total, out=np.zeros(np.shape(total)), where=total != 0)
            anchor[name] = other.anchor[name] + share * apart
        return Pull(stiffness, anchor)

    def checked(self, state: State) -> "Pull":
        """Return the term with NumPy arrays. Raises `ValueError` if it is not legal."""
        stiffness, anchor = {}, {}
        for name in self.stiffness:
            if name not in state or name not in self.anchor:
                lacking = "the model" if name not in state else "its anchor"
                raise ValueError(f"the pull names the weight {name}, which {lacking} does not have")
            both = [np.asarray(each[name], np.float64) for each in (self.stiffness, self.anchor)]
            if any(each.shape != state[name].shape for each in both):
                raise ValueError(f"the pull on {name} needs two arrays of that weight's shape")
            if not (np.abs(both) <= LARGEST).all():
                raise ValueError(f"the pull on {name} is not finite in single precision")
            stiffness[name], anchor[name] = both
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

    def checked(self, state: State, samples: int, classes: int) -> "Lesson":
        """Return legal terms as NumPy arrays, or raise `ValueError`. The kernels check nothing."""
        soft, pull = self.soft_targets, self.pull
        if not (isinstance(soft, SoftTargets | None) and isinstance(pull, Pull | None)):
            raise ValueError("write Lesson(soft_targets=SoftTargets(…), pull=Pull(…))")
        if not 0 <= self.gradient_l1 <= LARGEST:
            raise ValueError("gradient_l1 must be finite and not negative")
        return replace(
            self,
            soft_targets=soft.checked(samples, classes) if soft else None,
            pull=pull.checked(state) if pull else None,
        )


class Engine(Protocol):
    """One set of samples, made ready for one model. Weights come and go as arguments."""

    def __len__(self) -> int:
        """How many samples it has."""

    def subset(self, chosen: np.ndarray) -> "Engine":
        """The engine of these samples alone, in their own order."""

    def train(
        self,
        state: State,
        lesson: Lesson,
        orders: np.ndarray,
        seed: int,
        watch: Watcher | None = None,
    ) -> State:
        """Run a new Adam for one epoch per row of `orders`. `seed` drives dropout."""

    def logits(self, state: State) -> np.ndarray:
        """[samples, classes], in evaluation mode. On a stream, −∞ for a class not yet met."""

    def importance(self, state: State, of: Quantity, order: np.ndarray, size: int) -> State:
        """For each parameter, the mean over batches of a squared gradient, in evaluation mode.

        The gradient is that of L, of the norm of the model's edge coefficients, or of the mean
        squared logit.
        """
