"""Hashes of values by their content, under which trials find one another's work."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array

from cgl.graphs.node_graph import NodeGraph
from cgl.graphs.timeline import Timeline

if TYPE_CHECKING:
    from xxhash import xxh3_128


class NotDataError(TypeError):
    """A value that has no hash of its content, such as a function."""


class Hasher:
    """Hashes values by their content. It reads each graph once, since graphs never change."""

    def __init__(self, with_ids: bool = False) -> None:
        self._skipped = "" if with_ids else "names"  # no engine reads the ids of samples
        self._graphs: WeakKeyDictionary[NodeGraph | Timeline, str] = WeakKeyDictionary()

    def __call__(self, *values: object) -> str:
        from xxhash import xxh3_128  # a single sequence does without it

        self._add(total := xxh3_128(), values)
        return total.hexdigest()

    def _add(self, total: "xxh3_128", value: object) -> None:
        if value is None or isinstance(value, str | int | float | np.generic):
            total.update(f"{value!r};".encode())
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            total.update(f"{value.dtype.str}{value.shape}{value.flags.f_contiguous};".encode())
            total.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif isinstance(value, NodeGraph | Timeline):
            if value not in self._graphs:
                self._graphs[value] = self(*_parts(value, self._skipped))
            total.update(self._graphs[value].encode())
        else:
            parts = _parts(value, self._skipped)
            total.update(f"{type(value).__name__} of {len(parts)};".encode())
            for part in parts:
                self._add(total, part)


def _parts(value: object, skipped: str) -> list[object]:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Mapping):
        return [*value, *value.values()]
    if isinstance(value, csr_array):
        return [value.shape, value.indptr, value.indices, value.data]
    if is_dataclass(value) and not callable(value):
        return [getattr(value, each.name) for each in fields(value) if each.name != skipped]
    raise NotDataError(type(value).__name__)
