"""The terms of a `Lesson` that depend on the logits, as `cgl.engines.objective` defines them."""

import math
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from cgl.api.terms import Lesson
from cgl.engines.compiled import model
from cgl.engines.compiled.calls import Doubles, Indices, Kernel, Matrix
from cgl.engines.compiled.inputs import Inputs
from cgl.engines.compiled.program import Program
from cgl.engines.compiled.simd import (
    LANES,
    add_to,
    exp,
    highest,
    if_above,
    load,
    padded,
    splat,
    spread,
    store,
    total,
    zeros,
)
from cgl.engines.known_classes import distilled_classes, require_known


class Logits(NamedTuple):
    """What each term's kernel gets. It adds its share of the mean to `loss` and to `g`."""

    z: Matrix
    samples: Indices  # of each row
    shares: Matrix  # [rows, 1]
    g: Matrix
    loss: Doubles  # [1, 1]


class Loss:
    """The weighted cross-entropy, and a lesson's terms.

    Args:
        lesson: A checked one.
        y: The label of each sample.
        weights: Its weight in the cross-entropy.
        old: Whether the stage's starting weights know each class.
        known: Whether the model knows it during the stage.
        tasks: The task of each class, if a sample's loss runs over its own task's classes alone.
    """

    def __init__(
        self,
        lesson: Lesson,
        y: ndarray,
        weights: ndarray,
        old: ndarray,
        known: ndarray,
        tasks: ndarray | None,
    ) -> None:
        #: What the passes so far have added up: the cross-entropy, and the other terms.
        self.sums = np.zeros((2, 1))
        self._shape, one_kind = (len(y), len(known)), np.zeros(len(y), np.int32)
        kinds, allowed = one_kind, known[None]
        if tasks is not None:
            names, places = np.unique(tasks[y], return_inverse=True)
            kinds, allowed = places.astype(np.int32), known & (tasks == names[:, None])
        self._y, self._targets = y, zeros(len(y), padded(len(known)))
        self.weigh(weights)
        hard = _offsets(allowed), kinds, self._targets, 1.0
        self._terms: list[tuple[Kernel, tuple[object, ...]]] = [(_cross_entropy, hard)]
        if soft := lesson.soft_targets:
            table, classes = self._table(soft.probabilities * soft.strength), np.flatnonzero(known)
            for columns in distilled_classes(soft, np.flatnonzero(old), classes, tasks):
                offsets = _offsets(np.isin(np.arange(len(known)), columns)[None])
                targets = zeros(*table.shape)
                targets[:, columns] = table[:, columns]
                self._terms.append((_cross_entropy, (offsets, one_kind, targets, soft.temperature)))
        if lesson.logit_targets:
            scale, wanted = lesson.logit_targets.as_squares()
            require_known(np.flatnonzero(scale.any(axis=0)), np.flatnonzero(known), "logit targets")
            self._terms.append((_squared_distance, (self._table(scale), self._table(wanted))))

    def weigh(self, weights: ndarray) -> None:
        """Give the samples these weights, also in a pass that has been recorded."""
        self._targets[np.arange(len(self._y)), self._y] = weights

    def record(self, program: Program, inputs: Inputs) -> None:
        """Add a pass through the model, the loss, and the way back."""
        z = model.logits(program, inputs)
        shared = z, inputs.samples, inputs.shares, program.gradient_to_add_to(z)
        for number, (kernel, arguments) in enumerate(self._terms):
            program.call(kernel, (*shared, self.sums[min(number, 1) :]), *arguments)
        program.differentiate()

    def _table(self, rows: ndarray) -> ndarray:
        if rows.shape != self._shape:
            raise ValueError(f"a term has the shape {rows.shape}, and needs {self._shape}")
        table = zeros(len(rows), padded(rows.shape[1]))
        with np.errstate(over="ignore"):
            table[:, : rows.shape[1]] = rows
        return table


def _offsets(allowed: ndarray) -> ndarray:
    offsets = np.full((len(allowed), padded(allowed.shape[1])), -np.inf, np.float32)
    offsets[allowed.nonzero()] = 0
    return offsets


@Kernel
def _cross_entropy(
    logits: Logits, offsets: Matrix, kinds: Indices, targets: Matrix, temperature: float
) -> None:
    """−Σ_c t_c log softmax(z / τ)_c, without the classes where `offsets[kind]` is −∞ and not 0."""
    z, samples, shares, g, loss = logits
    cooling, powers = splat(1 / temperature), np.empty((1, z.shape[1]), np.float32)
    for i in range(len(z)):
        sample, top = samples[i], splat(-math.inf)
        kind = kinds[sample]
        for c in range(0, z.shape[1], LANES):
            value = load(z, i, c) + load(offsets, kind, c)
            top = if_above(value, top, value, top)
        top = splat(highest(top))
        sums, masses, products = splat(0.0), splat(0.0), splat(0.0)
        for c in range(0, z.shape[1], LANES):
            shifted = (load(z, i, c) - top) * cooling
            power = exp(shifted + load(offsets, kind, c))
            store(powers, 0, c, power)
            sums += power
            masses += load(targets, sample, c)
            products += load(targets, sample, c) * shifted
        summed, mass = total(sums), total(masses)
        loss[0, 0] += shares[i, 0] * (mass * np.log(summed) - total(products))
        for c in range(0, z.shape[1], LANES):
            slope = load(powers, 0, c) * (mass / summed) - load(targets, sample, c)
            add_to(g, i, c, slope * cooling * spread(shares, i, 0))


@Kernel
def _squared_distance(logits: Logits, scale: Matrix, wanted: Matrix) -> None:
    """Σ_c scale_c (z_c − wanted_c)²"""
    z, samples, shares, g, loss = logits
    for i in range(len(z)):
        for c in range(0, z.shape[1], LANES):
            gap = load(z, i, c) - load(wanted, samples[i], c)
            scaled = gap * load(scale, samples[i], c) * spread(shares, i, 0)
            loss[0, 0] += total(scaled * gap)
            add_to(g, i, c, 2 * scaled)
