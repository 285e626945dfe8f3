"""Training, scoring and importances on the kernels. Each task adds its own batches."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy import ndarray

from cgl.api.network_settings import NetworkSettings
from cgl.api.terms import Lesson, LogitTargets, Projection, Quantity, State
from cgl.common.errors import DivergedError
from cgl.engines.compiled import edge_kernels, model, row_kernels
from cgl.engines.compiled.adam import Moments, adam_step, in_step
from cgl.engines.compiled.calls import Calls, Doubles, Kernel, Matrix
from cgl.engines.compiled.inputs import Inputs
from cgl.engines.compiled.layout import Layout
from cgl.engines.compiled.loss import Loss
from cgl.engines.compiled.program import Program, Weights
from cgl.engines.compiled.projecting import project
from cgl.engines.compiled.simd import padded, zeros
from cgl.engines.interface import (
    Engine,
    Hooks,
    OptimiserState,
    Watcher,
    needs_autograd,
    recorded_epochs,
)
from cgl.engines.projection import memories_of, renewals
from cgl.graphs.sample_set import SampleSet, labels_and_weights

KNOWN = "classify.known"  # a model has this entry if its classes arrive over time
_BIAS = "classify.bias"
_PASSES = 2**10  # that one recording of a memory's gradient serves

#: Adds to a program what is to be done with a batch.
Pass = Callable[[Program, Inputs], None]


class CompiledEngine(ABC):
    """Computes what the `torch` engine does. `in_torch` makes that one, for terms of autograd."""

    batch_size: int | None

    def __init__(
        self,
        layout: Layout,
        settings: NetworkSettings,
        sets: Sequence[SampleSet],
        tasks: ndarray | None,
        in_torch: Callable[[], Engine],
    ) -> None:
        self._layout, self._settings, self._in_torch = layout, settings, in_torch
        y, self._weight = labels_and_weights(sets)
        self._y, self._tasks = y.astype(np.int64), tasks
        self.losses: dict[int, float] = {}

    def __len__(self) -> int:
        return len(self._y)

    def train(
        self,
        state: State,
        lesson: Lesson,
        orders: ndarray,
        seed: int,
        watch: Watcher | None = None,
        hooks: Hooks | None = None,
    ) -> State:
        kept = hooks.kept_optimiser if hooks else None
        if needs_autograd(lesson, hooks) or not self._can_start_from(state, lesson, kept):
            other = self._in_torch()
            state = other.train(state, lesson, orders, seed, watch, hooks)
            self.losses = other.losses
            return state
        layout, old, known = self._layout, _known(state), _known(state)
        known[self._y] = True
        theta = layout.pack_state(state | {KNOWN: known} if KNOWN in state else state)
        weights = Weights(layout, theta, layout.pack({}), np.array([seed], np.uint64))
        if lesson.frozen:
            weights = weights._replace(frozen=layout.frozen_columns(lesson.frozen))
        loss = Loss(lesson, self._y, self._weight, old, known, self._tasks)
        moments = Moments.of(layout, kept or {})
        step = adam_step(self._settings.training, lesson, weights, moments)
        size = self.batch_size or orders.shape[1]
        batches, recorded = len(range(0, orders.shape[1], size)), set(recorded_epochs(len(orders)))
        self.losses = {}
        if lesson.projection:
            turn = _projector(lesson.projection, weights, known, batches)
            epochs = self._epochs_by_step(weights, loss.record, [turn, step.run], orders, size)
        else:
            epochs = self._epochs(weights, loss.record, step, orders, size)
        for epoch, _ in enumerate(epochs, 1):
            (plain,), (further,) = loss.sums.tolist()
            if not math.isfinite(plain + further):
                raise DivergedError(f"the loss stopped being finite in epoch {epoch}")
            if epoch in recorded:
                self.losses[epoch] = plain / batches
            loss.sums.fill(0)
            if hooks and hooks.after_epoch:
                hooks.after_epoch(plain / batches, lambda: layout.unpack_state(theta))
            if watch and watch(layout.unpack_state(theta)):
                break
            if lesson.weight_growth is not None:
                loss.weigh(lesson.weights_after(epoch, self._weight))
        if kept is not None:
            kept.update(moments.kept(layout))
        return layout.unpack_state(theta)

    def gradients_of_all(
        self, weights: Weights, known: ndarray, classes: Sequence[int] | None
    ) -> Iterator[None]:
        """Each turn takes the gradient of the cross-entropy anew, among these classes alone."""
        among = known if classes is None else known & np.isin(np.arange(len(known)), classes)
        loss = Loss(Lesson(), self._y, self._weight, among, among, self._tasks)
        orders = np.broadcast_to(np.arange(len(self)), (_PASSES, len(self)))
        while True:
            yield from self._epochs(weights, loss.record, Calls(), orders, len(self))

    def logits(self, state: State) -> ndarray:
        if not self._layout.fits(state):  # they may be from before the model grew
            return self._in_torch().logits(state)
        weights, known = Weights(self._layout, self._layout.pack_state(state)), _known(state)
        out = zeros(len(self), padded(len(known)))

        def record(program: Program, inputs: Inputs) -> None:
            program.call(row_kernels.pick_back, model.logits(program, inputs), inputs.samples, out)

        order = np.arange(len(self))
        next(self._epochs(weights, record, Calls(), order[None], self.batch_size or len(self)))
        return np.where(known, out[:, : len(known)], np.float32(-np.inf))

    def importance(self, state: State, of: Quantity, order: ndarray, size: int) -> State:
        if not self._layout.fits(state):
            return self._in_torch().importance(state, of, order, size)
        layout, known = self._layout, _known(state)
        weights = Weights(layout, layout.pack_state(state))
        found = layout.unpack(
            self._mean_squares(weights, of, known, order, size), layout.parameters
        )
        if _BIAS in found:  # an unknown class has −∞ in place of its bias
            found[_BIAS][~known] = 0
        return found

    @abstractmethod
    def _epochs(
        self, weights: Weights, record: Pass, after: Calls, orders: ndarray, size: int
    ) -> Iterator[None]:
        """Make the pass and then the calls `after` for each batch. Yields after each order."""

    def _can_start_from(self, state: State, lesson: Lesson, kept: OptimiserState | None) -> bool:
        """The kernels know one size of model, and count Adam's steps once for all weights."""
        if not self._layout.fits(state):
            return False
        return kept is None or (not lesson.frozen and in_step(kept, self._layout, state))

    def _epochs_by_step(
        self,
        weights: Weights,
        record: Pass,
        after: Sequence[Callable[[], None]],
        orders: ndarray,
        size: int,
    ) -> Iterator[None]:
        """As `_epochs`, with Python functions to call after each batch."""
        count = orders.shape[1]
        whole = count - count % size
        full = self._epochs(weights, record, Calls(), orders[:, :whole].reshape(-1, size), size)
        rest = self._epochs(weights, record, Calls(), orders[:, whole:], size)
        for _ in orders:
            for start in range(0, count, size):
                next(full if start < whole else rest)
                for function in after:
                    function()
            yield

    def _mean_squares(
        self, weights: Weights, of: Quantity, known: ndarray, order: ndarray, size: int
    ) -> ndarray:
        """Of the gradients of the batches."""
        gradient, squares, after = self._layout.pack({}), np.zeros(weights.theta.shape), Calls()
        after.add(_add_squares, gradient, squares)
        record = self._gradient_of(of, known, order)
        next(self._epochs(weights._replace(gradient=gradient), record, after, order[None], size))
        return squares / len(range(0, len(order), size))

    def _gradient_of(self, of: Quantity, known: ndarray, chosen: ndarray) -> Pass:
        if of == "topology":
            return _gradient_of_topology
        if of == "output":  # the mean squared logit is the distance to logits of 0
            origin = np.tile(np.where(known, 0, -np.inf), (len(self), 1))
            lesson, y = Lesson(logit_targets=LogitTargets(origin)), np.zeros_like(self._y)
            return Loss(lesson, y, np.zeros(len(y)), known, known, None).record
        if not np.isin(self._y[chosen], np.arange(len(known))).all():
            raise ValueError("the importance of the loss needs samples that have a label")
        return Loss(Lesson(), self._y, self._weight, known, known, self._tasks).record


def _known(state: State) -> ndarray:
    """Whether these weights know each class."""
    return state[KNOWN].astype(bool) if KNOWN in state else np.ones_like(state[_BIAS], bool)


def _projector(
    projection: Projection, weights: Weights, known: ndarray, steps: int
) -> Callable[[], None]:
    """A function that projects the gradient of these weights as it then stands, in each step."""
    assert weights.gradient is not None
    gradient = weights.gradient.reshape(1, -1)
    rows, passes = zeros(len(projection.memories), gradient.size), []
    memories = memories_of(projection, np.flatnonzero(known), in_torch=False)
    for row, (engine, classes) in zip(rows, memories, strict=True):
        own = Weights(weights.layout, weights.theta, row.reshape(weights.theta.shape))
        passes.append(engine.gradients_of_all(own, known, classes))

    renew = renewals(projection, steps)

    def turn() -> None:
        for each in passes if next(renew) else ():
            next(each)
        project(gradient, rows, projection.margin)

    return turn


def _gradient_of_topology(program: Program, inputs: Inputs) -> None:
    alpha = model.edge_coefficients(program, inputs)
    program.call(edge_kernels.norm_back, alpha, alpha.width, alpha.bounds, program.gradient(alpha))
    program.differentiate()


@Kernel
def _add_squares(gradient: Matrix, squares: Doubles) -> None:
    values, sums = gradient.reshape(-1), squares.reshape(-1)
    for i in range(len(values)):
        sums[i] += np.float64(values[i]) ** 2
