"""The one memory budget of all replay methods, and a fair way to fill it."""

import numpy as np
from pydantic import Field

from cgl.api.part import Fields
from cgl.api.samples import Samples

DEFAULT_BUDGET = 100  # for a method that has no field of its own for its memory's size


class MemoryFields(Fields):
    """Derive a strategy's `Fields` from this, to compare it with others at equal memory."""

    memory_budget: int = Field(-1, ge=-1)  # samples of each class; −1 is the method's own default


class Reservoir:
    """Keeps track of a uniform sample of each class, of at most `budget` among all so far."""

    def __init__(self, budget: int) -> None:
        self.budget = DEFAULT_BUDGET if budget < 0 else budget
        self.ids, self.labels = np.empty(0, str), np.empty(0, np.int64)
        self._tickets = np.empty(0)  # a random number for each member; the lowest of a class stay
        self._seen = np.empty(0, str)  # a second ticket would give a sample a second chance

    def draw(self, offered: Samples, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the members that stay, and of the offered samples that enter.

        The members are then the former followed by the latter. A sample has its one chance to enter
        when it is first offered.
        """
        ids, held = offered.ids, len(self.ids)
        fresh = np.flatnonzero((ids == "") | ~np.isin(ids, self._seen))
        first = np.unique(ids[fresh], return_index=True)[1]  # one offer can hold a sample twice
        fresh = np.union1d(fresh[first], fresh[ids[fresh] == ""])
        self._seen = np.union1d(self._seen, ids)
        ids, labels = np.append(self.ids, ids[fresh]), np.append(self.labels, offered.labels[fresh])
        tickets = np.append(self._tickets, random.random(len(fresh)))
        order = np.lexsort((tickets, labels))
        rank = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
        kept = np.sort(order[rank < self.budget])
        self.ids, self.labels, self._tickets = ids[kept], labels[kept], tickets[kept]
        return kept[kept < held], fresh[kept[kept >= held] - held]
