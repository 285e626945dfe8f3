"""Which tensors lie on the simulated GPU.

The mark is on the storage, so views, parameters and whatever autograd saves follow by themselves.
"""

import torch


def on_gpu(tensor):
    return getattr(_storage(tensor), "on_simulated_gpu", False)


def put_on_gpu(tensor):
    _storage(tensor).on_simulated_gpu = True
    return tensor


def tensors_in(values):
    """Those in nested lists and tuples."""
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += tensors_in(value)
    return found


def _storage(tensor):
    if tensor.layout == torch.strided:
        return tensor.untyped_storage()
    with torch._C._DisableTorchDispatch(), torch.no_grad():
        return (tensor._values() if tensor.is_sparse else tensor.values()).untyped_storage()
