"""How much of earlier stages a strategy holds, measured on the object and not declared by it.

The bytes count the features of every node that the GNN reads, at 4 bytes each or at 8 for each
stored entry of sparse ones, 8 bytes for each such edge and 4 for each label. They also count any
arrays that the strategy keeps, such as EWC's old weights, and old samples that a stage reads again
from the current graph, as retraining does.
"""

import types
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from cgl.api.context import StageContext
from cgl.api.samples import Samples, positions_in_sets
from cgl.api.strategy import Strategy
from cgl.common.sparse import Sparse
from cgl.graphs.sample_set import Footprint, SampleSet

_NOT_DATA = (type, types.ModuleType, types.FunctionType, types.MethodType, StageContext)


class MemoryUse:
    """The size of a strategy's `state_dict`. Make one as a stage begins."""

    def __init__(self, strategy: Strategy) -> None:
        state = strategy.state_dict().items()
        held = [value for name, value in state if name not in strategy.scratch_attributes]
        found = list(_data_in(held, set()))
        samples = [each for each in found if isinstance(each, Samples)]
        self._samples = [part for each in samples for part in positions_in_sets(each)]
        self._bytes = sum(each.nbytes for each in found if not isinstance(each, Samples))

    def footprint(
        self, revisited: list[tuple[SampleSet, np.ndarray]], layers: int, kept: int
    ) -> Footprint:
        """With the old samples that the stage reads again, and all that the GNN reads of them.

        `kept` is the strategy's own count, which covers nodes that it holds in a form of its own.
        """
        sharing = defaultdict(list)
        for stored, positions in (*self._samples, *revisited):
            sharing[stored.storage].append((stored, positions))
        sizes = [parts[0][0].footprint(parts, layers) for parts in sharing.values()]
        nodes, size = map(sum, zip(*sizes, strict=True))
        return Footprint(int(max(nodes, kept)), int(size + self._bytes))


def _data_in(value: Any, seen: set[int]) -> Iterator[Any]:
    """The samples, and the arrays and tensors of numbers, that `value` leads to."""
    if id(value) in seen or isinstance(value, _NOT_DATA):
        return
    seen.add(id(value))
    if isinstance(value, torch.Tensor) and value.layout != torch.strided:
        value = value.to_sparse_coo().coalesce().values()
    if isinstance(value, Sparse):  # all else in it is made from the matrix
        yield from _data_in(value.matrix, seen)
    elif isinstance(value, Samples | torch.Tensor):
        yield value
    elif isinstance(value, np.ndarray):
        if value.dtype.kind in "biuf":
            yield value
    elif isinstance(value, Mapping | list | tuple | set) or hasattr(value, "__dict__"):
        members = value if isinstance(value, Mapping | list | tuple | set) else vars(value)
        for each in members.values() if isinstance(members, Mapping) else members:
            yield from _data_in(each, seen)
