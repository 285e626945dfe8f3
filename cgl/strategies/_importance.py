"""The fields that EWC, MAS and TWP share: how the importance of a weight is estimated."""

from typing import Literal

import numpy as np

from cgl import api


class UsesImportance(api.Strategy):
    """A strategy that protects each weight as far as a squared gradient says that it matters.

    Fields:
        importance: Square the gradient of each `sample`, or the mean gradient of each `batch` as
            CGLB and Avalanche do. `whole` squares the mean gradient of all the stage's samples in
            training mode, as CGLB does on molecules. With sampled neighbourhoods it still takes
            batches. A strength does not carry over among these.
        importance_nodes: On nodes, how many random ones `sample` averages over.
    """

    task_fields = {"node": ("importance_nodes",)}  # noqa: RUF012
    unused_fields = (({"importance": ["batch", "whole"]}, ["importance_nodes"]),)

    class Fields(api.Fields):
        importance: Literal["sample", "batch", "whole"] = "sample"
        importance_nodes: int = api.Field(128, ge=1)

    def importance(
        self, of: api.Quantity, state: api.State, samples: api.Samples, order: np.ndarray
    ) -> api.State:
        """The mean squared gradient of single samples or of batches, as the field says."""
        if self.settings.importance == "whole":
            return samples.importance(state, of, order, len(order), training=True)
        size = 1 if self.settings.importance == "sample" else None
        return samples.importance(state, of, order, size)


class Anchored(UsesImportance):
    """Pulls each weight towards its value after every past stage, as hard as it mattered there."""

    pull: api.Pull | None = None

    def strengths(self) -> dict[api.Quantity, float]:
        """The strength of each kind of importance that `Samples.importance` knows."""
        raise NotImplementedError

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        return api.Lesson(pull=self.pull)

    def remember(self, state: api.State, samples: api.Samples, order: np.ndarray) -> None:
        for quantity, strength in self.strengths().items():
            if strength > 0:
                importance = self.importance(quantity, state, samples, order)
                self.pull = with_anchor(self.pull, strength, importance, state)


def with_anchor(
    pull: api.Pull | None, strength: float, importance: api.State, anchor: api.State
) -> api.Pull:
    """Add strength · Σ_i importance_i (θ_i − anchor_i)² to the penalty so far, if there is one."""
    further = api.Pull({name: strength * each for name, each in importance.items()}, anchor)
    return further if pull is None else pull + further
