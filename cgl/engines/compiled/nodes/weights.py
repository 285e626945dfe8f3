"""A node model's parameters as one flat vector, so that Adam and the pull are one loop.

As in `cgl.engines.compiled.layout`, each becomes an [inputs, outputs] matrix with padded heads.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from cgl.api.terms import State
from cgl.engines.compiled.batch import aligned
from cgl.engines.compiled.layout import READS_FEATURES, padded, spaced
from cgl.engines.compiled.simd import LANES
from cgl.settings import ModelSettings

KNOWN = "classify.known"


class _Block(NamedTuple):
    span: slice  # in the flat vector
    columns: int
    real: Any  # indexes the entries that are no padding


class WeightLayout:
    """Where each parameter of a `NodeGNN` lies in the flat vector."""

    def __init__(self, state: State, settings: ModelSettings) -> None:
        self._shapes = {name: value.shape for name, value in state.items()}
        self._blocks: dict[str, _Block] = {}
        self.parameters = [name for name in state if not name.endswith((".eps", KNOWN))]
        self.size, width = 0, settings.width
        for name in self.parameters:
            value = state[name]
            outputs, inputs = value.shape if value.ndim == 2 else (value.size, 1)
            rows, height = np.arange(inputs), inputs
            if name == "classify.weight" and not settings.headless:  # further inputs come last
                rows[width:] += padded(width) - width
                height += padded(width) - width
            elif value.ndim == 2 and not name.startswith((*READS_FEATURES, "classify")):
                rows, height = spaced(inputs, width)
            one_head = name.startswith(("classify", f"conv{settings.layers}.")) or outputs <= width
            columns, length = spaced(outputs, outputs if one_head else width)
            plain = rows[-1] == inputs - 1 and columns[-1] == outputs - 1
            real = np.s_[:inputs, :outputs] if plain else np.ix_(rows, columns)
            self._blocks[name] = _Block(slice(self.size, self.size + height * length), length, real)
            self.size += height * length

    def matrix(self, flat: ndarray, name: str) -> ndarray:
        """A view of one parameter's padded matrix."""
        block = self._blocks[name]
        return flat.reshape(-1)[block.span].reshape(-1, block.columns)

    def pack(self, values: State) -> ndarray:
        """The parameters among `values` as a [size / LANES, LANES] array, with zeros elsewhere."""
        flat = aligned(self.size).reshape(-1, LANES)
        for name in self._blocks.keys() & values.keys():
            with np.errstate(over="ignore"):
                self.matrix(flat, name)[self._blocks[name].real] = _by_input(values[name])
        return flat

    def unpack(self, flat: ndarray) -> State:
        """A copy of each parameter, in the `state_dict`'s shape."""
        return {
            name: self.matrix(flat, name)[block.real].T.copy().reshape(self._shapes[name])
            for name, block in self._blocks.items()
        }

    def require_fit(self, state: State) -> None:
        """Raise `ValueError` unless `state` has this model's entries. The kernels check nothing."""
        if {name: value.shape for name, value in state.items()} != self._shapes:
            raise ValueError("these weights are no state_dict that this trial's model has had")


def _by_input(value: ndarray) -> ndarray:
    return value.T if value.ndim == 2 else value.reshape(1, -1)
