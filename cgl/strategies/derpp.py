"""Dark experience replay, with labels."""

from typing import Any

import numpy as np

from cgl import api
from cgl.strategies.replay import without_edges


class DERPlusPlus(api.Strategy):
    """From "Dark experience for general continual learning" (Buzzega et al., 2020).

    The loss is L + β L_memory + α · mean((z − z_stored)²), where z_stored holds the [memory,
    classes] logits of each kept sample after its own stage. The memory is that of plain replay. A
    class that had not arrived by then has no stored logit, and is left out of the mean.

    Fields:
        memory_budget: How many samples of each class the memory holds.
        derpp_alpha: α.
        derpp_beta: β.
    """

    name = "derpp"
    display_name = "DER++"

    class Fields(api.MemoryFields):
        derpp_alpha: float = api.Field(0.1, ge=0)
        derpp_beta: float = api.Field(0.5, ge=0)

    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        self.reservoir = api.Reservoir(settings.memory_budget)
        self.memory: api.Samples | None = None
        self.logits = np.empty((0, 0))

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        if not (self.memory and len(offered)):
            return offered
        # The engine takes the mean over both parts, so these weights give a mean over each.
        total = len(offered) + len(self.memory)
        old = self.memory.weighted(self.settings.derpp_beta * total / len(self.memory))
        return offered.weighted(offered.weights * total / len(offered)) + old

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        if not (held := len(self.logits)):
            return api.Lesson()
        targets = np.pad(self.logits, [(len(samples) - held, 0), (0, 0)], constant_values=-np.inf)
        weight = self.settings.derpp_alpha * len(samples) / held
        return api.Lesson(logit_targets=api.LogitTargets(targets, weight))

    def remember(self, state: api.State, samples: api.Samples, order: np.ndarray) -> None:
        context = self.stage_context
        stay, enter = self.reservoir.draw(context.offered, context.random("memory"))
        if len(enter):
            new = without_edges(context, context.offered[enter])
            logits = new.logits(state)
            self.logits = np.vstack([self.logits[stay], logits]) if self.memory else logits
            self.memory = (self.memory[stay] + new if self.memory else new).compacted()
