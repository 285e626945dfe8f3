"""Knowledge-augmented replay."""

import numpy as np

from cgl.node_graphs import Moment, NodeSamples
from cgl.strategies._base import Strategy


class KAR(Strategy):
    """Go on from the last weights, on the new accounts and those that reappear.

    Samples are cut from the accumulated graph, so a replayed account brings its whole history.
    On a stream, each class has an equal say among the nodes that reappear.
    """

    centres = "reappearing"
    fields = ("kar_balance",)

    def choose(self, moment: Moment) -> list[NodeSamples]:
        step, nodes = moment.step, self.current(moment)
        weight = np.ones(len(nodes))
        replayed = np.flatnonzero(nodes < step.first_new)
        y = step.label[nodes[replayed]]
        classes, counts = np.unique(y, return_counts=True)
        for label, count in zip(classes, counts, strict=True):
            members = replayed[y == label]
            if self.settings.kar_balance == "weight":
                weight[members] = len(replayed) / (len(classes) * count)
            else:
                weight[moment.random("replay").permutation(members)[counts.min() :]] = 0
        return [step.samples(nodes[weight > 0], weight[weight > 0])]
