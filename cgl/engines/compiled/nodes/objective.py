"""The terms of a `Lesson` on nodes, as `cgl.engines.objective` defines them, and Adam's step."""

from functools import partial

import numpy as np
from numpy import ndarray

from cgl.api.terms import Lesson
from cgl.engines.compiled.layout import padded
from cgl.engines.compiled.nodes import row_kernels
from cgl.engines.compiled.nodes.program import matrix
from cgl.engines.compiled.nodes.weights import WeightLayout
from cgl.engines.known_classes import distilled_classes, require_known
from cgl.settings import TrainingSettings


class Loss:
    """The terms that depend on the logits, summed over the samples with the given shares.

    Args:
        lesson: A checked one.
        y: The label of each sample.
        weights: Its weight in the cross-entropy.
        shares: Its share of the batch.
        old: Whether the stage's starting weights know each class.
        known: Whether the model knows it during the stage.
        tasks: The task of each class, if a sample's loss runs over its own task's classes alone.
    """

    def __init__(
        self,
        lesson: Lesson,
        y: ndarray,
        weights: ndarray,
        shares: ndarray,
        old: ndarray,
        known: ndarray,
        tasks: ndarray | None,
    ) -> None:
        kinds, allowed = np.zeros(len(y), np.int64), known[None]
        self._soft, self._squares = None, None
        if soft := lesson.soft_targets:
            columns = distilled_classes(soft, np.flatnonzero(old), np.flatnonzero(known))
            if len(columns):
                offsets = _offsets(np.isin(np.arange(len(known)), columns)[None])
                rows = _padded(soft.probabilities * (soft.strength * shares[:, None]))
                self._soft = offsets, kinds, rows, float(soft.temperature), True
        if lesson.logit_targets:
            scale, wanted = lesson.logit_targets.as_squares()
            require_known(np.flatnonzero(scale.any(axis=0)), np.flatnonzero(known), "logit targets")
            rows = np.flatnonzero(scale.any(axis=1))
            self._squares = rows, _padded((scale * shares[:, None])[rows]), _padded(wanted[rows])
        if tasks is not None:
            names, kinds = np.unique(tasks[y], return_inverse=True)
            allowed = known & (tasks == names[:, None])
        targets = matrix(len(y), padded(len(known)))
        targets[np.arange(len(y)), y] = weights * shares
        self._hard = _offsets(allowed), kinds, targets, 1.0, False

    def __call__(self, z: ndarray, g: ndarray) -> tuple[float, float]:
        """Write the gradient by the logits z into g. Returns the cross-entropy and the whole."""
        whole = plain = row_kernels.cross_entropy(z, *self._hard, g)
        if self._soft:
            whole += row_kernels.cross_entropy(z, *self._soft, g)
        if self._squares:
            rows, scale, wanted = self._squares
            gaps = z[rows] - wanted
            whole += float(np.vdot(scaled := scale * gaps, gaps))
            g[rows] += 2 * scaled
        return plain, whole


class Optimiser:
    """A new Adam on `theta`, with the lesson's pull and frozen weights, clipping and decay."""

    def __init__(
        self,
        settings: TrainingSettings,
        lesson: Lesson,
        layout: WeightLayout,
        theta: ndarray,
        gradient: ndarray,
    ) -> None:
        self._theta, self._gradient, self._steps = theta, gradient, 0
        self._clip_norm, self._decay = settings.clip_norm, float(settings.weight_decay)
        self._pull = none = theta[:0], theta[:0]
        if pull := lesson.pull:
            anchor = {name: pull.anchor[name] for name in pull.stiffness}
            self._pull = layout.pack(pull.stiffness), layout.pack(anchor)
        self._free = 1 - layout.pack(dict(lesson.frozen)) if lesson.frozen else np.float32(1)
        self._adjusts = bool(self._clip_norm or lesson.frozen)
        terms = (*none, 0.0) if self._adjusts else (*self._pull, self._decay)
        moments = layout.pack({}), layout.pack({})
        self._adam = partial(
            row_kernels.adam, theta, gradient, *moments, *terms, float(settings.lr)
        )

    def step(self) -> None:
        """Take one step on the gradient as it stands."""
        if self._adjusts:
            self._adjust()
        self._steps += 1
        self._adam(self._steps)

    def _adjust(self) -> None:
        """Add the pull's gradient, clip as `clip_grad_norm_` does, and add the decay."""
        gradient, (stiffness, anchor) = self._gradient, self._pull
        if len(stiffness):
            gradient += 2 * stiffness * (self._theta - anchor)
        gradient *= self._free
        if self._clip_norm:
            gradient *= min(self._clip_norm / (np.linalg.norm(gradient) + 1e-6), 1)
        gradient += self._decay * self._free * self._theta


def _offsets(allowed: ndarray) -> ndarray:
    return _padded(np.where(allowed, 0, -np.inf), -np.inf)


def _padded(rows: ndarray, filling: float = 0) -> ndarray:
    out = np.full((len(rows), padded(rows.shape[1])), filling, np.float32)
    with np.errstate(over="ignore"):
        out[:, : rows.shape[1]] = rows
    return out
