"""Pairs of nodes with the events before their moments, as rules and models of links read them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cgl.common.arrays import dense, spans
from cgl.common.errors import unknown
from cgl.graphs.history import RowLists
from cgl.graphs.timeline import Timeline

_EVENTS_AT_ONCE = 2**22


class Events(NamedTuple):
    """Some events of each pair, the newest first. All arrays begin with [pairs, count].

    Args:
        present: False where a pair has fewer events. The other arrays have zeros there.
        partners: The node at the other end. For the events of a pair, that is its target.
        outgoing: Whether the event led to the partner. An edge with no direction counts as such.
        elapsed: The time from the event to the pair's moment, in the unit of the data.
        ages: How many events of the whole stream came later, and before the pair's moment.
        features: [pairs, count, features] of the events, with no column if the data have none.
    """

    present: np.ndarray
    partners: np.ndarray
    outgoing: np.ndarray
    elapsed: np.ndarray
    ages: np.ndarray
    features: np.ndarray


class Edges(NamedTuple):
    """All events before a moment, in order of time.

    Args:
        sources, targets: [events] nodes.
        times: [events] in the unit of the data.
        features: [events, features], with no column if the data have none.
    """

    sources: np.ndarray
    targets: np.ndarray
    times: np.ndarray
    features: np.ndarray


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of nodes, each at a moment. Nothing here reads an event that came after it.

    A node is a number from 0, which follows its arrival. Use it to look things up, and never as an
    input. Where a stage's links are predicted together, the moment is the end of the stage before.
    """

    sources: np.ndarray  # [pairs]
    targets: np.ndarray  # [pairs]
    times: np.ndarray  # [pairs] the moments, in the unit of the data
    _cuts: np.ndarray  # [pairs] how many rows each may read
    _stages: np.ndarray
    _timeline: Timeline

    def __len__(self) -> int:
        return len(self.sources)

    def features(self) -> np.ndarray:
        """[pairs, columns]: the counts, ages and walks that the model `history` reads."""
        from cgl.graphs.pair_features import pair_features  # Numba is slow to import

        line, ends = self._timeline, (self.sources, self.targets)
        return pair_features(line.history, line.ends, line.time, ends, self._cuts, self.times)

    def latest(self, of: Literal["source", "target", "pair"], count: int) -> Events:
        """The last events that the source or the target took part in, or that joined the two.

        A self-loop counts at both of its ends. The order among events of one time means nothing.
        """
        line, history = self._timeline, self._timeline.history
        if of == "pair":
            own, ends = self.sources, (self.sources, self.targets)
            lists = [(history.contacts, history.pairs(*way)) for way in (ends, ends[::-1])]
        else:
            own = self._end(of)
            lists = [(history.sent, own), (history.received, own)]
        found = [rows.latest(owners, self._cuts, count) for rows, owners in lists]
        rows = -np.sort(-np.hstack(found), axis=1)[:, :count] if line.directed else found[0]
        present, (sources, targets) = rows >= 0, line.ends[:, rows]
        return Events(
            present,
            partners=present * (sources + targets - own[:, None]),
            outgoing=present & ((sources == own[:, None]) | (not line.directed)),
            elapsed=present * (self.times[:, None] - line.time[rows]),
            ages=present * (self._cuts[:, None] - history.later[rows]),
            features=present[..., None] * self._edge_features()[rows],
        )

    def activity(self, of: Literal["source", "target"], half_life: float = np.inf) -> np.ndarray:
        """[pairs]: how many events that end took part in, where a self-loop counts twice.

        An event's weight halves with every `half_life` events of the whole stream after it.
        """
        line, span = self._timeline, len(self._timeline.time) + 1
        keys, place = np.unique(self._end(of) * np.int64(span) + self._cuts, return_inverse=True)
        lists = [line.history.sent, line.history.received][: 1 + line.directed]
        later = line.history.later
        sums = [_decayed(each, later, *np.divmod(keys, span), half_life) for each in lists]
        return np.sum(sums, axis=0)[place]

    def node_features(self, of: Literal["source", "target"]) -> np.ndarray:
        """[pairs, features] of that end, with no column if the data give nodes none."""
        nodes, by_stage = self._end(of), self._timeline.features or ()
        found = np.zeros((len(self), by_stage[0].shape[1] if by_stage else 0), np.float32)
        for stage in np.unique(self._stages) if by_stage else ():
            rows = by_stage[max(stage - 2, 0)][nodes[own := self._stages == stage]]
            found[own] = dense(rows)
        return found

    def by_moment(self) -> Iterator[tuple[np.ndarray, Edges]]:
        """For each history in order of time: the positions of its pairs, and all its events.

        Each extends the one before, so a model with a state can take up the new events alone.
        """
        line, order = self._timeline, np.argsort(self._cuts, kind="stable")
        cuts, firsts = np.unique(self._cuts[order], return_index=True)
        columns = *line.ends, line.time, self._edge_features()
        for cut, positions in zip(cuts, np.split(order, firsts[1:]), strict=False):
            yield positions, Edges(*(each[:cut] for each in columns))

    def by_stage(self) -> Iterator[tuple[np.ndarray, Edges]]:
        """For each stage in order: the positions of its pairs, and the events of earlier stages.

        They are what a model knows that takes up a stage at a time. So they lack any events that
        the protocol withholds from training, and can include some of a pair's own moment.
        """
        line = self._timeline
        columns = *line.ends, line.time, self._edge_features()
        for stage in np.unique(self._stages):
            stop = line.bounds[stage - 1]
            rows = slice(stop) if line.withheld is None else np.flatnonzero(~line.withheld[:stop])
            yield np.flatnonzero(self._stages == stage), Edges(*(each[rows] for each in columns))

    def _end(self, name: str) -> np.ndarray:
        if name not in ("source", "target"):
            raise ValueError(unknown("end of a pair", name, ("source", "target")))
        return self.sources if name == "source" else self.targets

    def _edge_features(self) -> np.ndarray:
        line = self._timeline
        return np.empty((len(line.time), 0), np.float32) if line.edge_x is None else line.edge_x


def _decayed(
    lists: RowLists, later: np.ndarray, owners: np.ndarray, cuts: np.ndarray, half_life: float
) -> np.ndarray:
    """For each owner, the sum of the weights of its rows before its cut."""
    bounds = np.column_stack([lists.ptr[owners], lists.stops(owners, cuts)])
    sums, piece = np.zeros(len(owners)), np.cumsum(np.diff(bounds)) // _EVENTS_AT_ONCE
    for own in np.split(np.arange(len(owners)), np.flatnonzero(np.diff(piece)) + 1):
        places, owner = spans(bounds.ravel(), 2 * own)
        weights = 0.5 ** ((cuts[own][owner] - later[lists.rows[places]]) / half_life)
        sums[own] = np.bincount(owner, weights, len(own))
    return sums
