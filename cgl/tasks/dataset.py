"""The base class of the stage datasets that benchmarks build.

They hold flat NumPy arrays, which Ray's object store shares between trials without copying.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgl.graphs.node_graph import Step
from cgl.graphs.sample_set import SampleSet

SPLITS = ("train", "val", "test")
HELD_OUT = SPLITS[1:]


class Scope(NamedTuple):
    """The settings that say which samples a stage offers."""

    centres: str
    train_nodes: str = "new"
    region_hops: int = 2


class Update(NamedTuple):
    """How a small stage trains a model that earlier stages have trained."""

    epochs: int
    lr_factor: float  # of the trial's learning rate


class Dataset(ABC):
    """All that the loop over stages asks of the data. Stages count from 1.

    Where a method takes `step`, that is what `step(stage)` returned, which can take time to make.
    """

    classes: int
    #: The stage, from 0, of each class, if samples are classified within their own stage alone.
    tasks: np.ndarray | None = None
    #: Whether an estimator is then fitted for each task, as it must be where tasks share samples.
    estimator_for_each_task: bool = False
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

    @property
    def example(self) -> SampleSet | None:
        """One sample that tells nothing of the data, if a model needs one to learn its shapes."""
        return None

    @abstractmethod
    def largest_feature(self, stage: int) -> float:
        """The largest size of a feature in this stage."""

    def step(self, stage: int) -> Step | None:
        """The graph that this stage's samples share, if they share one."""
        return None

    def trains(self, stage: int) -> bool:
        """If not, no hook of training runs, and the model stays as the stage before left it."""
        return True

    def update(self, stage: int) -> Update | None:
        """What replaces the trial's own training in this stage, unless its strategy restarts."""
        return None

    @abstractmethod
    def offered(self, stage: int, scope: Scope, step: Step | None) -> SampleSet:
        """The training samples that the scope selects."""

    def offered_apart(self, stage: int, scope: Scope) -> Sequence[SampleSet]:
        """Any further ones, which cannot form one set with those."""
        return []

    @abstractmethod
    def is_revisited(self, stage: int, step: Step | None, samples: SampleSet) -> np.ndarray:
        """Whether each sample is one of an earlier stage, read again from this stage's data."""

    def validation(self, stage: int, scope: Scope, step: Step | None) -> Sequence[SampleSet]:
        """The validation samples that correspond to what the stage trains on, if it has any."""
        return []

    @abstractmethod
    def members(self) -> pd.DataFrame:
        """Who is in which set: `stage`, `split`, `sample` and `label`."""

    @abstractmethod
    def test_digest(self) -> str:
        """A hash that is equal where two trials on the same data test the very same samples."""
