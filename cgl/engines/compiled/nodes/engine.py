"""Trains and scores nodes of one or more graphs, all in one batch."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy import ndarray

from cgl.api.engine import Engine, Hooks, Watcher, needs_autograd, recorded_epochs
from cgl.api.terms import Lesson, Quantity, State
from cgl.data.node_graphs import NodeSamples
from cgl.engines.compiled.nodes.field import Field
from cgl.engines.compiled.nodes.network import Network
from cgl.engines.compiled.nodes.objective import Loss, Optimiser
from cgl.engines.compiled.nodes.program import Program
from cgl.engines.compiled.nodes.weights import KNOWN, WeightLayout
from cgl.errors import DivergedError
from cgl.settings import Settings

_EDGES_AT_ONCE = 2**21  # in the fields of the single nodes that share a pass, at the worst


class CompiledNodeEngine:
    """Computes what `NodeEngine` computes. `in_torch` makes that one, for terms of autograd."""

    batch_size = None

    def __init__(
        self,
        layout: WeightLayout,
        settings: Settings,
        parts: Sequence[NodeSamples],
        extra: ndarray | None,
        tasks: ndarray | None,
        in_torch: Callable[[], Engine],
    ) -> None:
        self._layout, self._settings, self._parts = layout, settings, parts
        self._extra = None if extra is None else np.array(extra, np.float32, order="C")
        self._tasks, self._in_torch = tasks, in_torch
        self._y = np.concatenate([each.y for each in parts]).astype(np.int64)
        self._weight = np.concatenate([each.weight for each in parts])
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
        layout, theta, gradient = self._layout, self._packed(state), self._layout.pack({})
        old, known = state[KNOWN].astype(bool), state[KNOWN].astype(bool)
        known[self._y] = True
        program = Program(layout, theta, gradient, seed)
        logits = Network(self._settings.model, program, self._field).logits(self._extra)
        slope = logits.receive_gradient()[0]
        program.differentiate()
        optimiser = Optimiser(self._settings.training, lesson, layout, theta, gradient)

        def current() -> State:
            trained = layout.unpack(theta) | {KNOWN: known.copy()}
            return {
                name: trained[name] if name in trained else state[name].copy() for name in state
            }

        self.losses, recorded, counts = {}, set(recorded_epochs(len(orders))), self._y[:0]
        for epoch, order in enumerate(orders, 1):
            if epoch == 1 or orders.strides[0]:  # an epoch may leave samples out, or repeat them
                before, counts = counts, np.bincount(order, minlength=len(self))
                if not np.array_equal(before, counts):
                    shares = counts / len(order)
                    loss = Loss(lesson, self._y, self._weight, shares, old, known, self._tasks)
            for call in program.forward:
                call()
            plain, whole = loss(logits.data, slope)
            if not math.isfinite(whole):
                raise DivergedError(f"the loss stopped being finite in epoch {epoch}")
            for call in program.backward:
                call()
            optimiser.step()
            if epoch in recorded:
                self.losses[epoch] = plain
            if watch and watch(current()):
                break
        return current()

    def logits(self, state: State) -> ndarray:
        program, known = Program(self._layout, self._packed(state)), state[KNOWN]
        z = Network(self._settings.model, program, self._field).logits(self._extra).data
        return np.where(known, z[:, : len(known)], np.float32(-np.inf))

    def importance(self, state: State, of: Quantity, order: ndarray, size: int) -> State:
        """Of single nodes only the first few are used. Any other size means all in one batch."""
        theta, known = self._packed(state), state[KNOWN].astype(bool)
        if size == 1:
            chosen = np.sort(order[: self._settings.strategy.importance_nodes])
            largest = max(each.graph.adjacency.nnz for each in self._parts)
            at_once, squares = max(_EDGES_AT_ONCE // largest, 1), np.zeros(theta.shape)
            for start in range(0, len(chosen), at_once):
                program = Program(self._layout, theta, squares, by_group=True)
                self._differentiate(program, of, chosen[start : start + at_once], known, True)
            squares /= len(chosen)
        else:
            program = Program(self._layout, theta, gradient := self._layout.pack({}))
            self._differentiate(program, of, np.sort(order), known, False)
            squares = np.square(gradient, dtype=np.float64)
        found = self._layout.unpack(squares)
        if "classify.bias" in found:  # an unknown class has −∞ in place of its bias
            found["classify.bias"][~known] = 0
        return found

    def _differentiate(
        self, program: Program, of: Quantity, chosen: ndarray, known: ndarray, apart: bool
    ) -> None:
        """Take the gradient of a quantity: on each of the chosen samples, or on them all."""
        field = self._field_of(chosen, apart, distinct=of == "topology" and not apart)
        network, share = (
            Network(self._settings.model, program, field),
            1 if apart else 1 / len(chosen),
        )
        if of == "topology":
            alpha, heads = network.edge_coefficients()
            values = alpha.data[:, :heads]
            norms = np.sqrt(np.add.reduceat(np.square(values).sum(axis=1), alpha.bounds[:-1]))
            by_edge = np.repeat(norms, np.diff(alpha.bounds))[:, None]
            alpha.receive_gradient()[0][:, :heads] = values / by_edge
        else:
            logits = network.logits(None if self._extra is None else self._extra[chosen])
            slope, y, columns = logits.receive_gradient()[0], self._y[chosen], np.flatnonzero(known)
            if of == "output":
                slope[:, columns] = 2 * share * logits.data[:, columns] / len(columns)
            elif not np.isin(y, np.arange(len(known))).all():
                raise ValueError("the importance of the loss needs samples that have a label")
            else:
                weights, shares = self._weight[chosen], np.full(len(y), share)
                Loss(Lesson(), y, weights, shares, known, known, self._tasks)(logits.data, slope)
        program.differentiate()

    @cached_property
    def _field(self) -> Field:
        parts = [(each.graph, each.nodes) for each in self._parts]
        return Field(parts, self._settings.model.gnn, self._settings.model.layers)

    def _field_of(self, chosen: ndarray, apart: bool, distinct: bool) -> Field:
        """For some samples, in rising order. With `distinct`, no node counts twice."""
        parts, first = [], 0
        for each in self._parts:
            nodes = each.nodes[chosen[(first <= chosen) & (chosen < first + len(each))] - first]
            first += len(each)
            if len(nodes):
                parts.append((each.graph, np.unique(nodes) if distinct else nodes))
        return Field(parts, self._settings.model.gnn, self._settings.model.layers, apart)

    def _packed(self, state: State) -> ndarray:
        self._layout.require_fit(state)
        return self._layout.pack(state)
