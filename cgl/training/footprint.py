"""How much of earlier stages a strategy holds, measured on the object and not declared by it."""

import types
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.sparse import issparse

from cgl.api.context import StageContext
from cgl.api.samples import Samples
from cgl.api.strategy import Strategy
from cgl.data.graphs import Graphs

_EDGE_BYTES, _LABEL_BYTES = 8, 4
_NOT_DATA = (type, types.ModuleType, types.FunctionType, types.MethodType, StageContext)


class Footprint(NamedTuple):
    """Neighbours and edges included."""

    nodes: int = 0
    bytes: int = 0


class Holdings:
    """What a strategy has carried over from earlier stages. Make one as a stage begins."""

    def __init__(self, strategy: Strategy) -> None:
        left_out = (*strategy.scratch_attributes, "settings")
        own = {k: v for k, v in vars(strategy).items() if k not in left_out}
        found = list(_data_in(own, set()))
        self._samples = [each[:] for each in found if isinstance(each, Samples)]
        self._bytes = sum(each.nbytes for each in found if not isinstance(each, Samples))

    def footprint(self, revisited: Samples, layers: int, kept: int) -> Footprint:
        """With the old samples that the stage reads again, and all that the GNN reads of them.

        `kept` is the strategy's own count, which covers nodes that it holds in a form of its own.
        """
        places = defaultdict(list)
        for samples in (*self._samples, revisited):
            for number, each in enumerate(samples._sets):
                chosen = samples._places[samples._places[:, 0] == number, 1]
                whole = isinstance(each, Graphs)
                places[each if whole else each.graph].append(
                    chosen if whole else each.nodes[chosen]
                )
        sizes = [_size(each, np.unique(np.concatenate(at)), layers) for each, at in places.items()]
        nodes, size = map(sum, zip(*sizes, strict=True))
        return Footprint(int(max(nodes, kept)), int(size + self._bytes))


def _size(home: Any, at: np.ndarray, layers: int) -> tuple[int, int]:
    """The nodes and bytes behind some subgraphs of a set, or some nodes of a graph."""
    if isinstance(home, Graphs):
        nodes, edges = (np.diff(ptr)[at].sum() for ptr in (home.node_ptr, home.edge_ptr))
        features = nodes * home.x[0].nbytes if nodes else 0
    else:
        inner = home.within(layers - 1, at)
        reach, x = home.within(1, inner), home.x
        nodes, edges = len(reach), (np.diff(home.adjacency.indptr)[inner] - 1).sum()
        # A sparse entry is a value and its column.
        features = 8 * np.diff(x.indptr)[reach].sum() if issparse(x) else 4 * nodes * x.shape[1]
    return nodes, features + _EDGE_BYTES * edges + _LABEL_BYTES * len(at)


def _data_in(value: Any, seen: set[int]) -> Iterator[Any]:
    """The samples, and the arrays and tensors of numbers, that `value` leads to."""
    if id(value) in seen or isinstance(value, _NOT_DATA):
        return
    seen.add(id(value))
    if isinstance(value, torch.Tensor) and value.layout != torch.strided:
        return  # the sparse matrix that it was made from is counted
    if isinstance(value, Samples | torch.Tensor):
        yield value
    elif isinstance(value, np.ndarray):
        if value.dtype.kind in "biuf":
            yield value
    elif isinstance(value, Mapping | list | tuple | set) or hasattr(value, "__dict__"):
        members = value if isinstance(value, Mapping | list | tuple | set) else vars(value)
        for each in members.values() if isinstance(members, Mapping) else members:
            yield from _data_in(each, seen)
