"""The torch modules and parameters that a strategy keeps on itself, which train with the model."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from cgl.api.strategy import Strategy


class OwnParameters:
    """Looks anew on each use, since a hook can add to them at any time.

    It looks at the strategy's attributes, and into those that are lists, tuples or dictionaries. A
    module of the class `model_class` is a copy of the model, such as a teacher, and is left out.
    """

    def __init__(self, strategy: Strategy, model_class: type, device: str) -> None:
        self._strategy, self._model_class, self._device = strategy, model_class, device

    def __call__(self) -> dict[str, nn.Parameter]:
        """Those that need a gradient, each once, by a name that the model's cannot have."""
        found: dict[nn.Parameter, str] = {}
        for name, part in self._parts():
            inner = part.named_parameters(name) if isinstance(part, nn.Module) else [(name, part)]
            for full_name, parameter in inner:
                found.setdefault(parameter, f"strategy:{full_name}")
        return {name: each for each, name in found.items() if each.requires_grad}

    @contextmanager
    def training(self) -> Iterator[None]:
        """Move them to the trial's device. Afterwards the modules are in evaluation mode."""
        for _, part in self._parts():
            if not isinstance(part, nn.Module):
                part.data = part.data.to(self._device)
            elif any(each.requires_grad for each in part.to(self._device).parameters()):
                part.train()
        yield
        for _, part in self._parts():
            if isinstance(part, nn.Module):
                part.eval()

    def copy(self) -> list[tuple[Tensor, Tensor]]:
        """Each of their tensors, with a copy of its present value for `restore`."""
        modules = (part for _, part in self._parts() if isinstance(part, nn.Module))
        tensors = [*self().values(), *(each for part in modules for each in part.buffers())]
        return [(each, each.detach().clone()) for each in tensors]

    def _parts(self) -> Iterator[tuple[str, nn.Module | nn.Parameter]]:
        for name, value in vars(self._strategy).items():
            members = {name: value}
            if isinstance(value, dict | list | tuple):
                pairs = value.items() if isinstance(value, dict) else enumerate(value)
                members = {f"{name}.{key}": each for key, each in pairs}
            for full_name, part in members.items():
                is_torch = isinstance(part, nn.Module | nn.Parameter)
                if is_torch and not isinstance(part, self._model_class):
                    yield full_name, part


@torch.no_grad()
def restore(copies: list[tuple[Tensor, Tensor]]) -> None:
    """Go back to the values of an `OwnParameters.copy`."""
    for tensor, value in copies:
        tensor.copy_(value)
