"""The terms of a `Lesson`, in torch."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from cgl.api.terms import Lesson, State
from cgl.common.sparse import tensor
from cgl.engines.known_classes import distilled_classes, require_known
from cgl.engines.projection import multipliers


class Objective:
    """Adds a lesson's terms to the cross-entropy of a batch.

    Args:
        lesson: A checked one, with rows in the engine's order.
        parameters: Those that are trained.
        old: The classes that the stage's starting weights know, or `None` for all.
        known: The classes that the model knows during the stage, or `None` for all.
        tasks: In the task scenario, the task of each class.
        device: Where the model is.
    """

    def __init__(
        self,
        lesson: Lesson,
        parameters: Mapping[str, Tensor],
        old: np.ndarray | None,
        known: Any,
        tasks: Tensor | None,
        device: torch.device,
    ) -> None:
        self._lesson, self._parameters = lesson, parameters
        self._device = device
        if soft := lesson.soft_targets:
            groups: list[Tensor | slice] = [slice(None)]
            if old is not None:
                of_class = None if tasks is None else tasks.cpu().numpy()
                groups = [*map(self._tensor, distilled_classes(soft, old, known, of_class))]
            teacher = self._tensor(soft.probabilities).float()
            self._teachers = [(columns, teacher[:, columns]) for columns in groups]
        if lesson.logit_targets:
            scale, wanted = lesson.logit_targets.as_squares()
            if known is not None:
                require_known(np.flatnonzero(scale.any(axis=0)), known, "logit targets")
            self._scale, self._wanted = self._tensor(scale).float(), self._tensor(wanted).float()
        if (pull := lesson.pull) and parameters:
            self._stiffness = self._flat(pull.stiffness)
            self._anchor = self._flat({name: pull.anchor[name] for name in pull.stiffness})
        self._frozen = [
            (each, self._tensor(lesson.frozen[name]), each.detach().clone())
            for name, each in parameters.items()
            if name in lesson.frozen
        ]

    def total(self, loss: Tensor, logits: Tensor, rows: Tensor, mean: Callable[..., Any]) -> Tensor:
        """`loss` and the terms, for the samples in `rows`. `mean` averages over those samples."""
        lesson, soft = self._lesson, self._lesson.soft_targets
        if lesson.gradient_l1:
            slopes = gradients(loss, self._parameters, create_graph=True)
            loss = loss + lesson.gradient_l1 * sum(g.abs().sum() for g in slopes)
        if soft:
            for columns, teacher in self._teachers:
                softened = logits[:, columns] / soft.temperature
                losses = cross_entropy(softened, teacher[rows], reduction="none")
                loss = loss + soft.strength * mean(losses)
        if lesson.logit_targets:
            gaps = torch.where(self._scale[rows] != 0, logits - self._wanted[rows], 0)
            loss = loss + mean((self._scale[rows] * gaps.square()).sum(dim=1))
        if lesson.pull and self._parameters:
            distance = flat(self._parameters.values()) - self._anchor
            loss = loss + (self._stiffness * distance.square()).sum()
        return loss

    def clear_frozen_gradients(self) -> None:
        """So that frozen weights do not count in the norm that is clipped."""
        for parameter, mask, _ in self._frozen:
            if parameter.grad is not None:
                parameter.grad.masked_fill_(mask, 0)

    @torch.no_grad()
    def restore_frozen(self) -> None:
        """Undo what weight decay did to the frozen weights."""
        for parameter, mask, start in self._frozen:
            parameter.copy_(torch.where(mask, start, parameter))

    def _flat(self, values: State) -> Tensor:
        """With zeros for the parameters that it does not name."""
        parts = [values.get(n, np.zeros(p.shape)).ravel() for n, p in self._parameters.items()]
        return self._tensor(np.concatenate(parts)).float()

    def _tensor(self, array: np.ndarray) -> Tensor:
        return tensor(array, self._device)


def gradients(
    value: Tensor, parameters: Mapping[str, Tensor], create_graph: bool = False
) -> tuple[Tensor, ...]:
    """The gradient by each parameter, with zeros for those that `value` does not depend on."""
    inputs = list(parameters.values())
    if not (inputs and value.requires_grad):
        return tuple(map(torch.zeros_like, inputs))
    return torch.autograd.grad(value, inputs, create_graph=create_graph, materialize_grads=True)


def projected(gradient: Tensor, memories: Tensor, margin: float) -> Tensor:
    """The flat `gradient`, turned if it points against one of the rows of `memories`."""
    rows = memories.double()
    agreement = (rows @ gradient.double()).cpu().numpy()
    v = multipliers(agreement, lambda: (rows @ rows.T).cpu().numpy(), margin)
    return gradient if v is None else gradient + (rows.new_tensor(v) @ rows).to(gradient.dtype)


def flat(tensors: Iterable[Tensor]) -> Tensor:
    """All their entries as one vector."""
    return torch.cat([each.flatten() for each in tensors])
