"""Stage datasets, which a benchmark builds: the base class, and those of subgraphs and of nodes.

They hold flat NumPy arrays, which Ray's object store shares between trials without copying.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cgl.common.arrays import Features
from cgl.data.graphs import Graphs
from cgl.data.node_graphs import NodeGraph, NodeSamples, Step
from cgl.data.sample_set import SampleSet, class_weights
from cgl.evaluation.scoring import MetricValue

SPLITS = ("train", "val", "test")
HELD_OUT = SPLITS[1:]


class Scope(NamedTuple):
    """The settings that say which samples a stage offers."""

    centres: str
    train_nodes: str = "new"
    region_hops: int = 2


class HeldOut(NamedTuple):
    """Samples that are scored together."""

    samples: SampleSet
    origins: np.ndarray  # the stage, from 1, that each came from, which can be a later one
    splits: np.ndarray  # "val" or "test" for each


#: Gives the [samples, classes] logits of any samples, under the model that is being judged.
Logits = Callable[[SampleSet], np.ndarray]


class Ranked(NamedTuple):
    """Held-out samples that were ranked among rivals, whose own scores are too many to keep."""

    rows: pd.DataFrame  # of the stored table `ranks`
    metrics: list[MetricValue]


class Dataset(ABC):
    """All that the loop over stages asks of the data. Stages count from 1.

    Where a method takes `step`, that is what `step(stage)` returned, which can take time to make.
    """

    classes: int
    #: The stage, from 0, of each class, if samples are classified within their own stage alone.
    tasks: np.ndarray | None = None
    #: If each stage has a test graph of its own: the share whose mean features tell the stage.
    stages_given_away: float | None = None
    #: Whether each stage brings only unseen classes, so that scoring it beforehand says nothing.
    classes_are_new: bool = False
    #: If it tests on the future: how many of the first stages a search may see.
    search_stages: int | None = None

    @abstractmethod
    def __len__(self) -> int:
        """How many stages it has."""

    @property
    @abstractmethod
    def features(self) -> int:
        """How many features each node has."""

    @abstractmethod
    def largest_feature(self, stage: int) -> float:
        """The largest size of a feature in this stage."""

    def step(self, stage: int) -> Step | None:
        """The graph that this stage's samples share, if they share one."""
        return None

    @abstractmethod
    def offered(self, stage: int, scope: Scope, step: Step | None) -> SampleSet:
        """The training samples that the scope selects."""

    @abstractmethod
    def is_revisited(self, stage: int, step: Step | None, samples: SampleSet) -> np.ndarray:
        """Whether each sample is one of an earlier stage, read again from this stage's data."""

    @abstractmethod
    def validation(self, stage: int, scope: Scope, step: Step | None) -> Sequence[SampleSet]:
        """The validation samples that correspond to what the stage trains on."""

    @abstractmethod
    def evaluation(self, stage: int, step: Step | None) -> Iterator[HeldOut]:
        """All that is classified after this stage's training."""

    def ranked(self, stage: int, logits: Logits) -> Iterator[Ranked]:
        """All that is ranked after it."""
        return iter(())

    @abstractmethod
    def members(self) -> pd.DataFrame:
        """Who is in which set: `stage`, `split`, `sample` and `label`."""

    @abstractmethod
    def test_digest(self) -> str:
        """A hash that is equal where two trials on the same data test the very same samples."""


@dataclass(frozen=True)
class SubgraphDataset(Dataset):
    """For each stage, the samples of each split. A held-out sample never changes."""

    stages: list[dict[str, Graphs]]
    classes: int = 2
    #: Whether a stage's validation samples are new ones alone, even where it trains on old ones.
    validates_new_only: bool = False

    def __len__(self) -> int:
        return len(self.stages)

    @property
    def features(self) -> int:
        return self.stages[0]["train"].x.shape[1]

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


@dataclass(frozen=True, eq=False)
class NodeDataset(Dataset):
    """The graphs that strategies see, and the held-out labels that only scoring does.

    Nodes are in order of arrival. Held-out ones are always scored on the current graph.
    """

    steps: Sequence[Step]
    classes: int
    names: np.ndarray
    label: np.ndarray
    part: np.ndarray  # index into SPLITS, or NO_SPLIT
    lives: np.ndarray  # [2, nodes] the stage, from 0, in which each is added, and removed
    balanced: bool = False  # whether the classes of a stage weigh the same in its loss
    tasks: np.ndarray | None = None
    stages_given_away: float | None = None
    classes_are_new: bool = False

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def features(self) -> int:
        return self.steps[0].graph.x.shape[1]

    def largest_feature(self, stage: int) -> float:
        x = self.step(stage).graph.x
        return float(np.abs(x if isinstance(x, np.ndarray) else x.data).max(initial=0))

    def step(self, stage: int) -> Step:
        """It has no row of a later node's features."""
        step = self.steps[stage - 1]
        graph, size = step.graph, len(step.graph)
        return replace(
            step, graph=NodeGraph(_head(graph.x, size), graph.adjacency, self.names[:size])
        )

    def offered(self, stage: int, scope: Scope, step: Step | None) -> NodeSamples:
        step = step or self.step(stage)
        nodes = step.trainable(_in_scope(step, scope))
        return step.samples(nodes, class_weights(step.label[nodes]) if self.balanced else 1.0)

    def is_revisited(self, stage: int, step: Step | None, samples: SampleSet) -> np.ndarray:
        step = step or self.step(stage)
        return (samples.nodes < step.first_new) & (samples.graph is step.graph)

    def validation(self, stage: int, scope: Scope, step: Step | None) -> list[NodeSamples]:
        step = step or self.step(stage)
        nodes = np.intersect1d(self.held_out(stage, "val"), _in_scope(step, scope))
        return [self._labelled(step, nodes)]

    def evaluation(self, stage: int, step: Step | None) -> Iterator[HeldOut]:
        """The held-out nodes that are present. Each belongs to the stage in which it appeared."""
        step = step or self.step(stage)
        sets = [self.held_out(stage, split) for split in HELD_OUT]
        nodes, splits = np.concatenate(sets), np.repeat(HELD_OUT, list(map(len, sets)))
        yield HeldOut(self._labelled(step, nodes), self.lives[0, nodes] + 1, splits)

    def held_out(self, stage: int, split: str) -> np.ndarray:
        """The nodes of a split that are present in `stage` (from 1)."""
        present = (self.lives[0] < stage) & (stage <= self.lives[1])
        return np.flatnonzero(present & (self.part == SPLITS.index(split)))

    def members(self) -> pd.DataFrame:
        """Training nodes in each stage that touches them, and held-out ones in their first."""
        sets = []
        for stage, step in enumerate(self.steps, 1):
            sets.append((stage, "train", step.trainable(step.changed)))
            for split in HELD_OUT:
                nodes = self.held_out(stage, split)
                sets.append((stage, split, nodes[nodes >= step.first_new]))
        return self._table_of(sets)

    def _table_of(self, sets: list[tuple[int, str, np.ndarray]]) -> pd.DataFrame:
        return pd.concat(
            pd.DataFrame({"sample": self.names[nodes], "label": self.label[nodes]}).assign(
                stage=stage, split=split
            )
            for stage, split, nodes in sets
        )

    def test_digest(self) -> str:
        tested = self.part == SPLITS.index("test")
        content = self.names[tested].tobytes() + self.lives[:, tested].tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def _labelled(self, step: Step, nodes: np.ndarray) -> NodeSamples:
        return NodeSamples(step.graph, nodes, self.label[nodes], np.ones(len(nodes)))


def _in_scope(step: Step, scope: Scope) -> np.ndarray:
    """`centres` sets the least that a strategy gets, and `train_nodes` can widen it."""
    nodes = scope.train_nodes
    if scope.centres == "all":
        nodes = "all"
    elif scope.centres == "reappearing" and nodes == "new":
        nodes = "touched"
    return step.in_scope(nodes, scope.region_hops)


def _head(x: Features, rows: int) -> Features:
    if isinstance(x, np.ndarray):
        return x[:rows]
    end = x.indptr[rows]
    return csr_array((x.data[:end], x.indices[:end], x.indptr[: rows + 1]), (rows, x.shape[1]))
