"""A `state_dict` as one flat vector, so that Adam and the pull are one loop.

Each entry becomes an [inputs, outputs] matrix whose heads are padded with zeros to whole vectors.
A padded unit has no weight in or out, so it gets no gradient and changes nothing.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from cgl.api.terms import State
from cgl.engines.compiled.simd import LANES, padded, zeros
from cgl.models import state_of
from cgl.models.stacked import Stacked


class Place(NamedTuple):
    """Where one entry lies."""

    span: slice  # in the flat vector
    heads: int
    width: int  # of each head, without padding
    real: Any  # indexes the numbers of its matrix that are no padding


class Layout:
    """The parameters of `model` come first, and then its buffers, such as running statistics."""

    def __init__(self, model: Stacked) -> None:
        state = state_of(model)
        self.model, self.parameters = model, [name for name, _ in model.named_parameters()]
        self._kinds = {name: (value.shape, value.dtype) for name, value in state.items()}
        self.places: dict[str, Place] = {}
        self._size = 0
        for name in sorted(state, key=lambda name: name not in self.parameters):
            self._place(name, state[name])
        #: The rows of a packed array that hold the parameters.
        self.trained = slice(self.places[self.parameters[-1]].span.stop // LANES)

    def matrix(self, flat: ndarray, name: str) -> ndarray:
        """A view of one entry's padded matrix."""
        place = self.places[name]
        return flat.reshape(-1)[place.span].reshape(-1, place.heads * padded(place.width))

    def pack(self, values: Mapping[str, ndarray]) -> ndarray:
        """These entries as an array with a vector in each row, and zeros elsewhere."""
        flat = zeros(self._size // LANES, LANES)
        with np.errstate(over="ignore"):
            for name, value in values.items():
                self.matrix(flat, name)[self.places[name].real] = _by_input(value)
        return flat

    def fits(self, state: State) -> bool:
        """Whether it has this model's entries. No kernel checks that."""
        return {n: v.shape for n, v in state.items()} == {n: k[0] for n, k in self._kinds.items()}

    def free(self, frozen: Mapping[str, ndarray]) -> ndarray:
        """A packed array that is 1 for each parameter outside of these masks, and else 0."""
        return self.pack({name: ~np.asarray(frozen.get(name, False)) for name in self.parameters})

    def frozen_columns(self, frozen: Mapping[str, ndarray]) -> dict[str, int]:
        """For each of these masks, the columns of the first vectors that it covers whole."""
        free = self.free(frozen)
        moves = {name: np.append(self.matrix(free, name).any(axis=0), True) for name in frozen}
        return {name: int(each.argmax()) // LANES * LANES for name, each in moves.items()}

    def pack_state(self, state: State) -> ndarray:
        """Raises `ValueError` unless `state` fits."""
        if not self.fits(state):
            raise ValueError("these weights are no state_dict that this trial's model has had")
        return self.pack(state)

    def unpack(self, flat: ndarray, names: Iterable[str]) -> State:
        """A copy of these entries, in the `state_dict`'s shapes."""
        found = {name: self.matrix(flat, name)[self.places[name].real] for name in names}
        return {name: each.T.copy().reshape(self._kinds[name][0]) for name, each in found.items()}

    def unpack_state(self, flat: ndarray) -> State:
        """The inverse of `pack_state`."""
        found = self.unpack(flat, self._kinds).items()
        return {name: each.astype(self._kinds[name][1], copy=False) for name, each in found}

    def _place(self, name: str, value: ndarray) -> None:
        inputs, outputs = _by_input(value).shape
        model, module = self.model, name.partition(".")[0]
        runs, heads = [inputs], 1  # the inputs come in runs, each of which is padded
        if module == "classify":
            runs = [inputs - model.extra, model.extra]
        elif module in model.joined_widths:
            runs = model.joined_widths[module]
        else:
            number = int(module.removeprefix("conv"))
            shape = model.shapes[number - 1]
            heads = shape.heads if outputs == shape.heads * shape.outputs else 1
            if number > 1 and inputs == shape.inputs and "lin_edge" not in name:
                runs = [shape.width] * (inputs // shape.width)
        rows, height = _spaced(runs) if value.ndim == 2 else (np.arange(1), 1)
        columns, length = _spaced([outputs // heads] * heads)
        plain = rows[-1] == inputs - 1 and columns[-1] == outputs - 1
        real = np.s_[:inputs, :outputs] if plain else np.ix_(rows, columns)
        span = slice(self._size, self._size + height * length)
        self.places[name], self._size = Place(span, heads, outputs // heads, real), span.stop


def _spaced(runs: list[int]) -> tuple[ndarray, int]:
    """The positions of items in runs of these lengths once each is padded, and the whole length."""
    starts = np.cumsum([0, *map(padded, runs)])
    positions = [start + np.arange(run) for start, run in zip(starts, runs, strict=False)]
    return np.concatenate(positions), int(starts[-1])


def _by_input(value: ndarray) -> ndarray:
    return value.T if value.ndim == 2 else value.reshape(1, -1)
