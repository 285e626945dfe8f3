"""What CUDA refuses, for one operation of ATen. Each function raises `Slip`."""

import re
from functools import cache
from importlib import resources

import torch

from tests.gpu.memory import on_gpu, tensors_in

_INDEXING = {"index", "index_put", "_index_put_impl", "_unsafe_index", "_unsafe_index_put"}
#: Beside those that work entry by entry, these read a CPU tensor with no axis as a number.
_TAKING_NUMBERS = {"fill", "masked_fill", "index_fill", "where", *_INDEXING}
_PRODUCTS = {"mm", "addmm", "bmm", "baddbmm", "mv", "addmv", "dot", "_sparse_addmm"}
#: As `torch.use_deterministic_algorithms` lists them, without those for images and speech.
_NOT_DETERMINISTIC = {
    "bincount": lambda x, weights=None, *_, **__: weights is not None,
    "cumsum": lambda x, *_, **__: x.is_floating_point(),
    "histc": lambda *_, **__: True,
    "median": lambda x, *axis, **_: bool(axis),
    "nll_loss2d_forward": lambda *_, **__: True,
    "put": lambda *_, **__: True,
    "scatter_reduce": lambda *arguments, **_: arguments[4] == "prod",
}
_BACKENDS = {torch.strided: "", torch.sparse_coo: "Sparse"}  # all others are SparseCsr


class Slip(RuntimeError):
    """A real GPU would raise an error here, or would not repeat its result."""


@cache
def name_of(operation):
    """The same for all overloads, and for the form that works in place."""
    return operation.overloadpacket.__name__.removesuffix("_")


@cache
def draws(operation):
    return torch.Tag.nondeterministic_seeded in operation.tags


def check_devices(operation, args, strays):
    """For an operation that has a tensor on the GPU, and `strays` on the CPU."""
    name = name_of(operation)
    if name == "copy":
        return
    if name in _INDEXING and on_gpu(args[0]):
        indices = {id(each) for each in args[1]}
        strays = [each for each in strays if id(each) not in indices]
    if (
        torch.Tag.pointwise in operation.tags
        or name in _TAKING_NUMBERS
        or name.startswith("_foreach")
    ):
        written = {id(each) for each in written_by(operation, args, {})}
        strays = [each for each in strays if each.ndim or id(each) in written]
    if strays:
        raise Slip(f"{operation} mixes the GPU with a CPU tensor of {list(strays[0].shape)}")


def check_kernel(operation, args, kwargs, tensors):
    name = name_of(operation)
    sparse = [each.layout for each in tensors if each.layout != torch.strided]
    backend = _BACKENDS.get(sparse[0], "SparseCsr") if sparse else ""
    if (operation.name(), backend) in _for_cpus_alone():
        raise Slip(f"{operation} has no kernel for {backend}CUDA")
    if name in _PRODUCTS and not tensors[0].is_floating_point():
        raise Slip(f"{operation} has no CUDA kernel for {tensors[0].dtype}")
    if kwargs.get("generator") is not None:
        raise Slip(f"{operation} draws on the GPU from a generator of the CPU")
    if torch.are_deterministic_algorithms_enabled():
        if name in _NOT_DETERMINISTIC and _NOT_DETERMINISTIC[name](*args, **kwargs):
            raise Slip(f"{operation} has no deterministic form on CUDA")
        if sparse and name in _PRODUCTS:  # torch lets it pass, but cuSPARSE adds in any order
            raise Slip(f"{operation} of a sparse matrix has no deterministic form on CUDA")


def check_capturable(operation, args, tensors):
    """A CUDA graph can neither wait for a value nor read the host's memory."""
    name = name_of(operation)
    if name in _INDEXING:
        waits = any(each.dtype == torch.bool or not on_gpu(each) for each in tensors_in(args[1]))
    elif name == "copy":
        waits = not all(map(on_gpu, tensors))
    else:
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {
            *operation.tags
        }
    if waits:
        raise Slip(f"{operation} needs the host while a CUDA graph is captured")


def written_by(operation, args, kwargs):
    """The tensors that it changes in place."""
    return tensors_in(
        args[place] if place < len(args) else kwargs.get(each.name)
        for place, each in enumerate(operation._schema.arguments)
        if each.alias_info and each.alias_info.is_write
    )


@cache
def _for_cpus_alone():
    """Operations with their layouts, from the table of kernels that every build of torch ships."""
    table = resources.files("torchgen") / "packaged/ATen/native/native_functions.yaml"
    found = set()
    for entry in table.read_text(encoding="utf-8").split("\n- func: ")[1:]:
        keys = re.findall(r"\w+", " ".join(re.findall(r"(?m)^    ([\w, ]+):", entry)))
        if not any(key.startswith("Composite") for key in keys):
            for backend in (key.removesuffix("CPU") for key in keys if key.endswith("CPU")):
                if f"{backend}CUDA" not in keys:
                    found.add((f"aten::{entry.partition('(')[0]}", backend))
    return found
