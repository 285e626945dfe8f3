"""How held-out samples reach a learner: with no label, and in an order that tells none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cgl.api.samples import Samples, samples_of, without_labels
from cgl.common.randomness import stream
from cgl.graphs.sample_set import SampleSet
from cgl.learners.base import Learner


@dataclass(frozen=True)
class BlindPredictor:
    """A learner as a task's scoring sees it."""

    learner: Learner
    told_test_groups: bool
    #: Seeds the order in which a plug-in gets the samples. Built-in parts read no position.
    shuffle: tuple[int, *tuple[str | int, ...]] | None

    def logits(self, *sets: SampleSet) -> np.ndarray:
        return held_out_logits(self.learner.logits, sets, self._random())

    def untrained_logits(self, samples: SampleSet) -> np.ndarray:
        return held_out_logits(self.learner.untrained_logits, [samples], self._random())

    def _random(self) -> np.random.Generator | None:
        return stream(*self.shuffle) if self.shuffle else None


def held_out_logits(
    logits: Callable[[Samples], np.ndarray],
    sets: Sequence[SampleSet],
    random: np.random.Generator | None,
) -> np.ndarray:
    """The logits of all samples of these sets, in their order, from one call of `logits`.

    Benchmarks keep their samples by stage, split or class, and links put their targets first. With
    `random`, the samples are shuffled into a new set, so that neither a position nor a row in a
    graph of subgraphs shows any of that. Each also comes only once, since a pair that is a rival of
    two kinds would else be known as no target.
    """
    if random is None:
        first, *others = (without_labels(samples_of(each)) for each in sets)
        return logits(sum(others, first))
    every = sets[0] if len(sets) == 1 else sets[0].joined(sets)
    distinct, places = every.distinct()
    order = random.permutation(len(distinct))
    shuffled = logits(without_labels(samples_of(every[distinct[order]])))
    found = np.empty_like(shuffled)
    found[order] = shuffled
    return found[places]
