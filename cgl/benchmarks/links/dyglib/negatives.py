"""DyGLib's three kinds of negatives, one of each for every event of a batch.

The random ones are DyGLib's very draws. It takes the other two kinds in the order of a Python set,
so ours have their distribution, and are other draws.
"""

from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.common.randomness import stream


class Negatives:
    """Draws for one stream. No set of all pairs is made, and a batch reads only its own span.

    Args:
        ends, time: All events, in order of time.
        ids: [nodes] as DyGLib knows them, which decides the order of the candidates.
    """

    def __init__(self, ends: np.ndarray, time: np.ndarray, ids: np.ndarray) -> None:
        self._ends, self._time, by_id = ends, time, np.argsort(ids)
        #: The distinct sources and targets, in order of their ids.
        self.sources, self.targets = (by_id[np.isin(by_id, each)].astype(np.int32) for each in ends)
        self._places = np.zeros((2, len(ids)), np.int64)
        for places, nodes in zip(self._places, (self.sources, self.targets), strict=True):
            places[nodes] = np.arange(len(nodes))
        # Pairs are numbered as they first occur, so those of any period form one range.
        self._pair = pd.factorize(self._keys(slice(None)))[0]
        self._first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(self._pair), prepend=-1))
        self._first_times = time[self._first_rows]
        self._occurring = lru_cache(1)(lambda start, stop: np.unique(self._pair[start:stop]))

    def of_part(self, bounds: np.ndarray, seed: int, observed: float) -> np.ndarray:
        """[3, 2, events]: the ends of the random, the historical and the inductive negatives.

        Args:
            bounds: The first row of each batch of validation or of test, and the row after them.
            seed: DyGLib's for that part.
            observed: No pair that has occurred by this time is an inductive negative.
        """
        legacy, random = np.random.RandomState(seed), stream(seed, "hard negatives")
        batches = []
        for rows in (slice(*each) for each in pairwise(bounds)):
            sources = self._ends[0, rows]
            legacy.randint(0, len(self.sources), len(sources))  # it draws sources, and drops them
            plain = sources, self.targets[legacy.randint(0, len(self.targets), len(sources))]
            hard = (self._earlier(rows, since, random) for since in (-np.inf, observed))
            batches.append(np.stack([np.stack(plain), *hard]))
        return np.concatenate(batches, axis=2)

    def _earlier(self, rows: slice, since: float, random: np.random.Generator) -> np.ndarray:
        """Distinct pairs that first occur after `since` and before the batch, and not in its span.

        Random pairs that are not in the batch fill a shortfall.
        """
        time, count = self._time[rows], rows.stop - rows.start
        low, high = np.searchsorted(self._first_times, [since, time[0]], side="right")
        span = np.searchsorted(self._time, time[0]), np.searchsorted(self._time, time[-1], "right")
        barred = self._occurring(*span)
        barred = barred[slice(*np.searchsorted(barred, [low, high]))] - low
        pairs = low + _drawn(high - low, barred, min(count, high - low - len(barred)), random)
        found = self._ends[:, self._first_rows[pairs]]
        if len(pairs) == count:
            return found
        size, own = len(self.sources) * len(self.targets), np.unique(self._keys(rows))
        if size == len(own):
            raise InputError(
                f"the batch from the time {time[0]:.15g} joins every source with every target, so "
                "it has no negative; lower `events_per_batch`"
            )
        source, target = np.divmod(_drawn(size, own, count - len(pairs), random), len(self.targets))
        return np.hstack([[self.sources[source], self.targets[target]], found])

    def _keys(self, rows: slice) -> np.ndarray:
        """Each event's place among all pairs of a source and a target."""
        sources, targets = self._ends[:, rows]
        return self._places[0, sources] * len(self.targets) + self._places[1, targets]


def _drawn(size: int, barred: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Numbers below `size` other than the sorted `barred`. They are distinct if enough are."""
    free = size - len(barred)
    places = random.choice(free, count, replace=free < count)
    return places + np.searchsorted(barred - np.arange(len(barred)), places, side="right")
