"""A `state_dict` as one flat vector, so that Adam and the pull are one loop.

Each tensor becomes an [inputs, outputs] matrix whose heads are padded with zeros to whole vectors.
A padded unit has no weight in or out, so it gets no gradient and changes nothing.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray

from cgl.api.terms import State
from cgl.engines.compiled.batch import aligned
from cgl.engines.compiled.simd import LANES

#: Gives the matrix that holds a `state_dict` entry.
Place = Callable[[str], ndarray]

READS_FEATURES = ("conv1.lin", "conv1.nn.0.")
_BUFFERS = ("eps", "running_mean", "running_var", "num_batches_tracked")


def padded(size: int, lanes: int = LANES) -> int:
    """`size`, rounded up to whole vectors."""
    return -(-size // lanes) * lanes


class Layout:
    """Where each number of a model's `state_dict` lies in the flat vector."""

    def __init__(self, state: State, width: int) -> None:
        self._blocks: dict[str, tuple[slice, int]] = {}
        self._index: dict[str, ndarray] = {}
        self._types = {name: value.dtype for name, value in state.items()}
        self.parameters = [name for name in state if not name.endswith(_BUFFERS)]
        self.size = 0
        for name, value in state.items():
            outputs, inputs = value.shape if value.ndim == 2 else (value.size, 1)
            hidden_inputs = value.ndim == 2 and not name.startswith(READS_FEATURES)
            rows, height = spaced(inputs, width) if hidden_inputs else (np.arange(inputs), inputs)
            columns, length = spaced(outputs, outputs if name.startswith("classify") else width)
            self._index[name] = (self.size + rows * length + columns[:, None]).reshape(value.shape)
            self._blocks[name] = slice(self.size, self.size + height * length), length
            self.size += height * length

    def pack(self, state: State) -> ndarray:
        """The given entries as a [size / LANES, LANES] array, with zeros elsewhere."""
        flat = aligned(self.size)
        with np.errstate(over="ignore"):
            for name, value in state.items():
                flat[self._index[name]] = value
        return flat.reshape(-1, LANES)

    def unpack(self, flat: ndarray) -> State:
        """The inverse of `pack`."""
        return {name: self.entry(flat, name).astype(kind) for name, kind in self._types.items()}

    def entry(self, flat: ndarray, name: str) -> ndarray:
        """A copy of one entry, in the `state_dict`'s shape."""
        return np.asarray(flat.reshape(-1)[self._index[name]])

    def views(self, flat: ndarray, arrange: Callable[[Place], Any]) -> Any:
        """A model's named matrices, as views of `flat`."""

        def place(name: str) -> ndarray:
            block, length = self._blocks[name]
            return flat.reshape(-1)[block].reshape(-1, length)

        return arrange(place)


def spaced(size: int, run: int) -> tuple[ndarray, int]:
    """The positions of `size` items when each `run` of them is padded, and the padded length."""
    head, within = np.divmod(np.arange(size), run)
    return head * padded(run) + within, (int(head[-1]) + 1) * padded(run)
