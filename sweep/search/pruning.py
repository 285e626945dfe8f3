"""Successive halving on validation data, decided in rounds.

A round's limits come from the rounds before it and from nothing else. So neither the number of
workers, nor the order in which trials finish, nor a restart can change a decision.

A trial is judged after the stages `prune_after`, twice that, four times that and so on. It goes on
if its validation score is at least the median of the earlier trials that reached the same stage.
The first round has two settings, which run to the end. Each later round has as many as all earlier
ones together, unless the sampler proposes fewer at a time. With several `search_seeds`, the first
decides. If pruning is switched off later, the pruned trials run again.
"""

import math
from collections import defaultdict
from statistics import median

from sweep.storage.trial import Limits, Row, signed

_FIRST_ROUND = 2


class Halving:
    """After stages `first`, 2 · `first`, 4 · `first` and so on, a trial goes on only if it is as
    good as the median of the earlier rounds' trials that came so far."""

    def __init__(self, objective: str, first: int) -> None:
        self._objective, self._first = objective, first
        self._scores: dict[int, list[float]] = defaultdict(list)  # by stage
        self._stages = 0  # of a whole sequence
        self.decided = 0  # how many settings its rounds have had

    @property
    def round_size(self) -> int:
        """As many settings as all earlier rounds had."""
        return max(_FIRST_ROUND, self.decided)

    def limits(self) -> Limits:
        """The scores below which a trial of the next round is pruned."""
        least = {n: median(each) for n, each in self._scores.items() if n < self._stages}
        return Limits(self._objective, least)

    def judge(self, row: Row, limits: Limits) -> int | None:
        """Note a trial of this round, and return the stage after which it counts as pruned.

        A trial that an earlier command stored whole is judged as if it had run under `limits`.
        """
        self.decided += 1
        if row["status"] == "failed":
            return None
        curve, stage = row["validation_curve"], self._first
        if (stop := limits.stop(curve)) is None:
            self._stages = len(curve)
        while stage <= (stop or len(curve)):
            if not math.isnan(score := curve[stage - 1].get(self._objective, math.nan)):
                self._scores[stage].append(signed(self._objective, score))
            stage *= 2
        return stop
