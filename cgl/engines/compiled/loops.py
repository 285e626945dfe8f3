"""The loops over batches, written once for all models: training, scoring and importances.

Each model's module has `forward`, `backward` and `topology`. The type of the weights chooses
among them when a loop is compiled.
"""

import importlib
import math
from typing import Any, NamedTuple

from numba.extending import overload
from numpy import ndarray

from cgl.engines.compiled.batch import WHOLE, Batch, Work, gather, zeros
from cgl.engines.compiled.simd import (
    LANES,
    OPTIONS,
    kernel,
    load,
    splat,
    sqrt,
    store,
    total,
)

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8  # torch.optim.Adam's defaults


class Targets(NamedTuple):
    """What the logits should be. A strength of 0 switches the soft targets off."""

    y: ndarray
    weight: ndarray
    soft: ndarray  # [samples, classes]
    mass: ndarray  # [samples] the sum of each row of `soft`
    temperature: float
    strength: float
    scale: ndarray  # [samples, classes] or empty: the weights of squared distances to `wanted`
    wanted: ndarray


class Vectors(NamedTuple):
    """Flat arrays in the layout of the weights."""

    theta: ndarray
    gradient: ndarray
    stiffness: ndarray
    anchor: ndarray
    mean: ndarray  # Adam's two moments
    square: ndarray


class Adjustments(NamedTuple):
    """Clipping, weight decay and frozen weights. The arrays are empty if there is none of these.

    Otherwise the pull is added before clipping, so its stiffness stands here and not in `Vectors`.
    """

    clip_norm: float  # 0 switches clipping off
    stiffness: ndarray
    decay: ndarray  # the weight decay of each parameter, and 0 for running statistics
    free: ndarray  # 0 for a frozen weight, else 1


def _per_model(name: str) -> Any:
    def stand_in(*args: Any) -> Any:
        raise TypeError(f"{name} exists in compiled code only")

    def choose(w: Any, *rest: Any) -> Any:
        return getattr(importlib.import_module(w.instance_class.__module__), name)

    overload(stand_in, strict=False, jit_options=OPTIONS)(choose)
    return stand_in


_forward, _backward, _topology = map(_per_model, ("forward", "backward", "topology"))


@kernel
def _log_sum_exp(
    logits: ndarray, row: int, classes: int, temperature: float
) -> tuple[float, float]:
    """The largest logit z*, and log Σ exp((z − z*) / temperature)."""
    top, summed = logits[row, 0], 0.0
    for c in range(classes):
        top = max(top, logits[row, c])
    for c in range(classes):
        summed += math.exp((logits[row, c] - top) / temperature)
    return top, math.log(summed)


@kernel
def _loss(
    logits: ndarray, chosen: ndarray, size: int, targets: Targets, work: Work
) -> tuple[float, ndarray]:
    """These samples' part of the mean loss of a batch of `size`, and its gradient by the logits."""
    g, loss = zeros(work, len(logits), logits.shape[1]), 0.0
    classes, tau = targets.soft.shape[1], targets.temperature
    for row in range(len(logits)):
        sample = chosen[row]
        share = targets.weight[sample] / size
        top, normaliser = _log_sum_exp(logits, row, classes, 1.0)
        loss -= share * (logits[row, targets.y[sample]] - top - normaliser)
        for c in range(classes):
            p = math.exp(logits[row, c] - top - normaliser)
            g[row, c] = share * (p - (c == targets.y[sample]))
        if targets.strength > 0:
            share = targets.strength / size
            top, normaliser = _log_sum_exp(logits, row, classes, tau)
            mass = targets.mass[sample]
            for c in range(classes):
                log_p = (logits[row, c] - top) / tau - normaliser
                loss -= share * targets.soft[sample, c] * log_p
                g[row, c] += share * (mass * math.exp(log_p) - targets.soft[sample, c]) / tau
        if len(targets.scale):
            for c in range(classes):
                gap = logits[row, c] - targets.wanted[sample, c]
                loss += targets.scale[sample, c] * gap * gap / size
                g[row, c] += 2 * targets.scale[sample, c] * gap / size
    return loss, g


@kernel
def _cross_entropy(logits: ndarray, chosen: ndarray, targets: Targets) -> float:
    """The weighted sum over these samples, with no further term."""
    summed = 0.0
    for row in range(len(logits)):
        top, normaliser = _log_sum_exp(logits, row, targets.soft.shape[1], 1.0)
        sample = chosen[row]
        summed -= targets.weight[sample] * (logits[row, targets.y[sample]] - top - normaliser)
    return summed


@kernel
def _adjust(v: Vectors, a: Adjustments) -> None:
    """Add the pull's gradient, clip as `torch.nn.utils.clip_grad_norm_` does, and add the decay."""
    squares = splat(0.0)
    for i in range(len(v.theta)):
        pull = 2 * load(a.stiffness, i, 0) * (load(v.theta, i, 0) - load(v.anchor, i, 0))
        g = (load(v.gradient, i, 0) + pull) * load(a.free, i, 0)
        store(v.gradient, i, 0, g)
        squares += g * g
    norm = math.sqrt(total(squares))
    factor = splat(min(a.clip_norm / (norm + 1e-6), 1.0) if a.clip_norm > 0 else 1.0)
    for i in range(len(v.theta)):
        decay = load(a.decay, i, 0) * load(a.free, i, 0) * load(v.theta, i, 0)
        store(v.gradient, i, 0, load(v.gradient, i, 0) * factor + decay)


@kernel
def _adam(v: Vectors, lr: float, step: int) -> None:
    """One step on the gradient plus the pull's. Clears the gradient.

    Reshaping this loop can change which products the compiler fuses, and so the stored results.
    """
    rate = splat(lr / (1 - math.pow(BETA1, float(step))))
    unbias = splat(1 / math.sqrt(1 - math.pow(BETA2, float(step))))
    for i in range(len(v.theta)):
        theta = load(v.theta, i, 0)
        g = load(v.gradient, i, 0) + 2 * load(v.stiffness, i, 0) * (theta - load(v.anchor, i, 0))
        mean = BETA1 * load(v.mean, i, 0) + (1 - BETA1) * g
        square = BETA2 * load(v.square, i, 0) + (1 - BETA2) * g * g
        store(v.theta, i, 0, theta - rate * mean / (sqrt(square) * unbias + EPSILON))
        store(v.mean, i, 0, mean)
        store(v.square, i, 0, square)
        store(v.gradient, i, 0, 0.0)


def train(
    w: Any,
    dw: Any,
    samples: Batch,
    room: Batch,
    work: Work,
    orders: ndarray,
    size: int,
    targets: Targets,
    vectors: Vectors,
    adjustments: Adjustments,
    lr: float,
    step: int,
    losses: ndarray,
) -> int:
    """Run an epoch for each row of `orders`, after `step` earlier steps of the same optimiser.

    Each batch's cross-entropy is added to its epoch's entry of `losses`, unless that is negative
    from the start. Returns how many epochs kept a finite loss.
    """
    for epoch in range(len(orders)):
        recorded = losses[epoch] >= 0
        for start in range(0, orders.shape[1], size):
            left = chosen = orders[epoch, start : start + size]
            while len(left):
                work.used[0] = 0
                batch = gather(samples, left, room, work.piece)
                logits, tape = _forward(w, batch, work)
                loss, g = _loss(logits, left, len(chosen), targets, work)
                if not math.isfinite(loss):
                    return epoch
                if recorded:
                    losses[epoch] += _cross_entropy(logits, left, targets) / len(chosen)
                _backward(w, dw, batch, tape, g, work)
                left = left[len(logits) :]
            step += 1
            if len(adjustments.free):
                _adjust(vectors, adjustments)
            _adam(vectors, lr, step)
    return len(orders)


def predict(
    w: Any, samples: Batch, room: Batch, work: Work, order: ndarray, size: int, out: ndarray
) -> None:
    """Write each sample's logits into `out`."""
    for start in range(0, len(order), size):
        work.used[0] = 0
        logits, _ = _forward(w, gather(samples, order[start : start + size], room, WHOLE), work)
        for row in range(len(logits)):
            for c in range(out.shape[1]):
                out[order[start + row], c] = logits[row, c]


def importance(
    w: Any,
    dw: Any,
    samples: Batch,
    room: Batch,
    work: Work,
    order: ndarray,
    size: int,
    targets: Targets,
    of_topology: bool,
    of_output: bool,
    gradient: ndarray,
    squares: ndarray,
) -> None:
    """Add each batch's squared gradient to `squares`. `dw` views `gradient`."""
    for start in range(0, len(order), size):
        chosen = order[start : start + size]
        work.used[0] = 0
        batch = gather(samples, chosen, room, WHOLE)
        if of_topology:
            _topology(w, dw, batch, work)
        else:
            logits, tape = _forward(w, batch, work)
            g = _loss(logits, chosen, len(chosen), targets, work)[1]
            if of_output:  # the gradient of the mean squared logit takes its place
                classes = targets.soft.shape[1]
                for row in range(len(chosen)):
                    for c in range(classes):
                        g[row, c] = 2 * logits[row, c] / (len(chosen) * classes)
            _backward(w, dw, batch, tape, g, work)
        for i in range(len(gradient)):
            for lane in range(LANES):
                value = gradient[i, lane] * 1.0  # in double precision
                squares[i, lane] += value * value
            store(gradient, i, 0, 0.0)
