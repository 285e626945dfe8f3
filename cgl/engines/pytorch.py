"""The `torch` engine: autograd, on the CPU or CUDA. Each benchmark adds its kind of batch."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from cgl.engines.guard import guarded
from cgl.engines.sparse import tensor
from cgl.errors import DivergedError
from cgl.lesson import Guard, Lesson, Quantity, State
from cgl.models import state_of
from cgl.settings import Settings


class TorchEngine(ABC):
    """All engines of a trial share one model. A batch has `samples`, which index this set."""

    def __init__(self, model: Any, settings: Settings, y: np.ndarray, weight: np.ndarray) -> None:
        self._model, self._settings = model, settings
        self._parameters = {n: p for n, p in model.named_parameters() if p.requires_grad}
        self._device = next(model.parameters()).device
        self._y, self._weight = self._tensor(y).long(), self._tensor(weight).float()
        self._size = settings.batch_size

    def __len__(self) -> int:
        return len(self._y)

    def train(self, state: State, lesson: Lesson, orders: np.ndarray, seed: int) -> State:
        self._load(state, training=True)
        old = self._classes()
        self._meet_classes()
        parameters = list(self._parameters.values())
        adam = torch.optim.Adam(parameters, lr=self._settings.lr, fused=True)
        soft, pull = lesson.soft_targets, lesson.pull
        if soft:
            teacher = self._tensor(soft.probabilities).float()[:, old]
        if pull:
            stiffness, anchor = self._flat(pull.stiffness), self._flat(pull.anchor)
        with torch.random.fork_rng([self._device] if self._device.type == "cuda" else []):
            torch.manual_seed(seed)
            for epoch, order in enumerate(orders, 1):
                total = torch.zeros((), device=self._device)
                for batch in self._batches(order, self._size):
                    logits = self._forward(batch)
                    loss = self._loss(logits, batch)
                    if lesson.gradient_l1:
                        slopes = self._gradients(loss, create_graph=True)
                        loss = loss + lesson.gradient_l1 * sum(g.abs().sum() for g in slopes)
                    if soft and teacher.shape[1]:
                        softened = logits[:, old] / soft.temperature
                        loss = loss + soft.strength * cross_entropy(
                            softened, teacher[batch.samples]
                        )
                    if pull:
                        loss = loss + (stiffness * (_joined(parameters) - anchor).square()).sum()
                    adam.zero_grad()
                    loss.backward()
                    if lesson.guard:
                        self._guard(lesson.guard)
                    adam.step()
                    total += loss.detach()
                if not total.isfinite():
                    raise DivergedError(f"the loss stopped being finite in epoch {epoch}")
        return state_of(self._model)

    @torch.no_grad()
    def logits(self, state: State) -> np.ndarray:
        self._load(state, training=False)
        batches = self._batches(np.arange(len(self)), self._size)
        return torch.cat([self._forward(batch) for batch in batches]).cpu().numpy()

    def importance(self, state: State, of: Quantity, order: np.ndarray, size: int) -> State:
        self._load(state, training=False)
        totals = {name: torch.zeros_like(p).double() for name, p in self._parameters.items()}
        for batch in self._batches(order, size):
            if of == "topology":
                value = self._coefficients(batch).norm()
            elif of == "output":
                value = self._forward(batch)[:, self._classes()].square().mean()
            else:
                value = self._loss(self._forward(batch), batch)
            for total, gradient in zip(totals.values(), self._gradients(value), strict=True):
                total += gradient.double().square()
        count = len(range(0, len(order), size))
        return {name: total.cpu().numpy() / count for name, total in totals.items()}

    @abstractmethod
    def _batches(self, order: np.ndarray, size: int) -> Iterator[Any]: ...

    @abstractmethod
    def _forward(self, batch: Any) -> Tensor: ...

    @abstractmethod
    def _coefficients(self, batch: Any) -> Tensor: ...

    def _classes(self) -> Tensor | slice:
        """The columns of the logits that the loaded model has been trained on."""
        return slice(None)

    def _meet_classes(self) -> None:  # noqa: B027
        """Make the classes of these samples known to the loaded model."""

    def _guard(self, guard: Guard) -> None:
        self._model.eval()
        rows = []
        for memory in cast(list[TorchEngine], guard.memories):
            (batch,) = memory._batches(np.arange(len(memory)), len(memory))
            rows.append(_joined(self._gradients(memory._loss(memory._forward(batch), batch))))
        self._model.train()
        slopes = [each.grad for each in self._parameters.values()]
        turned = guarded(_joined(slopes), torch.stack(rows), guard.margin)
        for slope, part in zip(slopes, turned.split([s.numel() for s in slopes]), strict=True):
            slope.copy_(part.view_as(slope))

    def _loss(self, logits: Tensor, batch: Any) -> Tensor:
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
        return tensor(array, self._device)


def _joined(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([each.flatten() for each in tensors])
