"""Dark experience replay, with labels."""

import numpy as np

from cgl import api
from cgl.strategies._weights import sum_of_means
from cgl.strategies.replay import without_edges


class DERPlusPlus(api.Strategy):
    """From "Dark experience for general continual learning" (Buzzega et al., 2020).

    The loss is L + β L_memory + α · mean((z − z_stored)²), where z_stored holds the [memory,
    classes] logits of each kept sample after its own stage. The memory is that of plain replay. A
    class that had not arrived by then has no stored logit, and is left out of the mean.

    Fields:
        derpp_alpha: α.
        derpp_beta: β.
    """

    name = "derpp"
    display_name = "DER++"

    class Fields(api.Memory.Fields):
        derpp_alpha: float = api.Field(0.1, ge=0)
        derpp_beta: float = api.Field(0.5, ge=0)

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        self.memory = api.Memory(settings.memory_budget, settings.memory_per)

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        if not (self.memory.samples and len(offered)):
            return offered
        return sum_of_means(offered, self.memory.samples.weighted(1), self.settings.derpp_beta)

    def lesson(self, stage: int, state: api.State, samples: api.Samples) -> api.Lesson:
        held = len(self.memory)
        if not held:
            return api.Lesson()
        before = [(len(samples) - held, 0), (0, 0)]  # the stage's own samples have no target
        targets = np.pad(self.memory.columns["logits"], before, constant_values=-np.inf)
        weight = self.settings.derpp_alpha * len(samples) / held
        return api.Lesson(logit_targets=api.LogitTargets(targets, weight))

    def remember(self, state: api.State, samples: api.Samples, order: np.ndarray) -> None:
        context = self.stage_context
        new = self.memory.admit_random(context.stage, context.offered, context.random("memory"))
        if len(new):
            new = without_edges(context, new)
            self.memory.store(new, logits=new.logits(state))
            self.memory.compact()
