"""The features of a pair's history, which the default model of links reads.

Each is the logarithm of a count or of an age, shifted and scaled by constants. An age is the number
of edges of the whole stream since an event, so it needs no unit of time. That of the latest event
is also given in time, as a multiple of the mean gap between the edges so far.

- Of each direction of the pair: its number of edges, the ages of its 1st, 2nd, 4th and 12th latest
  and of its first, and how many edges each end has sent and received since the latest.
- Of each end: the same count and ages for the edges that it sent, for those that it received, and
  for its first meetings with other nodes.
- The walks of two and of three edges between the two ends, over each node's 64 latest partners.
  They are counted plainly, weighted by the degrees on the way, and weighted by how recent they are.

Events of one time count alike, in whatever order they stand. If only some partners of one time
would be among the 64, none is.
"""

from functools import cache, partial
from typing import Any

import numba
import numpy as np

from cgl.common.jit import compiled
from cgl.graphs.history import History

_LATEST = (1, 2, 4, 12)
_PARTNERS = 64
_OF_LIST = len(_LATEST) + 3  # with the count, the age of the first, and the latest in time
_OF_NODE, _OF_DIRECTION, _WALKS = 3 * _OF_LIST, _OF_LIST + 4, 3
WIDTH = 2 * (_OF_NODE + _OF_DIRECTION + _WALKS)
_NEVER = 1e6  # the age of an event that there has not been, and the most that any age counts for
_FINE = 100.0  # ages in time and weighted walks are told apart down to a hundredth

_IS_AGE = np.array(
    [False, *[True] * (_OF_LIST - 1)] * 6 + [False, *[True] * (_OF_DIRECTION - 1)] * 2
)
_IS_AGE = np.append(_IS_AGE, [False] * 2 * _WALKS)
# An age is turned round, so that it is 0 where there was no event, as for most pairs. A node's
# columns are then centred on usual values, without which training needs many more steps.
_SCALE = np.where(_IS_AGE, -0.5, 0.5).astype(np.float32)
_CENTRE = np.where(_IS_AGE, 2.4, 1.2) * (np.arange(WIDTH) < 2 * _OF_NODE)
_SHIFT = (_IS_AGE * np.log1p(_NEVER) / 2 - _CENTRE).astype(np.float32)

_inlined = numba.njit(inline="always")


def pair_features(
    history: History,
    edges: np.ndarray,
    time: np.ndarray,
    pairs: tuple[np.ndarray, np.ndarray],
    cuts: np.ndarray,
    now: np.ndarray,
) -> np.ndarray:
    """[pairs, WIDTH], each from the rows of `edges` before its cut, as they are at its `now`."""
    (u, v), out = pairs, np.empty((len(cuts), WIDTH), np.float32)
    order = np.lexsort((u, now, cuts))  # so that what a source or a moment shares is found once
    queries = np.stack([u, v, history.pairs(u, v), history.pairs(v, u), cuts]).astype(np.int32)
    lists = history.sent, history.received, history.met, history.contacts
    arrays = [*(each for own in lists for each in own), history.later]
    _kernel()(*arrays, edges[0], edges[1], time, queries, np.array(now, np.float64), order, out)
    np.log1p(out, out=out)
    out *= _SCALE
    out += _SHIFT
    return out


@cache
def _kernel() -> Any:
    def array(kind: Any, dimensions: int = 1, readonly: bool = True) -> Any:
        return numba.types.Array(kind, dimensions, "A" if readonly else "C", readonly=readonly)

    whole, real = array(numba.int32), array(numba.float64)
    queries, order, out = array(numba.int32, 2), array(numba.int64), array(numba.float32, 2, False)
    signature = numba.void(*[whole] * 11, real, queries, real, order, out)
    return compiled(_fill, partial(numba.njit, signature, nogil=True))


@_inlined
def _stop(ptr: Any, rows: Any, owner: int, cut: int) -> int:
    """As `RowLists.stops`."""
    low, high = ptr[owner], ptr[owner + 1]
    while low < high:
        middle = (low + high) // 2
        if rows[middle] < cut:
            low = middle + 1
        else:
            high = middle
    return low


@_inlined
def _describe(ptr: Any, rows: Any, owner: int, time: Any, moment: Any, out: Any) -> int:
    """Write the count and the ages of one list. Returns its latest row, or −1."""
    cut, now, gap, later = moment
    first, stop = ptr[owner], _stop(ptr, rows, owner, cut)
    out[0], out[1:_OF_LIST] = stop - first, _NEVER
    if stop == first:
        return -1
    out[1] = min((now - time[rows[stop - 1]]) / gap * _FINE, _NEVER)
    out[2] = min(cut + 1 - later[rows[first]], _NEVER)
    for column, latest in enumerate(_LATEST):
        if stop - latest >= first:
            out[3 + column] = min(cut + 1 - later[rows[stop - latest]], _NEVER)
    return rows[stop - 1]


def _fill(
    sent_ptr: Any,
    sent: Any,
    received_ptr: Any,
    received: Any,
    met_ptr: Any,
    met: Any,
    contact_ptr: Any,
    contacts: Any,
    later: Any,
    sources: Any,
    targets: Any,
    time: Any,
    queries: Any,
    nows: Any,
    order: Any,
    out: Any,
) -> None:
    size = len(met_ptr) - 1
    nodes, described = np.empty((size, _OF_NODE), np.float32), np.full(size, -1)
    # By node: the walks of one and of two edges from the source, each under the three weightings.
    walks, reached = np.zeros((size, 2 * _WALKS), np.float32), np.empty(size, np.int32)
    sums, epoch, count, last = np.empty(2 * _WALKS, np.float32), -1, 0, -1
    for i in order:
        u, v, cut, now = queries[0, i], queries[1, i], queries[4, i], nows[i]
        span = time[cut - 1] - time[0] if cut else 0.0
        moment = cut, now, span / cut if span else 1.0, later
        is_new_moment = last < 0 or cut != queries[4, last] or now != nows[last]
        epoch += is_new_moment
        for side, node in enumerate((u, v)):
            if described[node] != epoch:
                described[node], own = epoch, nodes[node]
                _describe(sent_ptr, sent, node, time, moment, own)
                _describe(received_ptr, received, node, time, moment, own[_OF_LIST:])
                _describe(met_ptr, met, node, time, moment, own[2 * _OF_LIST :])
            for column in range(_OF_NODE):
                out[i, side * _OF_NODE + column] = nodes[node, column]
        for direction in range(2):
            own = out[i, 2 * _OF_NODE + direction * _OF_DIRECTION :]
            row = _describe(contact_ptr, contacts, queries[2 + direction, i], time, moment, own)
            own[_OF_LIST:_OF_DIRECTION] = _NEVER
            if row >= 0:
                for side, node in enumerate((u, v)):
                    had_sent = _stop(sent_ptr, sent, node, later[row]) - sent_ptr[node]
                    had_got = _stop(received_ptr, received, node, later[row]) - received_ptr[node]
                    own[_OF_LIST + 2 * side] = nodes[node, 0] - had_sent
                    own[_OF_LIST + 2 * side + 1] = nodes[node, _OF_LIST] - had_got

        if is_new_moment or u != queries[0, last]:
            for k in range(count):
                walks[reached[k]] = 0
            count, stop = 0, met_ptr[u] + int(nodes[u, 2 * _OF_LIST])
            for a in range(_first_partner(met, later, met_ptr[u], stop), stop):
                w = sources[met[a]] + targets[met[a]] - u
                end = _stop(met_ptr, met, w, cut)
                share, fresh = 1 / (end - met_ptr[w]), _freshness(cut, later[met[a]])
                if walks[w, 0] + walks[w, 3] == 0:
                    reached[count], count = w, count + 1
                walks[w, 0], walks[w, 1], walks[w, 2] = 1, share, fresh
                for b in range(_first_partner(met, later, met_ptr[w], end), end):
                    x = sources[met[b]] + targets[met[b]] - w
                    if x != u:
                        if walks[x, 0] + walks[x, 3] == 0:
                            reached[count], count = x, count + 1
                        walks[x, 3] += 1
                        walks[x, 4] += share
                        walks[x, 5] += fresh * _freshness(cut, later[met[b]])
        sums[:], stop, last = 0, met_ptr[v] + int(nodes[v, 2 * _OF_LIST]), i
        for b in range(_first_partner(met, later, met_ptr[v], stop), stop):
            x = sources[met[b]] + targets[met[b]] - v
            if walks[x, 0] + walks[x, 3]:
                fresh = _freshness(cut, later[met[b]])
                for first in (0, _WALKS):
                    sums[first] += walks[x, first]
                    sums[first + 1] += _FINE * walks[x, first + 1]
                    sums[first + 2] += _FINE * walks[x, first + 2] * fresh
        for column in range(2 * _WALKS):
            out[i, WIDTH - 2 * _WALKS + column] = sums[column]


@_inlined
def _freshness(cut: int, later: int) -> float:
    """Nearly 1 for the latest row, and a half for one that lies a twentieth of the stream back."""
    return cut / (cut + 20.0 * (cut + 1 - later))


@_inlined
def _first_partner(met: Any, later: Any, first: int, stop: int) -> int:
    """Where a node's latest partners begin, among its places from `first` to `stop`."""
    place = max(first, stop - _PARTNERS)
    while first < place < stop and later[met[place]] == later[met[place - 1]]:
        place += 1
    return place
