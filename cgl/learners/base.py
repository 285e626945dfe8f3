"""What the loop over stages asks of anything that learns, be it a GNN, an estimator or a rule."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cgl.api.backend import Backend
from cgl.api.context import StageContext
from cgl.api.samples import Samples
from cgl.api.strategy import Strategy
from cgl.api.terms import LARGEST, State
from cgl.common.errors import DivergedError
from cgl.graphs.sample_set import Footprint
from cgl.learners.reuse import Reuse
from cgl.settings import Settings
from cgl.tasks.base import Task
from cgl.tasks.dataset import Dataset


@dataclass(frozen=True)
class Training:
    """What one stage's training used and cost. Only a GNN has a footprint and losses."""

    samples: np.ndarray  # the ids of those that it trained on
    seconds: float  # choosing, training and importances; not scoring or compiling
    samples_held: int  # those that it trained on or kept
    steps: int = 0
    footprint: Footprint | None = None  # of what it held of earlier stages
    parameters: int | None = None
    losses: dict[int, float] = field(default_factory=dict)  # by epoch, thinned
    optimiser: str | None = None  # the classes of a strategy's own optimiser and schedule

    def at_rest(self) -> "Training":
        """That of a later stage which leaves the model as it is."""
        return replace(self, samples=self.samples[:0], seconds=0.0, steps=0, losses={})


class Learner(ABC):
    """A strategy, and the model that it trains. It is never shown a test label."""

    #: What runs the model when a hook asks `Samples` for its outputs.
    backend: Backend[Samples] | None = None

    def __init__(self, dataset: Dataset, settings: Settings, seed: int) -> None:
        self._dataset, self._settings, self._seed = dataset, settings, seed
        self._task, self._hooks = settings.task, settings.strategy.declared.hooks
        self.strategy: Strategy = settings.make(settings.strategy)
        self.weights: State = {}
        self._reuse = Reuse(settings.strategy.declared.digest)

    def begin(self, context: StageContext) -> None:
        """Enter a stage. Until `fit`, `logits` answers with the model that the last one left."""
        context._reused, self._seconds = self._reuse, 0.0
        self.strategy.stage_context = context

    @abstractmethod
    def fit(self, goes_on: bool) -> Training:
        """Train the stage that has begun. `goes_on` says whether another one can follow."""

    @abstractmethod
    def logits(self, samples: Samples) -> np.ndarray:
        """[samples, classes] for samples whose labels are hidden. −∞ rules a class out."""

    def untrained_logits(self, samples: Samples) -> np.ndarray:
        """As `logits`, before any training."""
        return np.full((len(samples), self._dataset.classes), -np.inf)

    def state_dict(self) -> dict[str, Any]:
        """All that it carries from one stage to the next."""
        return {"strategy": self.strategy.state_dict(), "weights": self.weights}

    def load_state_dict(self, state: dict[str, Any], context: StageContext) -> None:
        """Become the learner that gave this state, after the stage of `context`."""
        self.strategy.stage_context, self.weights = context, state["weights"]
        self.strategy.load_state_dict(state["strategy"])

    @property
    def _seconds_saved(self) -> float:
        return self._reuse.seconds_saved

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """Work that another trial did counts with the time that it took there."""
        start, saved = time.perf_counter(), self._seconds_saved
        yield
        self._seconds += time.perf_counter() - start + self._seconds_saved - saved

    def _trained_ids(self, chosen: Samples) -> np.ndarray:
        """For the leak audit. What a strategy makes or learns may draw on all it was offered."""
        ids = self._task.audited(chosen).ids
        if "predict" in self._hooks or (ids == "").any():
            offered = self._task.audited(self.strategy.stage_context.offered)
            return np.append(ids[ids != ""], offered.ids)
        return ids

    def _checked_logits(self, logits: Any, samples: Samples, hook: str) -> np.ndarray:
        """What a strategy's hook returned for these samples."""
        logits = np.asarray(logits, np.float64)
        if logits.shape != (wanted := (len(samples), self._dataset.classes)):
            raise ValueError(f"{hook} returned the shape {logits.shape}, and not {wanted}")
        require_finite([logits[~np.isneginf(logits)]], f"a logit that {hook} returned")
        return logits


def selected(strategy: Strategy, context: StageContext) -> Samples:
    """What the strategy chooses to train on, as a copy that it cannot change afterwards."""
    chosen = strategy.select(context.stage, context.offered[:], context.random("select"))
    if not isinstance(chosen, Samples):
        raise TypeError(f"select must return Samples, not {type(chosen).__name__}")
    return chosen[:]


def check_selection(samples: Samples, task: Task, classes: int) -> None:
    """Raise `ValueError` unless the task takes every label, and every weight is finite."""
    labels, weights = samples.labels, samples.weights
    if not labels.shape == weights.shape == (len(samples._places),):
        raise ValueError("the selected samples need one label and one weight each")
    task.check_labels(labels, classes)
    if len(wrong := np.flatnonzero(~(np.abs(weights) <= LARGEST))):
        raise ValueError(f"selected sample {wrong[0]} has the weight {weights[wrong[0]]}")


def require_finite(arrays: list[np.ndarray], what: str) -> None:
    """Raise `DivergedError` unless every number is finite."""
    if not all(np.isfinite(each).all() for each in arrays):
        raise DivergedError(f"{what} is not finite")
