"""CUDA graphs on the simulated GPU."""

import torch

from tests.gpu.memory import tensors_in
from tests.gpu.rules import written_by


class Graph:
    """As a real one, it replays operations on the memory that they had, and runs no Python.

    So a number, a shape or a branch that should vary between steps keeps its recorded value.
    """

    def __init__(self, device):
        self._device, self._calls, self._overwritten = device, [], []

    def record(self, operation, args, kwargs):
        """Run it for the shapes of its results. `undo` takes back what it writes."""
        if operation.is_view or torch.Tag.inplace_view in operation.tags:
            return operation(*args, **kwargs)
        written = written_by(operation, args, kwargs)
        self._overwritten += [(each.detach(), each.clone()) for each in written]
        result = operation(*args, **kwargs)
        outputs = [] if written else tensors_in([result])
        self._calls.append((operation, *map(_same_memory, (args, kwargs, outputs))))
        return result

    def undo(self):
        """A real capture runs nothing."""
        with torch._C.DisableTorchFunction():
            while self._overwritten:
                tensor, before = self._overwritten.pop()
                tensor.data.copy_(before)

    def replay(self):
        self._device.replays += 1
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch.no_grad():
            for operation, args, kwargs, outputs in self._calls:
                with self._device.generator_for(operation):
                    results = tensors_in([operation(*args, **kwargs)])
                for output, result in zip(outputs, results, strict=False):
                    output.copy_(result)


def _same_memory(values):
    """With the shapes that the tensors have now, whatever becomes of them."""
    return torch.utils._pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, values)
