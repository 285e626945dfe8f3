"""Training, scoring and importances on the kernels. Nodes and subgraphs add their own batches."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np
from numpy import ndarray

from cgl.api.engine import Engine, Hooks, Watcher, needs_autograd, recorded_epochs
from cgl.api.terms import Lesson, LogitTargets, Quantity, State
from cgl.engines.compiled import edge_kernels, model, row_kernels
from cgl.engines.compiled.adam import adam_step
from cgl.engines.compiled.calls import Calls, Doubles, Kernel, Matrix
from cgl.engines.compiled.inputs import Inputs
from cgl.engines.compiled.layout import Layout
from cgl.engines.compiled.loss import Loss
from cgl.engines.compiled.program import Program, Weights
from cgl.engines.compiled.simd import padded, zeros
from cgl.errors import DivergedError
from cgl.settings import Settings

KNOWN = "classify.known"  # a model has this entry if its classes arrive over time
_BIAS = "classify.bias"

#: Adds to a program what is to be done with a batch.
Pass = Callable[[Program, Inputs], None]


class CompiledEngine(ABC):
    """Computes what the `torch` engine does. `in_torch` makes that one, for terms of autograd."""

    batch_size: int | None

    def __init__(
        self,
        layout: Layout,
        settings: Settings,
        y: ndarray,
        weight: ndarray,
        tasks: ndarray | None,
        in_torch: Callable[[], Engine],
    ) -> None:
        self._layout, self._settings, self._in_torch = layout, settings, in_torch
        self._y, self._weight, self._tasks = y.astype(np.int64), weight, tasks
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
        if needs_autograd(lesson, hooks):
            other = self._in_torch()
            state = other.train(state, lesson, orders, seed, watch, hooks)
            self.losses = other.losses
            return state
        layout, old, known = self._layout, _known(state), _known(state)
        known[self._y] = True
        theta = layout.pack_state(state | {KNOWN: known} if KNOWN in state else state)
        weights = Weights(layout, theta, layout.pack({}), np.array([seed], np.uint64))
        loss = Loss(lesson, self._y, self._weight, old, known, self._tasks)
        step = adam_step(self._settings.training, lesson, weights)
        size = self.batch_size or orders.shape[1]
        batches, recorded = len(range(0, orders.shape[1], size)), set(recorded_epochs(len(orders)))
        self.losses = {}
        for epoch, _ in enumerate(self._epochs(weights, loss.record, step, orders, size), 1):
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
        return layout.unpack_state(theta)

    def logits(self, state: State) -> ndarray:
        weights, known = Weights(self._layout, self._layout.pack_state(state)), _known(state)
        out = zeros(len(self), padded(len(known)))

        def record(program: Program, inputs: Inputs) -> None:
            program.call(row_kernels.pick_back, model.logits(program, inputs), inputs.samples, out)

        order = np.arange(len(self))
        next(self._epochs(weights, record, Calls(), order[None], self.batch_size or len(self)))
        return np.where(known, out[:, : len(known)], np.float32(-np.inf))

    def importance(self, state: State, of: Quantity, order: ndarray, size: int) -> State:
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


def _gradient_of_topology(program: Program, inputs: Inputs) -> None:
    alpha = model.edge_coefficients(program, inputs)
    program.call(edge_kernels.norm_back, alpha, alpha.width, alpha.bounds, program.gradient(alpha))
    program.differentiate()


@Kernel
def _add_squares(gradient: Matrix, squares: Doubles) -> None:
    values, sums = gradient.reshape(-1), squares.reshape(-1)
    for i in range(len(values)):
        sums[i] += np.float64(values[i]) ** 2
