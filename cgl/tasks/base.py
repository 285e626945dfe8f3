"""The base class of every kind of prediction. The rest of the product asks no more of one.

Nothing here imports torch, and a task's own `task.py` imports it only within methods, since reports
read the tasks' attributes and must start quickly.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np
import pandas as pd

from cgl.api.context import StageContext
from cgl.api.network_settings import NetworkSettings
from cgl.api.part import Part
from cgl.api.samples import Samples
from cgl.common.errors import InputError
from cgl.evaluation.predictions import Evaluation
from cgl.evaluation.scoring import Metric, MetricValue
from cgl.graphs.sample_set import SampleSet
from cgl.tasks.dataset import Dataset

if TYPE_CHECKING:
    from torch import nn

    from cgl.engines.compiled.layout import Layout
    from cgl.engines.interface import Engine
    from cgl.engines.model_pool import ModelPool
    from cgl.models.recipe import Recipe

#: Gives the [samples, classes] logits of any samples, under the model that is being judged.
Logits = Callable[[SampleSet], np.ndarray]
#: From the names and the labels of all candidates, a mask of those to predict.
Wanted = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Predictor(Protocol):
    """The model of a trial, as scoring sees it. It hides the labels from the learner."""

    @property
    def told_test_groups(self) -> bool:
        """Whether the strategy is to get the held-out samples of each stage and split apart."""

    def logits(self, *sets: SampleSet) -> np.ndarray:
        """[samples, classes] for all these sets in order, from one call of the learner."""

    def untrained_logits(self, samples: SampleSet) -> np.ndarray:
        """Those of the model before any training. A row of −∞ means that it knows no class."""


@dataclass(frozen=True)
class Scores:
    """What is stored of one stage's held-out samples."""

    metrics: list[MetricValue]
    evaluations: list[Evaluation] = field(default_factory=list)  # for the table `predictions`
    ranks: list[pd.DataFrame] = field(default_factory=list)  # rows of the table of this name


class Scoring(ABC):
    """Scores one stage. `metrics` are those that the benchmark declares."""

    def __init__(
        self, dataset: Any, context: StageContext, model: Predictor, metrics: Sequence[Metric]
    ) -> None:
        self.dataset, self.context, self.model, self.metrics = dataset, context, model, metrics

    def forward_transfer(self) -> tuple[float, float] | None:
        """Before training: the accuracy on the stage's test samples, and an untrained model's."""
        return None

    @abstractmethod
    def scores(self) -> Scores:
        """After training: all that the dataset has scored at this stage."""


class EngineInputs(NamedTuple):
    """What an engine is made for."""

    settings: NetworkSettings
    sets: Sequence[Any]  # of the task's samples
    extra: np.ndarray | None  # [samples, width] further inputs of the classifier
    class_tasks: np.ndarray | None  # in the task scenario, the stage that brings each class
    edge_width: int = 0  # how many features of each edge the model gets


@dataclass(frozen=True)
class Query:
    """What `cgl-sweep predict` asks of a task."""

    benchmark: Any
    fields: Any  # the benchmark's
    seeds: int
    dataset: Callable[[int], Dataset]  # of a seed
    trained: Callable[[Dataset, int], Logits]  # trains a seed's model through all stages
    is_rule: bool  # whether it is a fixed rule, whose logits are scores on no scale
    wanted: Wanted
    check_found: Callable[[np.ndarray], None]  # raises `InputError` if no wanted name is among them
    options: dict[str, Any]  # the value of each of the task's `predict_options`


class Task(ABC):
    """A kind of prediction: its samples, batches, readout, loss, evaluation and prediction."""

    #: What `Benchmark.sample_kind` and `Strategy.sample_kinds` call it.
    name: ClassVar[str]
    #: The fields of the model and of the training that have a meaning only in such tasks.
    fields: ClassVar[Sequence[str]] = ()
    #: The values of the field `engine` that it serves.
    engines: ClassVar[Sequence[str]] = ("torch",)
    #: The hooks that its kernels serve, among those that otherwise need torch.
    compiled_hooks: ClassVar[Sequence[str]] = ()
    #: Whether its samples lie in one graph. Then all strategies share a dataset, since samples are
    #: chosen as a trial runs, and a model has to give node embeddings.
    shares_graph: ClassVar[bool] = True
    #: Whether held-out samples get a class. If not, reports have the benchmark's metrics alone.
    classifies: ClassVar[bool] = False
    #: Whether a sample is a row of the graph, which a plug-in could misuse as an input.
    samples_are_rows: ClassVar[bool] = False

    #: Further values of the field `gnn`, which serve this task alone. The first is the default.
    models: ClassVar[Sequence[type[Part]]] = ()
    dataset: ClassVar[type[Any]] = Dataset  # what a benchmark's `build` must return
    scoring: ClassVar[type[Scoring]]
    #: The arguments of `sweep.predict` that `predict` reads, beside those that all tasks have.
    predict_options: ClassVar[Sequence[str]] = ()

    @abstractmethod
    def model(self, recipe: Recipe) -> nn.Module:
        """The GNN with this task's readout, and with fresh weights."""

    @abstractmethod
    def torch_engine(self, models: ModelPool, inputs: EngineInputs) -> Engine:
        """A `TorchEngine` with this task's batches and loss."""

    def compiled_engine(
        self, layout: Layout, inputs: EngineInputs, in_torch: Callable[[], Engine]
    ) -> Engine:
        """A `CompiledEngine` that computes the same, if `engines` has `compiled`."""
        raise NotImplementedError

    def check_labels(self, labels: np.ndarray, classes: int) -> None:
        """Raise `ValueError` unless a model can train on these. By default they must be classes."""
        if len(wrong := np.flatnonzero(~np.isin(labels, np.arange(classes)))):
            raise ValueError(
                f"selected sample {wrong[0]} has the label {labels[wrong[0]]}, "
                f"and the classes are 0 to {classes - 1}"
            )

    def audited(self, samples: Samples) -> Samples:
        """Those of some training samples that could be held-out ones, for the leak audit."""
        return samples

    def predict(self, query: Query) -> pd.DataFrame:
        """The table of `sweep.predict`."""
        raise InputError(f"samples of the kind {self.name} have no prediction")
