"""Plain replay."""

import numpy as np

from cgl import api


class Replay(api.Strategy):
    """Keep random training samples, and train on them beside the stage's own.

    The loss is L, with every class weighted equally. Where samples are nodes, the memory is a
    [samples, features] matrix: they are replayed without their edges. Subgraphs are kept whole.

    Fields:
        replay_in_memory: Train on the memory alone, once the stage's samples have entered it.
    """

    name = "replay"
    display_name = "Replay"

    class Fields(api.Memory.Fields):
        replay_in_memory: bool = False

    def __init__(self, settings: api.VisibleFields) -> None:
        super().__init__(settings)
        self.memory = api.Memory(settings.memory_budget, settings.memory_per)

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        memory, old = self.memory, self.memory.samples or offered[:0]
        new = memory.admit_random(stage, offered, random)
        memory.store(self.stored(new, random))
        memory.compact()
        if self.settings.replay_in_memory and len(offered):
            return (memory.samples or offered[:0]).class_balanced()
        return (offered + old).class_balanced() if len(offered) and len(old) else offered

    def stored(self, samples: api.Samples, random: np.random.Generator) -> api.Samples:
        """The form in which these samples enter the memory."""
        return without_edges(self.stage_context, samples)


def without_edges(context: api.StageContext, samples: api.Samples) -> api.Samples:
    """Nodes as their features alone. A subgraph's edges are part of the sample, and stay."""
    if context.step is None:
        return samples
    return context.make_samples(samples.propagated(0), samples.labels, samples.ids)
