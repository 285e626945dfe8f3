"""The `torch` engine: autograd, on the CPU or CUDA. Each task adds its own batches."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from cgl.api.batch import Batch, Outputs
from cgl.api.network_settings import NetworkSettings
from cgl.api.terms import Lesson, Projection, Quantity, State
from cgl.common.errors import DivergedError
from cgl.common.sparse import tensor
from cgl.engines.interface import Hooks, Watcher, recorded_epochs
from cgl.engines.model_pool import ModelPool
from cgl.engines.objective import Objective, flat, gradients, projected
from cgl.engines.optimiser import StageOptimiser
from cgl.engines.projection import memories_of, renewals
from cgl.graphs.sample_set import SampleSet, labels_and_weights
from cgl.models import seeded, state_of
from cgl.models.classifier import Classifier


class TorchEngine(ABC):
    """A batch of a subclass has `samples`, which are rows of this engine."""

    batch_size: int | None
    _captures = False  # whether its steps are recorded as CUDA graphs
    _tasks: Tensor | None = None  # in the task scenario, the task of each class

    def __init__(
        self,
        models: ModelPool,
        settings: NetworkSettings,
        sets: Sequence[SampleSet],
        extra: np.ndarray | None = None,
    ) -> None:
        self._models, self._settings, self._device = models, settings, models.device
        y, weight = map(self._tensor, labels_and_weights(sets))
        self._y, self._weight = y if y.is_floating_point() else y.long(), weight.float()
        self._extra = None if extra is None else self._tensor(extra)
        self.losses: dict[int, float] = {}
        self.own_optimiser: str | None = None

    def __len__(self) -> int:
        return len(self._y)

    def train(
        self,
        state: State,
        lesson: Lesson,
        orders: np.ndarray,
        seed: int,
        watch: Watcher | None = None,
        hooks: Hooks | None = None,
    ) -> State:
        with (
            self._models.loaded(state, training=True) as model,
            seeded(seed, self._device),
            _without_gradients(model, lesson),
            self._growing_weights(lesson) as grow,
        ):
            total = torch.zeros(2, device=self._device)
            batches = len(range(0, len(orders[0]), self.batch_size or len(orders[0])))
            self.losses, recorded = {}, recorded_epochs(len(orders))
            hooks, captured = hooks or Hooks(), self._captures and self._device.type == "cuda"
            optimiser = StageOptimiser(
                _trainable(model), self._settings.training, hooks, len(orders), captured
            )
            step = self._stepper(model, state, lesson, hooks, optimiser, total, batches)
            for epoch, _ in enumerate(self._epochs(orders, step), 1):
                whole, plain = total.tolist()  # the host waits for the device here alone
                if not math.isfinite(whole):
                    raise DivergedError(f"the loss stopped being finite in epoch {epoch}")
                if epoch in recorded:
                    self.losses[epoch] = plain / batches
                total.zero_()
                if hooks.after_epoch:
                    hooks.after_epoch(plain / batches, lambda: state_of(model))
                if watch and watch(state_of(model)):
                    break
                optimiser.end_epoch()
                grow(epoch)
            optimiser.end_stage()
            self.own_optimiser = optimiser.own_classes
            return state_of(model)

    def logits(self, state: State) -> np.ndarray:
        return torch.cat([each.logits for each in self._scored(state)]).cpu().numpy()

    def embeddings(self, state: State) -> np.ndarray:
        """[samples, width], in evaluation mode."""
        found = [each.embeddings for each in self._scored(state)]
        if found[0] is None:
            raise ValueError(f"{self._settings.model.gnn} gives logits alone, and no embeddings")
        return torch.cat(found).cpu().numpy()

    def importance(
        self, state: State, of: Quantity, order: np.ndarray, size: int, training: bool = False
    ) -> State:
        """As `Engine.importance`, and if asked in training mode."""
        with self._models.loaded(state, training) as model:
            parameters, known = _trainable(model), _known(model)
            totals = {name: torch.zeros_like(p).double() for name, p in parameters.items()}
            for batch in self._batches(order, size):
                if of == "topology":
                    value = self._coefficients(model, batch).norm()
                elif of == "output":
                    logits = self._forward(model, batch).logits
                    value = (logits if known is None else logits[:, known]).square().mean()
                else:
                    value = self._loss(self._forward(model, batch).logits, batch)
                if of == "loss+topology":
                    value = value + self._coefficients(model, batch).norm()
                for total, slope in zip(totals.values(), gradients(value, parameters), strict=True):
                    total += slope.double().square()
        count = len(range(0, len(order), size))
        return {name: total.cpu().numpy() / count for name, total in totals.items()}

    def frozen_outputs(self, state: State, batch: Any) -> Outputs:
        """For `Batch.earlier`."""
        with self._models.loaded(state) as model, torch.no_grad():
            return self._forward(model, batch)

    def outputs_of_all(self, model: Any) -> Outputs:
        """For `Batch.forward`."""
        return self._forward(model, self._whole())

    def gradient_of_all(self, model: Any, classes: Sequence[int] | None) -> Tensor:
        """For `Batch.gradient_on`."""
        batch = self._whole()
        with torch.enable_grad():
            logits = self._forward(model.eval(), batch).logits
            if classes is not None:
                others = np.isin(np.arange(logits.shape[1]), classes, invert=True)
                logits = logits.masked_fill(self._tensor(others), -torch.inf)
            loss = self._loss(logits, batch)
        model.train()
        return flat(gradients(loss, _trainable(model)))

    @abstractmethod
    def _batches(self, order: np.ndarray, size: int) -> Iterator[Any]: ...

    @abstractmethod
    def _forward(self, model: Any, batch: Any) -> Outputs: ...

    @abstractmethod
    def _coefficients(self, model: Any, batch: Any) -> Tensor: ...

    def _epochs(self, orders: np.ndarray, step: Callable[[Any], None]) -> Iterator[None]:
        """Take each batch's step, and yield after each epoch."""
        for order in orders:
            for batch in self._batches(order, self.batch_size or len(order)):
                step(batch)
            yield

    def _stepper(
        self,
        model: Any,
        start: State,
        lesson: Lesson,
        hooks: Hooks,
        optimiser: StageOptimiser,
        total: Tensor,
        steps: int,
    ) -> Callable[[Any], None]:
        """A function that takes one step on a batch, of which an epoch has `steps`.

        It adds the whole loss and the cross-entropy to the two entries of `total`.
        """
        parameters, old = _trainable(model), _known(model)
        if isinstance(head := getattr(model, "classify", None), Classifier):
            head.meet(self._y)
        if not (parameters or hooks.batch_loss):  # a strategy has frozen them all
            return partial(self._measure, model, total)
        objective = Objective(lesson, parameters, old, _known(model), self._tasks, self._device)
        positions = self._tensor(
            np.arange(len(self)) if hooks.positions is None else hooks.positions
        )

        turn = lesson.projection and _projector(lesson.projection, model, _known(model), steps)

        def step(batch: Any) -> None:
            optimiser.zero_grad()
            rows, (logits, embeddings) = batch.samples, self._forward(model, batch)
            mean = partial(self._mean, batch=batch)
            plain = self._loss(logits, batch)
            loss = objective.total(plain, logits, rows, mean)
            if hooks.batch_loss or hooks.adjust_gradient:
                known = self._y[rows], self._weight[rows], positions[rows]
                shown = Batch(model, logits, embeddings, *known, self, batch, start)
            if hooks.batch_loss:
                loss = loss + hooks.batch_loss(shown)
            if loss.requires_grad:
                loss.backward()
            if turn and parameters:
                _adjust(parameters, turn)
            if hooks.adjust_gradient and parameters:
                _adjust(parameters, hooks.adjust_gradient, shown)
            objective.clear_frozen_gradients()
            optimiser.step()
            objective.restore_frozen()
            total.add_(torch.stack([loss.detach().reshape(()), plain.detach()]))

        return step

    @contextmanager
    def _growing_weights(self, lesson: Lesson) -> Iterator[Callable[[int], object]]:
        """Meanwhile, a function gives the samples the weights that they have after some epochs."""
        if lesson.weight_growth is None:
            yield lambda epochs: None
            return
        given, first = self._weight, self._weight.cpu().numpy()
        own = self._weight = given.clone()  # a CUDA graph reads it from one address
        try:
            yield lambda epochs: own.copy_(self._tensor(lesson.weights_after(epochs, first)))
        finally:
            self._weight = given

    @torch.no_grad()
    def _measure(self, model: Any, total: Tensor, batch: Any) -> None:
        """Takes the place of a step where there is nothing to train."""
        total.add_(self._loss(self._forward(model, batch).logits, batch))

    def _scored(self, state: State) -> list[Outputs]:
        with self._models.loaded(state) as model, torch.no_grad():
            batches = self._batches(np.arange(len(self)), self.batch_size or len(self))
            return [self._forward(model, batch) for batch in batches]

    def _whole(self) -> Any:
        return next(self._batches(np.arange(len(self)), len(self)))

    def _mean(self, values: Tensor, batch: Any) -> Tensor:
        """Over the batch's samples."""
        return values.mean()

    def _loss(self, logits: Tensor, batch: Any) -> Tensor:
        if self._tasks is not None:
            others = self._tasks != self._tasks[self._y[batch.samples], None]
            logits = logits.masked_fill(others, -torch.inf)
        losses = cross_entropy(logits, self._y[batch.samples], reduction="none")
        return self._mean(losses * self._weight[batch.samples], batch)

    def _extra_of(self, batch: Any) -> Tensor | None:
        return None if self._extra is None else self._extra[batch.samples]

    def _tensor(self, array: np.ndarray) -> Tensor:
        return tensor(array, self._device)


@contextmanager
def _without_gradients(model: Any, lesson: Lesson) -> Iterator[None]:
    """Spare autograd the weights that are frozen whole, unless a term is taken of the gradient."""
    parameters = _trainable(model)
    whole = [each for name, each in parameters.items() if np.all(lesson.frozen.get(name, False))]
    if lesson.gradient_l1 or len(whole) == len(parameters):
        whole = []
    for each in whole:
        each.requires_grad_(False)
    try:
        yield
    finally:
        for each in whole:
            each.requires_grad_(True)


def _known(model: nn.Module) -> np.ndarray | None:
    """The classes that the model has been trained on, or `None` if it predicts any."""
    head = getattr(model, "classify", None)
    return head.known.nonzero()[:, 0].cpu().numpy() if isinstance(head, Classifier) else None


def _trainable(model: nn.Module) -> dict[str, nn.Parameter]:
    return {name: each for name, each in model.named_parameters() if each.requires_grad}


def _projector(
    projection: Projection, model: nn.Module, known: np.ndarray | None, steps: int
) -> Callable[[Tensor], Tensor]:
    memories = list(memories_of(projection, known, in_torch=True))
    renew, rows = renewals(projection, steps), list[Tensor]()

    def turn(gradient: Tensor) -> Tensor:
        if next(renew):
            rows[:] = [engine.gradient_of_all(model, classes) for engine, classes in memories]
        return projected(gradient, torch.stack(rows), projection.margin)

    return turn


def _adjust(parameters: dict[str, nn.Parameter], hook: Callable[..., Any], *more: Batch) -> None:
    """Replace the parameters' gradients by what `hook` makes of them."""
    for each in parameters.values():
        each.grad = torch.zeros_like(each) if each.grad is None else each.grad
    slopes: list[Any] = [each.grad for each in parameters.values()]
    adjusted = hook(gradient := flat(slopes), *more)
    if not isinstance(adjusted, Tensor) or adjusted.shape != gradient.shape:
        raise TypeError("adjust_gradient must return a tensor of the shape that it was given")
    for slope, part in zip(
        slopes, adjusted.detach().split([s.numel() for s in slopes]), strict=True
    ):
        slope.copy_(part.view_as(slope))
