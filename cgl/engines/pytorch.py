"""The `torch` engine: autograd, on the CPU or CUDA. Each benchmark adds its kind of batch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils import clip_grad_norm_

from cgl.engines.guard import guarded
from cgl.engines.sparse import tensor
from cgl.errors import DivergedError
from cgl.lesson import Guard, Lesson, Quantity, SoftTargets, State, Watcher
from cgl.models import state_of
from cgl.settings import Settings


class TorchEngine(ABC):
    """All engines of a trial share one model. A batch has `samples`, which index this set."""

    _captures = False  # whether its steps are recorded as CUDA graphs

    def __init__(self, model: Any, settings: Settings, y: np.ndarray, weight: np.ndarray) -> None:
        self._model, self._settings = model, settings
        self._parameters = {n: p for n, p in model.named_parameters() if p.requires_grad}
        self._device = next(model.parameters()).device
        self._y, self._weight = self._tensor(y).long(), self._tensor(weight).float()
        self._size = settings.batch_size

    def __len__(self) -> int:
        return len(self._y)

    def train(
        self,
        state: State,
        lesson: Lesson,
        orders: np.ndarray,
        seed: int,
        watch: Watcher | None = None,
    ) -> State:
        self._load(state, training=True)
        objective = self._objective(lesson)
        on_cuda = self._device.type == "cuda"
        adam = torch.optim.Adam(
            self._parameters.values(),
            lr=self._settings.lr,
            weight_decay=self._settings.weight_decay,
            fused=True,
            capturable=self._captures and on_cuda,
        )
        total = torch.zeros((), device=self._device)

        def step(batch: Any) -> None:
            adam.zero_grad()
            (loss := objective(batch)).backward()
            if lesson.guard:
                self._guard(lesson.guard)
            if self._settings.clip_norm:
                clip_grad_norm_(self._parameters.values(), self._settings.clip_norm)
            adam.step()
            total.add_(loss.detach())

        with torch.random.fork_rng([self._device] * on_cuda):
            torch.manual_seed(seed)
            for epoch, _ in enumerate(self._epochs(orders, step), 1):
                if not total.isfinite():  # the host waits for the device here alone
                    raise DivergedError(f"the loss stopped being finite in epoch {epoch}")
                total.zero_()
                if watch:
                    if watch(state_of(self._model)):
                        break
                    self._model.train()  # the watcher has scored on the same model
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

    def _epochs(self, orders: np.ndarray, step: Callable[[Any], None]) -> Iterator[None]:
        """Take each batch's step, and yield after each epoch."""
        for order in orders:
            for batch in self._batches(order, self._size):
                step(batch)
            yield

    def _objective(self, lesson: Lesson) -> Callable[[Any], Tensor]:
        """From a batch to its loss, with all terms of the lesson. The model meets its classes."""
        old, soft, pull = self._classes(), lesson.soft_targets, lesson.pull
        self._meet_classes()
        if soft:
            old = self._distilled(soft, old)
            teacher = self._tensor(soft.probabilities).float()[:, old]
        if pull:
            stiffness, anchor = (
                self._flat(pull.stiffness),
                self._flat({name: pull.anchor[name] for name in pull.stiffness}),
            )

        def objective(batch: Any) -> Tensor:
            logits = self._forward(batch)
            loss = self._loss(logits, batch)
            if lesson.gradient_l1:
                slopes = self._gradients(loss, create_graph=True)
                loss = loss + lesson.gradient_l1 * sum(g.abs().sum() for g in slopes)
            if soft and teacher.shape[1]:
                softened = logits[:, old] / soft.temperature
                losses = cross_entropy(softened, teacher[batch.samples], reduction="none")
                loss = loss + soft.strength * self._mean(losses, batch)
            if pull:
                distance = _joined(self._parameters.values()) - anchor
                loss = loss + (stiffness * distance.square()).sum()
            if lesson.penalty:
                loss = loss + lesson.penalty(self._model, logits, self._y[batch.samples])
            return loss

        return objective

    def _distilled(self, soft: SoftTargets, old: Tensor | slice) -> Tensor | slice:
        """The columns that the softmax of the soft targets runs over."""
        if isinstance(old, slice):
            return old
        named = np.flatnonzero(soft.probabilities.any(axis=0))
        if len(unmet := np.setdiff1d(named, cast(Tensor, self._classes()).cpu().numpy())):
            raise ValueError(
                f"the soft targets give a probability to class {unmet[0]}, which no training "
                "sample has had so far; its logit is −∞, so the loss would be infinite"
            )
        return self._tensor(np.union1d(named, old.cpu().numpy()))

    def _mean(self, values: Tensor, batch: Any) -> Tensor:
        """Over the batch's samples."""
        return values.mean()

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
        return self._mean(losses * self._weight[batch.samples], batch)

    def _gradients(self, value: Tensor, create_graph: bool = False) -> tuple[Tensor, ...]:
        inputs = list(self._parameters.values())
        return torch.autograd.grad(value, inputs, create_graph=create_graph, materialize_grads=True)

    def _load(self, state: State, training: bool) -> None:
        self._model.load_state_dict({name: self._tensor(each) for name, each in state.items()})
        self._model.train(training)

    def _flat(self, values: State) -> Tensor:
        """With zeros for the parameters that it does not name."""
        parts = [
            values.get(name, np.zeros(p.shape)).ravel() for name, p in self._parameters.items()
        ]
        return self._tensor(np.concatenate(parts)).float()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return tensor(array, self._device)


def _joined(tensors: Iterable[Tensor]) -> Tensor:
    return torch.cat([each.flatten() for each in tensors])
