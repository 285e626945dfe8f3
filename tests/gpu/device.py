"""A simulated GPU: the device `cuda`, with CUDA's rules and the CPU's arithmetic.

One mode of torch answers Python's questions about devices and moves tensors. Another sees every
operation, those of the backward pass too, and holds it to `rules.py`. Neither can show what only
hardware does: its rounding, its streams, its memory and its speed.
"""

from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from tests.gpu import rules
from tests.gpu.graphs import Graph
from tests.gpu.memory import on_gpu, put_on_gpu, tensors_in
from tests.gpu.rules import Slip

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
_ANSWERS = {  # on the GPU
    Tensor.device.__get__: CUDA,
    Tensor.is_cuda.__get__: True,
    Tensor.is_cpu.__get__: False,
    Tensor.get_device: 0,
}
_FREQUENT = {  # and the same on any device
    *(getattr(Tensor, name).__get__ for name in ("shape", "ndim", "dtype", "grad", "layout")),
    *(Tensor.requires_grad.__get__, Tensor.data.__get__, Tensor.data.__set__),
    *(Tensor.__len__, Tensor.dim, Tensor.size, Tensor.numel, Tensor.__hash__),
    *(torch._C._nn._parse_to, torch.device, torch._C._set_grad_enabled),
}


class Device:
    """The state of the simulated GPU."""

    def __init__(self):
        self.operations = self.replays = 0  # so far
        self.generator = torch.Generator()
        self.capturing = None
        self.allocating = False  # whether what ATen makes from no tensor lies on the GPU

    def generator_for(self, operation):
        """The GPU draws from a generator of its own."""
        return self._own_generator() if rules.draws(operation) else nullcontext()

    @contextmanager
    def _own_generator(self):
        of_cpu = torch.get_rng_state()
        torch.set_rng_state(self.generator.get_state())
        try:
            yield
        finally:
            self.generator.set_state(torch.get_rng_state())
            torch.set_rng_state(of_cpu)

    @contextmanager
    def capture(self, graph, **_):
        self.capturing = graph
        try:
            yield
        finally:
            self.capturing = None
        graph.undo()

    def cross(self):
        if self.capturing:
            raise Slip("a copy to or from the host while a CUDA graph is captured")


class _Operations(TorchDispatchMode):
    def __init__(self, device):
        super().__init__()
        self._device = device

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # nothing is compiled here, and that guard is slow

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        device, kwargs = self._device, kwargs or {}
        with torch._C.DisableTorchFunction():
            tensors = tensors_in((*args, *kwargs.values()))
            strays = [each for each in tensors if not on_gpu(each)]
            if not (len(strays) < len(tensors) if tensors else device.allocating):
                return operation(*args, **kwargs)
            if strays:
                rules.check_devices(operation, args, strays)
            rules.check_kernel(operation, args, kwargs, tensors)
            device.operations += 1
            with device.generator_for(operation):
                if device.capturing and operation.namespace == "aten":
                    rules.check_capturable(operation, args, tensors)
                    result = device.capturing.record(operation, args, kwargs)
                else:
                    result = operation(*args, **kwargs)
            if rules.name_of(operation) != "copy":
                for each in tensors_in([result]):
                    put_on_gpu(each)
            return result


class _Move(torch.autograd.Function):
    """A copy on the other device, from which a gradient comes back."""

    @staticmethod
    def forward(ctx, tensor):
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            return tensor.clone() if on_gpu(tensor) else put_on_gpu(tensor.clone())

    @staticmethod
    def backward(ctx, gradient):
        return _Move.apply(gradient)


class _Functions(TorchFunctionMode):
    def __init__(self, device):
        super().__init__()
        self._device = device

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if function in _FREQUENT:
            return function(*args, **kwargs)
        if function in _ANSWERS:
            return _ANSWERS[function] if on_gpu(args[0]) else function(*args)
        if function in (Tensor.to, Tensor.cpu, Tensor.cuda, Tensor.type_as):
            return self._to(function, *args, **kwargs)
        if function in (Tensor.numpy, Tensor.__array__) and on_gpu(args[0]):
            raise Slip("NumPy cannot read a tensor on the GPU")
        if function == Tensor.grad.__set__ and len(set(map(on_gpu, tensors_in(args)))) > 1:
            raise Slip("a gradient is on another device than its parameter")
        if function is Tensor.tolist and on_gpu(args[0]):
            self._device.cross()

        if (named := kwargs.get("device")) is not None:
            wanted, kwargs["device"] = torch.device(named).type == "cuda", CPU
        elif function in (torch.tensor, torch.as_tensor):  # a list of tensors lands on the CPU
            wanted = isinstance(args[0], Tensor) and on_gpu(args[0])
        else:
            wanted = any(map(on_gpu, tensors_in((*args, *kwargs.values()))))
        before, self._device.allocating = self._device.allocating, wanted
        try:
            result = function(*args, **kwargs)
        finally:
            self._device.allocating = before
        if named is None and function is not Tensor.new_tensor:
            return result
        if kwargs.get("requires_grad"):
            return self._placed(result.detach(), wanted).requires_grad_()
        return self._placed(result, wanted)

    def _to(self, function, tensor, *args, copy=False, **kwargs):
        if function in (Tensor.cpu, Tensor.cuda):
            return self._placed(tensor, function is Tensor.cuda)
        if args and isinstance(args[0], Tensor):
            wanted, dtype = on_gpu(args[0]), args[0].dtype
        else:
            named, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
            wanted = on_gpu(tensor) if named is None else named.type == "cuda"
        return self._placed(tensor, wanted).to(dtype or tensor.dtype, copy=copy)

    def _placed(self, tensor, wanted_on_gpu):
        if on_gpu(tensor) == wanted_on_gpu:
            return tensor
        self._device.cross()
        return _Move.apply(tensor)


@contextmanager
def simulated_gpu():
    """Within it, this thread has the device `cuda`. Raises `Slip` where that is misused."""
    device = Device()
    functions, stream = _Functions(device), SimpleNamespace(wait_stream=lambda other: None)
    run_backward = torch.autograd._engine_run_backward
    group = torch._C._group_tensors_by_device_and_dtype

    def backward_in_the_mode(*args, **kwargs):  # for autograd functions that are written in Python
        with functions:
            return run_backward(*args, **kwargs)

    def grouped(lists, with_indices=False):  # for optimisers and clipping
        places = {each.device for each in lists[0]}
        if len(places) > 1:
            raise Slip("some parameters are on the GPU, and others on the CPU")
        return {(*places, dtype): each for (_, dtype), each in group(lists, with_indices).items()}

    of_cuda = {
        "init": lambda: None,
        "device_count": lambda: 1,
        "get_device_capability": lambda index=0: (9, 0),
        "get_arch_list": lambda: ["sm_90"],
        "device": lambda index: nullcontext(),
        "synchronize": lambda index=None: None,
        "manual_seed": device.generator.manual_seed,
        "manual_seed_all": device.generator.manual_seed,
        "get_rng_state": lambda index=0: device.generator.get_state(),
        "set_rng_state": lambda state, index=0: device.generator.set_state(state),
        "Stream": lambda: stream,
        "current_stream": lambda: stream,
        "stream": lambda stream: nullcontext(),
        "CUDAGraph": lambda: Graph(device),
        "graph": device.capture,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in of_cuda.items():
            patch.setattr(torch.cuda, name, value)
        patch.setattr(torch.version, "cuda", "13.0")
        patch.setattr(torch.autograd, "_engine_run_backward", backward_in_the_mode)
        patch.setattr(torch._C, "_group_tensors_by_device_and_dtype", grouped)
        with functions, _Operations(device):
            yield device
