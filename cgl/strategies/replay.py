"""Plain replay."""

from typing import Any

import numpy as np

from cgl import api


class Replay(api.Strategy):
    """Keep random training samples of each class, and train on them beside the stage's own.

    The loss is L, with every class weighted equally. Where samples are nodes, the memory is a
    [samples, features] matrix: they are replayed without their edges. Subgraphs are kept whole.

    Fields:
        memory_budget: How many samples of each class the memory holds.
        replay_in_memory: Train on the memory alone, once the stage's samples have entered it.
    """

    name = "replay"
    display_name = "Replay"

    class Fields(api.MemoryFields):
        replay_in_memory: bool = False

    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        self.reservoir = api.Reservoir(settings.memory_budget)
        self.memory: api.Samples | None = None

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        old = offered[:0] if self.memory is None else self.memory
        stay, enter = self.reservoir.draw(offered, random)
        self.memory = (old[stay] + self.stored(offered[enter], random)).compacted()
        if not len(offered):
            return offered
        if self.settings.replay_in_memory:
            return self.memory.class_balanced()
        return (offered + old).class_balanced() if len(old) else offered

    def stored(self, samples: api.Samples, random: np.random.Generator) -> api.Samples:
        """The form in which these samples enter the memory."""
        return without_edges(self.stage_context, samples)


def without_edges(context: Any, samples: api.Samples) -> api.Samples:
    """Nodes as their features alone. A subgraph's edges are part of the sample, and stay."""
    if context.step is None:
        return samples
    return context.make_samples(samples.propagated(0), samples.labels, samples.ids)
