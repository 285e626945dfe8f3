"""The loss terms that a strategy can add to a stage as data, so that every engine serves them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from cgl.errors import NotFiniteError

#: A model's `state_dict`, as NumPy arrays.
State = dict[str, np.ndarray]
Quantity = Literal["loss", "topology", "loss+topology", "output"]
LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class SoftTargets:
    """The loss term `strength` · mean(−Σ_c probabilities_c · log softmax(z / temperature)_c).

    A row need not sum to 1: its sum weights the sample, and a row of zeros adds nothing. Where
    classes arrive over time, the softmax runs over the classes that the stage's starting weights
    know, and over any further class to which some row gives a probability. With `by_task`, in the
    task scenario, each task among those classes has a softmax of its own, and their terms add up.
    """

    probabilities: np.ndarray  # [samples, classes]
    temperature: float
    strength: float
    by_task: bool = False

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
            raise (ValueError if rows[row, column] < 0 else NotFiniteError)(
                f"row {row} of the soft targets holds {rows[row, column]:g}; probabilities must be "
                "finite and not negative (are these logits?)"
            )
        if not (0 <= self.strength <= LARGEST and 1 / LARGEST <= self.temperature <= LARGEST):
            raise ValueError("soft targets need a finite strength ≥ 0 and a finite temperature > 0")
        return SoftTargets(rows, float(self.temperature), float(self.strength), bool(self.by_task))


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
                raise NotFiniteError(f"the pull on {name} is not finite in single precision")
            stiffness[name], anchor[name] = both
        return Pull(stiffness, anchor)


@dataclass(frozen=True)
class LogitTargets:
    """The loss term mean(weights · mean_c (z_c − logits_c)²), as dark experience replay has it.

    Each sample has its own weight, so one of weight 0 trains on its label alone. A target of −∞,
    which is the logit of a class that was not known when it was stored, is left out of the mean.
    """

    logits: np.ndarray  # [samples, classes]
    weights: np.ndarray | float = 1.0  # [samples]

    def checked(self, samples: int, classes: int) -> "LogitTargets":
        """Return the term with NumPy arrays. Raises `ValueError` if it is not legal."""
        logits, weights = np.asarray(self.logits, np.float64), np.asarray(self.weights, np.float64)
        if logits.shape != (samples, classes) or weights.shape not in ((), (samples,)):
            raise ValueError(
                f"the logit targets have the shape {logits.shape} and their weights "
                f"{weights.shape}, for {samples} samples and {classes} classes"
            )
        if not (np.abs(np.append(logits[~np.isneginf(logits)], weights)) <= LARGEST).all():
            raise NotFiniteError("a logit target or its weight is not finite")
        return LogitTargets(logits, np.broadcast_to(weights, samples))

    def as_squares(self) -> tuple[np.ndarray, np.ndarray]:
        """Two [samples, classes] arrays: the term is mean(Σ_c first_c · (z_c − second_c)²)."""
        given = np.isfinite(self.logits)
        share = self.weights / np.maximum(given.sum(axis=1), 1)
        return given * share[:, None], np.where(given, self.logits, 0)


@dataclass(frozen=True)
class Lesson:
    """What a stage adds to L, the weighted mean cross-entropy of a batch.

    Rows are in the order in which `select` returned the samples. A lesson is refused if it has a
    negative probability, a number that is not finite, an array of the wrong shape, or a target for
    a class that no training sample has had yet.

    Args:
        soft_targets: Probabilities to distil, with a row for each selected sample.
        pull: A quadratic penalty on the weights.
        gradient_l1: The strength of ‖∇L‖₁. It needs the `torch` engine.
        logit_targets: Logits to regress on, with a row for each selected sample.
        frozen: The weights that this stage must not change: for each name in the `state_dict`,
            `True` or a Boolean array of that weight's shape. Running statistics still move.
    """

    soft_targets: SoftTargets | None = None
    pull: Pull | None = None
    gradient_l1: float = 0.0
    logit_targets: LogitTargets | None = None
    frozen: Mapping[str, Any] = field(default_factory=dict)

    def checked(self, state: State, samples: int, classes: int) -> "Lesson":
        """Return legal terms as NumPy arrays, or raise `ValueError`. The kernels check nothing."""
        soft, pull, logits = self.soft_targets, self.pull, self.logit_targets
        kinds = (soft, SoftTargets), (pull, Pull), (logits, LogitTargets)
        if not all(term is None or isinstance(term, kind) for term, kind in kinds):
            raise ValueError(
                "write Lesson(soft_targets=SoftTargets(…), pull=Pull(…), "
                "logit_targets=LogitTargets(…))"
            )
        if not 0 <= self.gradient_l1 <= LARGEST:
            raise ValueError("gradient_l1 must be finite and not negative")
        for name, mask in self.frozen.items():
            if name not in state or np.shape(mask) not in ((), state[name].shape):
                raise ValueError(f"frozen: the model has no weight {name} of that shape")
        return replace(
            self,
            soft_targets=soft.checked(samples, classes) if soft else None,
            pull=pull.checked(state) if pull else None,
            logit_targets=logits.checked(samples, classes) if logits else None,
            frozen={n: np.full(state[n].shape, mask, bool) for n, mask in self.frozen.items()},
        )

    def reordered(self, rows: np.ndarray) -> "Lesson":
        """A checked lesson with its samples in another order."""
        soft, logits = self.soft_targets, self.logit_targets
        if soft:
            soft = replace(soft, probabilities=soft.probabilities[rows])
        if logits:
            logits = LogitTargets(logits.logits[rows], np.asarray(logits.weights)[rows])
        return replace(self, soft_targets=soft, logit_targets=logits)
