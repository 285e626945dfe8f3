"""The loss terms that a strategy can add to a stage as data, so that every engine serves them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol, Self

import numpy as np

from cgl.common.errors import NotFiniteError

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


class Labelled(Protocol):
    """What a loss term reads of `Samples`."""

    @property
    def labels(self) -> np.ndarray: ...

    @property
    def weights(self) -> np.ndarray: ...

    def __getitem__(self, chosen: Any) -> Self: ...


@dataclass(frozen=True)
class Projection:
    """Turns each step's gradient so that it raises the loss of no memory, as GEM does.

    The rows of G are the gradients of the memories' weighted mean cross-entropies, in evaluation
    mode. A gradient g that points against one of them becomes g + Gᵀv, where v ≥ `margin` minimises
    ½ vᵀ(GGᵀ + 0.001 I)v + (Gg)ᵀv. Beside a pull or frozen weights, the stage trains in torch.
    """

    memories: Sequence[Labelled]
    margin: float = 0.0
    #: For each memory, the classes that its softmax runs over, or `None` for all that are known.
    classes: Sequence[Sequence[int] | None] = ()
    #: Whether G is taken once at the start of each epoch, and not for every step.
    by_epoch: bool = False

    def checked(self, classes: int) -> "Projection | None":
        """Return the term, or None if it has no memory. Raises `ValueError` if it is not legal."""
        if not 0 <= self.margin <= LARGEST:
            raise ValueError("the projection needs a finite margin ≥ 0")
        if len(self.classes) not in (0, len(self.memories)):
            raise ValueError("the projection needs classes for each of its memories, or for none")
        among = [None if each is None else [*map(int, each)] for each in self.classes]
        for number, memory in enumerate(self.memories):
            own, labels = among[number] if among else None, set(memory.labels.tolist())
            if not labels or not labels <= set(range(classes) if own is None else own):
                raise ValueError(
                    f"memory {number} of the projection needs samples, and the label of each "
                    "among its classes"
                )
            if not set(own or ()) <= set(range(classes)):
                raise ValueError(f"the classes of a memory must lie between 0 and {classes - 1}")
            if not (np.abs(memory.weights) <= LARGEST).all():
                raise NotFiniteError(f"a weight in memory {number} of the projection is not finite")
        if not self.memories:
            return None
        return Projection([*self.memories], float(self.margin), among, bool(self.by_epoch))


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
        projection: Memories whose losses no step may raise.
        weight_growth: A rate r ≥ 0 for each selected sample. After e epochs, a sample's weight w in
            L has become w (1 + e r) / (1 + e · mean(w r)), so a mean weight of 1 stays 1.
    """

    soft_targets: SoftTargets | None = None
    pull: Pull | None = None
    gradient_l1: float = 0.0
    logit_targets: LogitTargets | None = None
    frozen: Mapping[str, Any] = field(default_factory=dict)
    projection: Projection | None = None
    weight_growth: np.ndarray | None = None

    def checked(self, state: State, samples: int, classes: int) -> "Lesson":
        """Return legal terms as NumPy arrays, or raise `ValueError`. The kernels check nothing."""
        soft, pull, logits = self.soft_targets, self.pull, self.logit_targets
        kinds = (soft, SoftTargets), (pull, Pull), (logits, LogitTargets)
        if not isinstance(self.projection, Projection | None):
            raise ValueError("write Lesson(projection=Projection(…))")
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
        growth = None if self.weight_growth is None else np.asarray(self.weight_growth, np.float64)
        if growth is not None and not (
            growth.shape == (samples,) and ((growth >= 0) & (growth <= LARGEST)).all()
        ):
            raise ValueError(f"weight_growth needs a finite rate ≥ 0 for each of {samples} samples")
        return replace(
            self,
            projection=self.projection.checked(classes) if self.projection else None,
            weight_growth=growth,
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
        growth = None if self.weight_growth is None else self.weight_growth[rows]
        return replace(self, soft_targets=soft, logit_targets=logits, weight_growth=growth)

    def weights_after(self, epochs: int, weights: np.ndarray) -> np.ndarray:
        """What `weight_growth` makes of the samples' weights in so many epochs."""
        if self.weight_growth is None:
            return weights
        gained = epochs * self.weight_growth * weights
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):  # the loss will show it
            return ((weights + gained) / (1 + gained.mean())).astype(np.float32)
