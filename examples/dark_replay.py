"""DER++ (Buzzega et al., 2020): replay a memory on its labels and on the logits that it once had.

The loss is L_new + β · L_memory + α · mean((z − z_stored)²). All its terms are data, so it runs
on the compiled engine too.
"""

import numpy as np

from sweep import plugin
from sweep.plugin import Lesson, LogitTargets, Samples, State


class DarkReplay(plugin.Strategy):
    name = "dark_replay"

    class Fields(plugin.Fields):
        dark_per_stage: int = plugin.Field(20, ge=1)
        dark_alpha: float = plugin.strength(0.1, low=0.01, high=1)
        dark_beta: float = plugin.strength(0.5, low=0.1, high=10)

    memory: Samples | None = None
    stored: np.ndarray  # [memory, classes] the logits

    def select(self, stage: int, offered: Samples, random: np.random.Generator) -> Samples:
        self.newcomers = offered[random.permutation(len(offered))[: self.settings.dark_per_stage]]
        if self.memory is None or not len(offered):
            return offered
        # The loss is a mean over all samples. These factors make it a mean over each part.
        self.scale = 1 + len(offered) / len(self.memory)
        new = offered.weighted(offered.weights * (1 + len(self.memory) / len(offered)))
        return new + self.memory.weighted(self.settings.dark_beta * self.scale)

    def lesson(self, stage: int, state: State, samples: Samples) -> Lesson:
        if self.memory is None:
            return Lesson()
        unset = np.full((len(samples) - len(self.memory), self.stage_context.classes), -np.inf)
        targets = np.vstack([unset, self.stored])
        return Lesson(logit_targets=LogitTargets(targets, self.settings.dark_alpha * self.scale))

    def remember(self, state: State, samples: Samples, order: np.ndarray) -> None:
        logits = self.newcomers.logits(state)
        self.stored = logits if self.memory is None else np.vstack([self.stored, logits])
        self.memory = self.newcomers if self.memory is None else self.memory + self.newcomers
