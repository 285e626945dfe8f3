"""What every dataset of pairs has. A protocol says what trains, and when what is scored."""

from abc import abstractmethod

import numpy as np

from cgl.common.arrays import UNLABELLED
from cgl.graphs.node_graph import Step
from cgl.graphs.sample_set import SampleSet
from cgl.graphs.timeline import Timeline
from cgl.tasks.base import Logits, Scores, Scoring
from cgl.tasks.dataset import Dataset
from cgl.tasks.link.samples import PairSamples


class LinkDataset(Dataset):
    """The stages of one timeline."""

    timeline: Timeline
    classes = 2

    def __len__(self) -> int:
        return len(self.timeline.known)

    @property
    def features(self) -> int:
        return self.timeline.graph(1).x.shape[1]

    @property
    def example(self) -> PairSamples:
        """The first edge, before which nothing has happened."""
        return PairSamples.of(self.timeline, [*self.timeline.ends[:, :1]], 1, UNLABELLED)

    def largest_feature(self, stage: int) -> float:
        return float(abs(self.timeline.graph(stage).x).max())

    def is_revisited(self, stage: int, step: Step | None, samples: SampleSet) -> np.ndarray:
        assert isinstance(samples, PairSamples)
        return samples.stages < stage

    @abstractmethod
    def scores(self, stage: int, logits: Logits) -> Scores:
        """All that is scored after this stage's training."""


class LinkScoring(Scoring):
    """Leaves it to the dataset, since the protocols differ in their negatives and their metrics."""

    dataset: LinkDataset

    def scores(self) -> Scores:
        return self.dataset.scores(self.context.stage, self.model.logits)
