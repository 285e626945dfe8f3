"""The `torch` engine: any PyG model, on the CPU or CUDA."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from cgl.errors import DivergedError
from cgl.graphs import Graphs, spans
from cgl.lesson import Lesson, Quantity, State
from cgl.models import state_of
from cgl.settings import Settings


class _Batch(NamedTuple):
    samples: Tensor
    x: Tensor
    edge_index: Tensor
    owner: Tensor


class TorchEngine:
    """Keeps the samples on the model's device and cuts each epoch's batches there in one go."""

    def __init__(self, model: torch.nn.Module, settings: Settings, graphs: Graphs) -> None:
        self._model: Any = model
        self._settings, self._graphs = settings, graphs
        self._parameters = {n: p for n, p in model.named_parameters() if p.requires_grad}
        self._device = next(model.parameters()).device
        self._x, self._edges, self._y, self._weight = map(
            self._tensor, (graphs.x, graphs.edges, graphs.y, graphs.weight)
        )

    def train(self, state: State, lesson: Lesson, orders: np.ndarray, seed: int) -> State:
        self._load(state, training=True)
        parameters = list(self._parameters.values())
        adam = torch.optim.Adam(parameters, lr=self._settings.lr, fused=True)
        soft, pull = lesson.soft_targets, lesson.pull
        if soft:
            teacher = self._tensor(soft.probabilities).float()
        if pull:
            stiffness, anchor = self._flat(pull.stiffness), self._flat(pull.anchor)
        with torch.random.fork_rng([self._device] if self._device.type == "cuda" else []):
            torch.manual_seed(seed)
            for epoch, order in enumerate(orders, 1):
                total = torch.zeros((), device=self._device)
                for batch in self._batches(order, self._settings.batch_size):
                    logits = self._forward(batch)
                    loss = self._loss(logits, batch)
                    if lesson.gradient_l1:
                        slopes = self._gradients(loss, create_graph=True)
                        loss = loss + lesson.gradient_l1 * sum(g.abs().sum() for g in slopes)
                    if soft:
                        softened = logits / soft.temperature
                        loss = loss + soft.strength * cross_entropy(
                            softened, teacher[batch.samples]
                        )
                    if pull:
                        weights = torch.cat([each.flatten() for each in parameters])
                        loss = loss + (stiffness * (weights - anchor).square()).sum()
                    adam.zero_grad()
                    loss.backward()
                    adam.step()
                    total += loss.detach()
                if not total.isfinite():
                    raise DivergedError(f"the loss stopped being finite in epoch {epoch}")
        return state_of(self._model)

    @torch.no_grad()
    def logits(self, state: State) -> np.ndarray:
        self._load(state, training=False)
        batches = self._batches(np.arange(len(self._graphs)), self._settings.batch_size)
        return torch.cat([self._forward(batch) for batch in batches]).cpu().numpy()

    def importance(self, state: State, of: Quantity, order: np.ndarray, size: int) -> State:
        self._load(state, training=False)
        totals = {name: torch.zeros_like(p).double() for name, p in self._parameters.items()}
        for batch in self._batches(order, size):
            if of == "loss":
                value = self._loss(self._forward(batch), batch)
            else:
                value = self._model.edge_coefficients(batch.x, batch.edge_index).norm()
            for total, gradient in zip(totals.values(), self._gradients(value), strict=True):
                total += gradient.double().square()
        count = len(range(0, len(order), size))
        return {name: total.cpu().numpy() / count for name, total in totals.items()}

    def _batches(self, order: np.ndarray, size: int) -> Iterator[_Batch]:
        graphs = self._graphs
        nodes, node_owner = spans(graphs.node_ptr, order)
        edges, edge_owner = spans(graphs.edge_ptr, order)
        positions = np.arange(len(order) + 1)
        node_ptr = np.searchsorted(node_owner, positions)
        edge_ptr = np.searchsorted(edge_owner, positions)
        # From a node's row among all samples to its row in its batch.
        shift = (node_ptr - node_ptr[positions // size * size])[:-1] - graphs.node_ptr[order]
        x = self._x[self._tensor(nodes)]
        edge_index = self._edges[:, self._tensor(edges)] + self._tensor(shift[edge_owner])
        samples, owner = self._tensor(order), self._tensor(node_owner % size)
        for start in range(0, len(order), size):
            stop = min(start + size, len(order))
            rows = slice(node_ptr[start], node_ptr[stop])
            links = edge_index[:, edge_ptr[start] : edge_ptr[stop]]
            yield _Batch(samples[start:stop], x[rows], links, owner[rows])

    def _forward(self, batch: _Batch) -> Tensor:
        return self._model(batch.x, batch.edge_index, batch.owner, len(batch.samples))

    def _loss(self, logits: Tensor, batch: _Batch) -> Tensor:
        losses = cross_entropy(logits, self._y[batch.samples], reduction="none")
        return (losses * self._weight[batch.samples]).mean()

    def _gradients(self, value: Tensor, create_graph: bool = False) -> tuple[Tensor, ...]:
        inputs = list(self._parameters.values())
        return torch.autograd.grad(value, inputs, create_graph=create_graph, materialize_grads=True)

    def _load(self, state: State, training: bool) -> None:
        self._model.load_state_dict({name: self._tensor(each) for name, each in state.items()})
        self._model.train(training)

    def _flat(self, values: State) -> Tensor:
        return self._tensor(np.concatenate([values[n].ravel() for n in self._parameters])).float()

    def _tensor(self, array: np.ndarray) -> Tensor:
        # Arrays from the object store are read-only. They are only read, so they need no copy.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return torch.from_numpy(array).to(self._device)
