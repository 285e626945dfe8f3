"""The optimiser and the schedule of one stage on the `torch` engine."""

import numpy as np
import torch
from torch import Tensor, nn, optim
from torch.nn.utils import clip_grad_norm_

from cgl.api.network_settings import TrainingSettings
from cgl.engines.interface import Hooks


class StageOptimiser:
    """Steps the model's parameters and the strategy's own, as the fields or its hooks say.

    Args:
        parameters: The model's trainable ones, by name.
        training: The trial's fields.
        hooks: The strategy's.
        epochs: How many the schedule spans.
        capturable: Whether its steps are recorded as CUDA graphs.
    """

    def __init__(
        self,
        parameters: dict[str, nn.Parameter],
        training: TrainingSettings,
        hooks: Hooks,
        epochs: int,
        capturable: bool = False,
    ) -> None:
        self._training, self._hooks, self._epochs = training, hooks, epochs
        self._capturable = capturable
        self._parameters = dict(parameters)
        self._stepped: dict[str, Tensor] = {}  # each parameter, or a transposed view of it
        self._optimiser: optim.Optimizer | None = None
        self._schedule: optim.lr_scheduler.LRScheduler | None = None

    def zero_grad(self) -> None:
        """Forget the last step's gradients."""
        for each in (self._parameters | self._own()).values():
            each.grad = None

    def step(self) -> None:
        """Clip the gradients, and take one step."""
        self._parameters |= self._own()
        if self._parameters.keys() - self._stepped.keys():  # at first, and if a batch made more
            self._start()
        if self._training.clip_norm:
            clip_grad_norm_(self._parameters.values(), self._training.clip_norm)
        for name, view in self._stepped.items():
            if view is not (parameter := self._parameters[name]):
                view.grad = None if parameter.grad is None else parameter.grad.T
        if self._optimiser:
            self._optimiser.step()

    def end_epoch(self) -> None:
        """Let the schedule take its step."""
        if self._schedule:
            self._schedule.step()

    def end_stage(self) -> None:
        """Leave its state for the next stage, if that is to start from it."""
        if self._hooks.kept_optimiser is not None and self._optimiser:
            for name, view in self._stepped.items():
                state = self._optimiser.state.get(view, {}).items()
                self._hooks.kept_optimiser[name] = {
                    key: self._turned(name, torch.as_tensor(value).cpu().numpy()).copy()
                    for key, value in state
                    if value is not None
                }

    @property
    def own_classes(self) -> str | None:
        """The names of the optimiser and the schedule, if the strategy made either."""
        if not (self._hooks.make_optimiser or self._hooks.make_schedule):
            return None
        return " with ".join(type(e).__name__ for e in (self._optimiser, self._schedule) if e)

    def _own(self) -> dict[str, nn.Parameter]:
        return self._hooks.own_parameters() if self._hooks.own_parameters else {}

    def _start(self) -> None:
        new = {n: self._view(p) for n, p in self._parameters.items() if n not in self._stepped}
        self._stepped |= new
        if self._optimiser is None:
            self._optimiser = (self._hooks.make_optimiser or self._of_fields)([*new.values()])
            if not isinstance(self._optimiser, optim.Optimizer):
                raise TypeError("make_optimiser must return a torch optimiser")
            if self._hooks.make_schedule:
                self._schedule = self._hooks.make_schedule(self._optimiser, self._epochs)
            elif self._training.schedule == "cosine":
                self._schedule = optim.lr_scheduler.CosineAnnealingLR(self._optimiser, self._epochs)
        else:  # they join the last group, and so follow its schedule
            self._optimiser.param_groups[-1]["params"].extend(new.values())
        for name, view in new.items():
            kept = (self._hooks.kept_optimiser or {}).get(name, {})
            arrays = {key: self._turned(name, each) for key, each in kept.items()}
            if all(each.shape in ((), view.shape) for each in arrays.values()):  # else it has grown
                self._optimiser.state[view].update(
                    {key: torch.tensor(a.copy(), device=view.device) for key, a in arrays.items()}
                )

    def _of_fields(self, parameters: list[Tensor]) -> optim.Optimizer:
        training = self._training
        lr, decay = training.lr, training.weight_decay
        if training.optimiser == "sgd":
            return optim.SGD(parameters, lr, training.momentum, weight_decay=decay)
        kind = optim.AdamW if training.optimiser == "adamw" else optim.Adam
        return kind(parameters, lr, weight_decay=decay, fused=True, capturable=self._capturable)

    def _view(self, parameter: nn.Parameter) -> Tensor:
        """Fused Adam would copy a weight that is stored by column, so it gets its transpose."""
        if parameter.ndim != 2 or parameter.is_contiguous():
            return parameter
        if self._hooks.make_optimiser:  # which may not treat all entries alike
            parameter.data = parameter.data.contiguous()
            parameter.grad = None if parameter.grad is None else parameter.grad.contiguous()
            return parameter
        return parameter.detach().T

    def _turned(self, name: str, values: np.ndarray) -> np.ndarray:
        """From the layout of a weight to that of its view, or back."""
        return values if self._stepped[name] is self._parameters[name] else values.T
