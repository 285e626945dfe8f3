"""Adam's step, with the terms of a `Lesson` that depend on the weights alone."""

import math
from typing import NamedTuple

import numpy as np

from cgl.api.terms import Lesson, Pull
from cgl.engines.compiled.calls import Calls, Kernel, Matrix, Pointers
from cgl.engines.compiled.program import Weights
from cgl.engines.compiled.simd import load, splat, sqrt, store, total
from cgl.settings import TrainingSettings

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8  # torch.optim.Adam's defaults


class _Penalty(NamedTuple):
    stiffness: Matrix  # is empty without a pull
    anchor: Matrix
    decay: float


def adam_step(settings: TrainingSettings, lesson: Lesson, weights: Weights) -> Calls:
    """The calls of each step of a new Adam, on the gradient as it then stands."""
    layout, trained = weights.layout, weights.layout.trained
    assert weights.gradient is not None
    theta, gradient = weights.theta[trained], weights.gradient[trained]
    nothing, pull = theta[:0], lesson.pull or Pull({}, {})
    penalty = _Penalty(nothing, nothing, settings.weight_decay)
    if pull.stiffness:
        anchor = layout.pack({name: pull.anchor[name] for name in pull.stiffness})
        penalty = _Penalty(layout.pack(pull.stiffness), anchor, settings.weight_decay)
    calls = Calls()
    if settings.clip_norm or lesson.frozen:
        free = 1 - layout.pack(lesson.frozen)
        calls.add(_adjust, theta, gradient, penalty, free, settings.clip_norm)
        penalty = _Penalty(nothing, nothing, 0.0)
    moments, steps = (layout.pack({}), layout.pack({})), np.zeros(1, np.int64)
    calls.add(_adam, theta, gradient, penalty, *moments, settings.lr, steps)
    return calls


@Kernel
def _adjust(
    theta: Matrix, gradient: Matrix, penalty: _Penalty, free: Matrix, clip_norm: float
) -> None:
    """Add the pull's gradient, clip as `clip_grad_norm_` does, and add the decay."""
    squares = splat(0.0)
    for i in range(len(theta)):
        g = load(gradient, i, 0)
        if len(penalty.stiffness):
            distance = load(theta, i, 0) - load(penalty.anchor, i, 0)
            g += 2 * load(penalty.stiffness, i, 0) * distance
        g *= load(free, i, 0)
        store(gradient, i, 0, g)
        squares += g * g
    norm = math.sqrt(total(squares))
    factor = splat(min(clip_norm / (norm + 1e-6), 1.0) if clip_norm > 0 else 1.0)
    for i in range(len(theta)):
        decay = penalty.decay * load(free, i, 0) * load(theta, i, 0)
        store(gradient, i, 0, load(gradient, i, 0) * factor + decay)


@Kernel
def _adam(
    theta: Matrix,
    gradient: Matrix,
    penalty: _Penalty,
    mean: Matrix,
    square: Matrix,
    lr: float,
    steps: Pointers,
) -> None:
    """One step on the gradient plus the penalty's."""
    steps[0] += 1
    rate = splat(lr / (1 - math.pow(_BETA1, float(steps[0]))))
    unbias = splat(1 / math.sqrt(1 - math.pow(_BETA2, float(steps[0]))))
    for i in range(len(theta)):
        value = load(theta, i, 0)
        g = load(gradient, i, 0) + penalty.decay * value
        if len(penalty.stiffness):
            g += 2 * load(penalty.stiffness, i, 0) * (value - load(penalty.anchor, i, 0))
        first = _BETA1 * load(mean, i, 0) + (1 - _BETA1) * g
        second = _BETA2 * load(square, i, 0) + (1 - _BETA2) * g * g
        store(theta, i, 0, value - rate * first / (sqrt(second) * unbias + _EPSILON))
        store(mean, i, 0, first)
        store(square, i, 0, second)
