"""Stage datasets of small graphs."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cgl.graphs.node_graph import Step
from cgl.graphs.sample_set import SampleSet
from cgl.tasks.classification import ClassDataset, HeldOut
from cgl.tasks.dataset import HELD_OUT, Scope
from cgl.tasks.graph.samples import Graphs


@dataclass(frozen=True)
class SubgraphDataset(ClassDataset):
    """For each stage, the samples of each split. A held-out sample never changes."""

    stages: Sequence[dict[str, Graphs]]
    classes: int = 2
    #: Whether a stage's validation samples are new ones alone, even where it trains on old ones.
    validates_new_only: bool = False

    def __len__(self) -> int:
        return len(self.stages)

    @property
    def features(self) -> int:
        return self.stages[0]["train"].x.shape[1]

    @property
    def example(self) -> Graphs:
        return self.stages[0]["train"].example

    def largest_feature(self, stage: int) -> float:
        return max(float(np.abs(each.x).max(initial=0)) for each in self.stages[stage - 1].values())

    def offered(self, stage: int, scope: Scope, step: Step | None = None) -> Graphs:
        """The dataset was built for the scope."""
        return self.stages[stage - 1]["train"]

    def is_revisited(self, stage: int, step: Step | None, samples: SampleSet) -> np.ndarray:
        earlier = [each["train"].names for each in self.stages[: stage - 1]]
        if not earlier or samples is not self.stages[stage - 1]["train"]:
            return np.zeros(len(samples), bool)
        return np.isin(samples.names, np.concatenate(earlier))

    def validation(self, stage: int, scope: Scope, step: Step | None = None) -> list[Graphs]:
        first = 0 if scope.centres == "all" and self.validates_new_only else stage - 1
        return [each["val"] for each in self.stages[first:stage]]

    def evaluation(self, stage: int, step: Step | None = None) -> Iterator[HeldOut]:
        for origin, sets in enumerate(self.stages[:stage], 1):
            for split in HELD_OUT:
                count = len(sets[split])
                yield HeldOut(sets[split], np.full(count, origin), np.full(count, split))

    def members(self) -> pd.DataFrame:
        return pd.concat(
            pd.DataFrame({"stage": number, "split": split, "sample": each.names, "label": each.y})
            for number, stage in enumerate(self.stages, 1)
            for split, each in stage.items()
        )

    def test_digest(self) -> str:
        digest = hashlib.sha256()
        for stage in self.stages:
            for array in (stage["test"].names, stage["test"].x, stage["test"].edges):
                digest.update(array.tobytes())
        return digest.hexdigest()[:16]


@dataclass(frozen=True)
class FutureSubgraphs(SubgraphDataset):
    """A stage's `val` and `test` samples are scored once, by the model of the stage before."""

    search_stages: int | None = None

    def validation(self, stage: int, scope: Scope, step: Step | None = None) -> list[Graphs]:
        return []

    def evaluation(self, stage: int, step: Step | None = None) -> Iterator[HeldOut]:
        for split in HELD_OUT if stage < len(self) else ():
            samples = self.stages[stage][split]
            yield HeldOut(samples, np.full(len(samples), stage + 1), np.full(len(samples), split))
