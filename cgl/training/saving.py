"""Turns a learner's state into named arrays and back, with no pickle, so that loading runs no code.

The entry `tree` is JSON that describes the values. Each array in them is a further entry.
`torch.load` with `weights_only` is no substitute: it has to be told of every class beforehand, and
a strategy may keep objects of any class of its own.
"""

import importlib
import json
import sys
from collections import OrderedDict
from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from scipy import sparse

from cgl.common.errors import InputError
from cgl.common.sparse import Sparse

Arrays = dict[str, np.ndarray]
_COLLECTIONS: dict[str, Any] = {each.__name__: each for each in (list, tuple, set, frozenset)}
_MAPPINGS: dict[str, Any] = {each.__name__: each for each in (dict, OrderedDict)}
#: An object of a class in these packages is saved as its attributes.
_PACKAGES = ("cgl.", "torch.nn.modules.")
#: Where the classes are now that the models of earlier releases name.
_MOVED = {
    ("cgl.data.graphs", "Graphs"): "cgl.tasks.graph.samples",
    ("cgl.data.node_graphs", "NodeGraph"): "cgl.graphs.node_graph",
    ("cgl.data.node_graphs", "NodeSamples"): "cgl.tasks.node.samples",
    ("cgl.data.node_graphs", "Step"): "cgl.graphs.node_graph",
}


def to_arrays(value: object, own_modules: Collection[str] = ()) -> Arrays:
    """A copy of `value`. Objects of the classes of `own_modules` can be in it too."""
    writer = _Writer(own_modules)
    tree = json.dumps(writer.node(value, "state"))
    return writer.arrays | {"tree": np.frombuffer(tree.encode(), np.uint8)}


def from_arrays(arrays: Arrays, own_modules: Collection[str] = (), device: str = "cpu") -> Any:
    """The value again. Tensors that were on a GPU go to `device`."""
    return _Reader(arrays, own_modules, device).value(json.loads(arrays["tree"].tobytes()))


def _is_allowed(module: str, own_modules: Collection[str]) -> bool:
    return module.startswith(_PACKAGES) or module in own_modules


class _Writer:
    """A value becomes itself if JSON has it, and else `[number, kind, *content]`.

    An object that occurs again becomes `[number]`, so that what was shared stays shared.
    """

    def __init__(self, own_modules: Collection[str]) -> None:
        self.arrays: Arrays = {}
        self._own_modules = own_modules
        self._seen: dict[int, tuple[int, object]] = {}  # it holds each object, so ids stay unique

    def node(self, value: object, place: str) -> Any:
        if value is None or type(value) in (bool, int, float, str):
            return value
        if id(value) in self._seen:
            return [self._seen[id(value)][0]]
        number = len(self._seen)
        self._seen[id(value)] = number, value
        return [number, *self._content(value, place, str(number))]

    def _content(self, value: Any, place: str, key: str) -> list[Any]:
        kind = type(value)
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            self.arrays[key] = np.array(value)
            return ["array" if isinstance(value, np.ndarray) else "scalar"]
        if kind in _COLLECTIONS.values():
            return [kind.__name__, *(self.node(each, place) for each in value)]
        if kind in _MAPPINGS.values():
            pairs = ([self.node(k, place), self.node(v, f"{place}.{k}")] for k, v in value.items())
            return [kind.__name__, *pairs]
        if isinstance(value, torch.Tensor) and value.layout == torch.strided:
            array = self.node(value.detach().cpu().numpy(), place)
            is_parameter = isinstance(value, torch.nn.Parameter)
            return ["tensor", array, is_parameter, value.requires_grad, not value.is_cpu]
        if sparse.issparse(value):
            rows = value.tocsr()
            return ["csr", self.node(((rows.data, rows.indices, rows.indptr), rows.shape), place)]
        if isinstance(value, Sparse):
            return ["constant", self.node(value.matrix, place), not value.csr.is_cpu]
        if isinstance(value, np.random.Generator) and type(value.bit_generator) is np.random.PCG64:
            return ["generator", self.node(value.bit_generator.state, place)]
        if _is_allowed(kind.__module__, self._own_modules) and "<" not in kind.__qualname__:
            content = tuple(value) if isinstance(value, tuple) else vars(value)
            return ["object", kind.__module__, kind.__qualname__, self.node(content, place)]
        raise InputError(
            f"{place} holds a {kind.__name__}, which cannot be saved; let the strategy's "
            "state_dict and load_state_dict turn it into arrays and back"
        )


class _Reader:
    def __init__(self, arrays: Arrays, own_modules: Collection[str], device: str) -> None:
        self._arrays, self._own_modules, self._device = arrays, own_modules, device
        self._made: dict[int, Any] = {}

    def value(self, node: Any) -> Any:
        if not isinstance(node, list):
            return node
        number, *described = node
        if described:
            self._made[number] = self._make(number, *described)
        return self._made[number]

    def _make(self, number: int, kind: str, *content: Any) -> Any:
        if kind in ("array", "scalar"):
            array = np.array(self._arrays[str(number)])
            return array if kind == "array" else array[()]
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](map(self.value, content))
        if kind in _MAPPINGS:
            return _MAPPINGS[kind]((self.value(key), self.value(each)) for key, each in content)
        if kind == "tensor":
            array, is_parameter, needs_gradient, on_gpu = content
            tensor = torch.from_numpy(self.value(array)).to(self._device if on_gpu else "cpu")
            tensor = torch.nn.Parameter(tensor, False) if is_parameter else tensor
            return tensor.requires_grad_(needs_gradient)
        if kind == "csr":
            return sparse.csr_array(*self.value(content[0]))
        if kind == "constant":
            return Sparse(self.value(content[0]), self._device if content[1] else "cpu")
        if kind == "generator":
            generator = np.random.default_rng(0)
            generator.bit_generator.state = self.value(content[0])
            return generator
        return self._object(number, *content)

    def _object(self, number: int, module: str, name: str, content: Any) -> Any:
        """No method of the class runs: the object is made empty, and given its attributes."""
        module = _MOVED.get((module, name), module)
        if not _is_allowed(module, self._own_modules):
            raise ValueError(f"it names the module {module}")
        kind: Any = sys.modules.get(module) or importlib.import_module(module)
        for part in name.split("."):
            kind = vars(kind)[part]
        if not (isinstance(kind, type) and kind.__module__ == module):
            raise ValueError(f"{name} is no class of {module}")
        if issubclass(kind, tuple):
            return tuple.__new__(kind, self.value(content))
        self._made[number] = made = object.__new__(kind)
        vars(made).update(self.value(content))
        return made
