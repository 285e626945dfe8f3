"""Adam's step, with the terms of a `Lesson` that depend on the weights alone."""

import math
from typing import NamedTuple

import numpy as np

from cgl.api.network_settings import TrainingSettings
from cgl.api.terms import Lesson, Pull, State
from cgl.engines.compiled.calls import Calls, Indices, Kernel, Matrix, Pointers
from cgl.engines.compiled.layout import Layout
from cgl.engines.compiled.program import Weights
from cgl.engines.compiled.simd import load, splat, sqrt, store, total
from cgl.engines.interface import OptimiserState

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8  # torch.optim.Adam's defaults
_KEYS = ("exp_avg", "exp_avg_sq")  # and its names for the moments


class _Penalty(NamedTuple):
    stiffness: Matrix  # is empty without a pull
    anchor: Matrix
    decay: float


class Moments(NamedTuple):
    """What Adam has gathered. Between stages it has the form that torch's optimiser gives it."""

    mean: np.ndarray
    square: np.ndarray
    steps: np.ndarray  # [1]

    @classmethod
    def of(cls, layout: Layout, kept: OptimiserState) -> "Moments":
        """From a state that is empty, or `in_step`."""
        mean, square = (layout.pack({n: each[key] for n, each in kept.items()}) for key in _KEYS)
        steps = max((int(each["step"]) for each in kept.values()), default=0)
        return cls(mean, square, np.array([steps], np.int64))

    def kept(self, layout: Layout) -> OptimiserState:
        """The inverse of `of`."""
        mean, square = (layout.unpack(each, layout.parameters) for each in self[:2])
        step = np.array(self.steps[0], np.float32)
        return {n: {"step": step, _KEYS[0]: mean[n], _KEYS[1]: square[n]} for n in mean}


def in_step(kept: OptimiserState, layout: Layout, state: State) -> bool:
    """Whether all parameters have taken the same steps. Frozen or grown ones fall behind."""
    shapes = {name: each[_KEYS[0]].shape for name, each in kept.items() if each}
    if shapes != {name: state[name].shape for name in layout.parameters}:
        return not kept
    return len({int(each["step"]) for each in kept.values()}) == 1


def adam_step(
    settings: TrainingSettings, lesson: Lesson, weights: Weights, moments: Moments
) -> Calls:
    """The calls of each step of Adam, on the gradient as it then stands."""
    layout, trained = weights.layout, weights.layout.trained
    assert weights.gradient is not None
    theta, gradient = weights.theta[trained], weights.gradient[trained]
    nothing, pull = theta[:0], lesson.pull or Pull({}, {})
    penalty = _Penalty(nothing, nothing, settings.weight_decay)
    if pull.stiffness:
        anchor = layout.pack({name: pull.anchor[name] for name in pull.stiffness})
        penalty = _Penalty(layout.pack(pull.stiffness), anchor, settings.weight_decay)
    calls, moving = Calls(), np.arange(len(theta), dtype=np.int32)
    if settings.clip_norm or lesson.frozen:
        free = layout.free(lesson.frozen)
        moving = moving[free[trained].any(axis=1)]
        calls.add(_adjust, theta, gradient, penalty, free, settings.clip_norm, moving)
        penalty = _Penalty(nothing, nothing, 0.0)
    calls.add(_adam, theta, gradient, penalty, *moments, settings.lr, moving)
    return calls


@Kernel
def _adjust(
    theta: Matrix,
    gradient: Matrix,
    penalty: _Penalty,
    free: Matrix,
    clip_norm: float,
    moving: Indices,
) -> None:
    """Add the pull's gradient, clip as `clip_grad_norm_` does, and add the decay."""
    squares = splat(0.0)
    for i in moving:
        g = load(gradient, i, 0)
        if len(penalty.stiffness):
            distance = load(theta, i, 0) - load(penalty.anchor, i, 0)
            g += 2 * load(penalty.stiffness, i, 0) * distance
        g *= load(free, i, 0)
        store(gradient, i, 0, g)
        squares += g * g
    norm = math.sqrt(total(squares))
    factor = splat(min(clip_norm / (norm + 1e-6), 1.0) if clip_norm > 0 else 1.0)
    for i in moving:
        decay = penalty.decay * load(free, i, 0) * load(theta, i, 0)
        store(gradient, i, 0, load(gradient, i, 0) * factor + decay)


@Kernel
def _adam(
    theta: Matrix,
    gradient: Matrix,
    penalty: _Penalty,
    mean: Matrix,
    square: Matrix,
    steps: Pointers,
    lr: float,
    moving: Indices,
) -> None:
    """One step on the gradient plus the penalty's, for the vectors that are `moving`."""
    steps[0] += 1
    rate = splat(lr / (1 - math.pow(_BETA1, float(steps[0]))))
    unbias = splat(1 / math.sqrt(1 - math.pow(_BETA2, float(steps[0]))))
    for i in moving:
        value = load(theta, i, 0)
        g = load(gradient, i, 0) + penalty.decay * value
        if len(penalty.stiffness):
            g += 2 * load(penalty.stiffness, i, 0) * (value - load(penalty.anchor, i, 0))
        first = _BETA1 * load(mean, i, 0) + (1 - _BETA1) * g
        second = _BETA2 * load(square, i, 0) + (1 - _BETA2) * g * g
        store(theta, i, 0, value - rate * first / (sqrt(second) * unbias + _EPSILON))
        store(mean, i, 0, first)
        store(square, i, 0, second)
