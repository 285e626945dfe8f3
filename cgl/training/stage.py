"""What one stage of a sequence yields, and what the loops of GNNs and reference rows share."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from cgl.api.context import StageContext
from cgl.api.datasets import Dataset
from cgl.api.samples import Samples, Scorer, samples_of
from cgl.api.strategy import Strategy
from cgl.api.terms import State
from cgl.errors import DivergedError
from cgl.evaluation.predictions import Evaluation
from cgl.settings import Settings
from cgl.training.footprint import Footprint


@dataclass(frozen=True)
class StageResult:
    """One stage, trained and then scored on everything that is held out so far."""

    stage: int  # from 1
    evaluations: list[Evaluation]
    state: State  # the weights after it
    trained: np.ndarray  # the ids of the samples that it trained on
    seconds: float  # choosing, training and importances; not scoring or compiling
    steps: int
    samples_held: int  # those that it trained on or kept
    footprint: Footprint | None = None  # None for a reference row, as are the next two
    parameters: int | None = None
    #: The accuracy on this stage's test samples before training on it, and an untrained model's.
    ahead: tuple[float, float] | None = None
    losses: dict[int, float] = field(default_factory=dict)  # by epoch, thinned


def contexts(
    dataset: Dataset, settings: Settings, seed: int, scorer: Scorer | None
) -> Iterator[StageContext]:
    """The context of each stage in turn. The caller fills in its starting weights."""
    step, scope = None, settings.scope
    for stage in range(1, len(dataset) + 1):
        previous, step = step, dataset.step(stage)
        offered = samples_of(dataset.offered(stage, scope, step), scorer)  # type: ignore[arg-type]
        balanced = settings.benchmark.balanced
        yield StageContext(
            stage, dataset.classes, {}, offered, step, previous, balanced, seed, scorer
        )


def selected(strategy: Strategy, context: StageContext) -> Samples:
    """What the strategy chooses to train on, as a copy that it cannot change afterwards."""
    chosen = strategy.select(context.stage, context.offered[:], context.random("select"))
    if not isinstance(chosen, Samples):
        raise TypeError(f"select must return Samples, not {type(chosen).__name__}")
    return chosen[:]


def trained_ids(chosen: Samples, offered: Samples) -> np.ndarray:
    """For the leak audit. A sample that a strategy made may draw on any that it was offered."""
    ids = chosen.ids
    return np.append(ids[ids != ""], offered.ids) if (ids == "").any() else ids


def within_task(logits: np.ndarray, tasks: np.ndarray | None, origins: np.ndarray) -> np.ndarray:
    """The logits, with −∞ for the classes of other stages if the dataset tells samples' stages."""
    return logits if tasks is None else np.where(tasks + 1 == origins[:, None], logits, -np.inf)


def require_finite(arrays: list[np.ndarray], what: str) -> None:
    """Raise `DivergedError` unless every number is finite."""
    if not all(np.isfinite(each).all() for each in arrays):
        raise DivergedError(f"{what} is not finite")
