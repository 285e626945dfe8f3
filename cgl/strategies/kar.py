"""Knowledge-augmented replay."""

from typing import Literal

import numpy as np

from cgl import api


class KAR(api.Strategy):
    """Train on from the last weights, on the new samples and on the old ones that reappear.

    The loss is L. Samples come from the accumulated graph, so a replayed account brings its whole
    history. Where samples are subgraphs, the benchmark has balanced the classes already. Where
    a benchmark of nodes weights its classes equally, so does KAR.

    On a stream it trains on the new nodes, and replays the old ones that the step touches. On links
    it replays the old targets that have an end which reappears.

    Fields:
        kar_balance: How replayed nodes are class-balanced: by a `weight` in the loss, or by a
            random `cut` of each class to the size of the smallest.
    """

    name = "kar"
    display_name = "KAR"
    centres = "reappearing"
    task_fields = {"node": ("kar_balance",)}  # noqa: RUF012

    class Fields(api.Fields):
        kar_balance: Literal["weight", "cut"] = "weight"

    def select(self, stage: int, offered: api.Samples, random: np.random.Generator) -> api.Samples:
        context = self.stage_context
        if context.step is None:
            return offered
        weight = np.ones(len(offered))
        replayed = np.flatnonzero(offered.nodes < context.step.first_new)
        y = offered.labels[replayed]
        classes, counts = np.unique(y, return_counts=True)
        for label, count in zip(classes, counts, strict=True):
            members = replayed[y == label]
            if self.settings.kar_balance == "weight":
                weight[members] = len(replayed) / (len(classes) * count)
            else:
                weight[context.random("replay").permutation(members)[counts.min() :]] = 0
        if not context.balanced:
            return offered.weighted(weight)[weight > 0]
        return offered if weight.all() else offered[weight > 0].class_balanced()
