"""Time-decayed counts of temporal walks, kept as random projections (Lu et al., 2024)."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from cgl.common.randomness import stream
from cgl.graphs.pairs import Edges, Pairs

LENGTHS = 4  # walks have 0 to 3 edges
#: Nodes with no event. They stand in for missing neighbours, and for ends that have yet to arrive.
PADDING, NEW_SOURCE, NEW_TARGET = -1, -2, -3
_STAND_INS = 3


class WalkProjections:
    """For each node and length, the weighted sum of the random vectors at which its walks end.

    Events enter in batches of `batch`, counted from the stream's first. A walk goes back in time,
    along edges of either direction, and takes at most one from each batch. An edge weighs
    exp(−`decay` × its age when the last whole batch ended), and a walk the product of its edges.

    A node's sums are decayed when they are read, so a batch costs no more in a large graph.
    """

    _sums: np.ndarray  # [stand-ins + nodes, LENGTHS, dim]
    _written: np.ndarray  # the time to which each row is decayed, or infinity if it has no walk
    _taken: Edges | None  # the events that are in the sums

    def __init__(self, dim: int, decay: float, batch: int) -> None:
        self._dim, self._decay, self._batch = dim, decay, batch
        self._restart()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of a model need not carry the sums, which the events give again."""
        return type(self), (self._dim, self._decay, self._batch)

    def follow(self, pairs: Pairs) -> Iterator[np.ndarray]:
        """Take up the events in order, and yield the positions of the pairs that read each state.

        It goes on from the last call, unless that was on another stream or went further.
        """
        batch = self._batch
        for count, same in groupby(pairs.by_moment(), lambda each: len(each[1].times) // batch):
            positions, histories = zip(*same, strict=True)
            edges = Edges(*(column[: count * batch] for column in histories[0]))
            if self._taken is not None and not _extends(edges, self._taken):
                self._restart()
            done = 0 if self._taken is None else len(self._taken.times)
            self._taken = edges
            for first in range(done, count * batch, batch):
                self._add(Edges(*(column[first : first + batch] for column in edges)))
            yield np.concatenate(positions)

    def of(self, nodes: np.ndarray) -> np.ndarray:
        """[nodes, LENGTHS, dim], in double precision, since their products can be very large."""
        rows = nodes + _STAND_INS
        self._make_room(rows.max() + 1)
        ages = np.maximum(self._now - self._written[rows], 0)
        factors = np.exp(-self._decay * ages[:, None] * np.arange(LENGTHS))
        return self._sums[rows] * factors[..., None]

    def _add(self, edges: Edges) -> None:
        self._now = edges.times[-1]
        nodes, places = np.unique(np.append(edges.sources, edges.targets), return_inverse=True)
        weights = np.tile(np.exp(-self._decay * (self._now - edges.times)), 2)
        steps = csr_array((weights, (places, np.roll(places, len(edges.times)))))
        sums = self.of(nodes)
        sums[:, 1:] += (steps @ sums[:, :-1].reshape(len(nodes), -1)).reshape(sums[:, 1:].shape)
        self._sums[nodes + _STAND_INS], self._written[nodes + _STAND_INS] = sums, self._now

    def _make_room(self, rows: int) -> None:
        """A node's random vector depends on its number alone, however the table grows."""
        if (missing := rows - len(self._sums)) > 0:
            more = np.zeros((max(missing, len(self._sums) // 4), LENGTHS, self._dim), np.float32)
            more[:, 0] = self._random.normal(0, self._dim**-0.5, (len(more), self._dim))
            self._sums = np.concatenate([self._sums, more])
            self._written = np.append(self._written, np.full(len(more), np.inf))

    def _restart(self) -> None:
        self._random = stream(0, "walk projections")
        self._sums = np.empty((0, LENGTHS, self._dim), np.float32)
        self._written = np.empty(0)
        self._now = 0.0
        self._taken = None


def _extends(edges: Edges, earlier: Edges) -> bool:
    """Whether both begin at one place in memory, which `earlier` keeps from being used again."""
    return len(edges.times) >= len(earlier.times) and all(
        new.ctypes.data == old.ctypes.data for new, old in zip(edges[:3], earlier[:3], strict=True)
    )
