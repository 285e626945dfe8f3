"""Find the stages after which a model predicts one class for everything.

This is judged only where at least ten samples are tested, and they hold two classes that the model
has trained on. The reference row `majority` is never marked. The rule reads the predictions alone,
so it marks a model that forgets all but the newest class, and not one that gives a single sample
another class.

A run that ends collapsed gets ‡, and a note such as `2 of 5 collapsed at stages 4 and 9`, which
names where the lasting collapses began. One that predicts two classes again gets a note such as `1
of 5 recovered from stage 3`, and one that was only slow to start gets none.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

#: A sound model can give a handful of samples the same class by chance.
FEWEST_TESTED = 10


@dataclass(frozen=True)
class Collapse:
    """Where one run was collapsed. Stages count from 1."""

    stages: tuple[int, ...] = ()  # all stages after which it was collapsed
    since: int | None = None  # where the collapse began that lasts to the end, if there is one
    first_fall: int | None = None  # the first collapse of a model that had predicted two classes

    @property
    def lasting(self) -> bool:
        """Whether the run ends collapsed."""
        return self.since is not None

    @property
    def recovered(self) -> bool:
        """Whether the run collapsed and ends sound. One that was only slow to start did not."""
        return self.first_fall is not None and not self.lasting

    @classmethod
    def of(cls, tested: Mapping[str, np.ndarray], first_trained: Mapping[int, int]) -> Self:
        """From a run's test predictions, and the first stage that trains on each class.

        One class for all samples counts as a collapse only where the model could have shown
        better: enough samples are tested, and they hold two classes that it has trained on. It
        then stays collapsed until it predicts two classes again.
        """
        stages: list[int] = []
        since, first_fall, started = None, None, False
        for stage in np.unique(tested["trained"]):
            label, predicted = (
                tested[n][tested["trained"] == stage] for n in ("label", "predicted")
            )
            known = [c for c in np.unique(label) if first_trained.get(c, stage + 1) <= stage]
            if predicted.min() < predicted.max():
                since, started = None, True
            elif since is None and len(known) > 1 and len(label) >= FEWEST_TESTED:
                since = int(stage)
                if started and first_fall is None:
                    first_fall = since
            if since is not None:
                stages.append(int(stage))
        return cls(tuple(stages), since, first_fall)
