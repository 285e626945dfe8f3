"""The one loop over stages."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd

from cgl.api.datasets import Dataset
from cgl.api.samples import SampleSet
from cgl.engines.modes import deterministic, one_fast_thread
from cgl.errors import DivergedError
from cgl.evaluation.predictions import Outcome, first_trained, predictions_of
from cgl.models import seeded
from cgl.randomness import subseed
from cgl.settings import Settings
from cgl.training.references import ReferenceTrainer
from cgl.training.stage import StageResult, contexts
from cgl.training.trainer import Trainer

_LARGE_FEATURE = 1e3


class StageSequence:
    """One trial's way through the stages. Iterate over it, and it trains one stage at a time.

    So its caller can report or stop after each. Raises `DivergedError` if a number stops being
    finite.
    """

    def __init__(
        self, dataset: Dataset, settings: Settings, seed: int, device: str = "cpu"
    ) -> None:
        if settings.on_gpu is None:
            settings = settings.settled(device != "cpu", dataset.most_edges)
        self._dataset, self._settings, self._seed, self._device = dataset, settings, seed, device
        self._trainer = (
            ReferenceTrainer(dataset, settings, seed)
            if settings.strategy.is_reference
            else Trainer(dataset, settings, seed, device)
        )
        self._contexts = contexts(dataset, settings, seed, self._trainer.scorer)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> StageResult:
        context = next(self._contexts)
        with self._modes("stage", context.stage):
            try:
                return self._trainer.run(context)
            except DivergedError as error:
                cause = _large_features(self._dataset.largest_feature(context.stage))
                raise DivergedError(f"stage {context.stage}: {error}{cause}") from None
            except StopIteration as error:  # the caller would take it for the last stage's end
                failure = RuntimeError(f"stage {context.stage} raised StopIteration")
                raise failure.with_traceback(error.__traceback__) from error

    def logits(self, samples: SampleSet) -> np.ndarray:
        """[samples, classes] under the weights after the last stage trained."""
        with self._modes("scoring"):
            return self._trainer.logits(samples)

    @contextmanager
    def _modes(self, *purpose: str | int) -> Iterator[None]:
        with (
            one_fast_thread(),
            deterministic(self._settings.training.deterministic and self._device != "cpu"),
            seeded(subseed(self._seed, "torch", *purpose), self._device),  # for hooks that draw
            np.errstate(over="ignore", invalid="ignore"),
        ):
            yield


def _large_features(largest: float) -> str:
    """A sentence for an error, if the size of the features is its likely cause."""
    if largest < _LARGE_FEATURE:
        return ""
    return (
        f". The likely cause is that the features reach {largest:.3g}. Scale them, with "
        "features = log for transactions or auto_scale = true for nodes"
    )


def add_stage(results: list[StageResult], result: StageResult) -> None:
    """Append it, and free the weights of the stage before, which can be large."""
    results[-1:] = [*(replace(each, state={}) for each in results[-1:]), result]


def outcome_of(stages: Iterable[StageResult]) -> Outcome:
    """The predictions and costs of these stages together."""
    results: list[StageResult] = []
    for result in stages:
        add_stage(results, result)
    footprints = [each.footprint for each in results if each.footprint is not None]
    ahead = [(each.stage, *each.ahead) for each in results if each.ahead]
    losses = [(each.stage, *point) for each in results for point in each.losses.items()]
    return Outcome(
        predictions_of([each for result in results for each in result.evaluations]),
        sum(each.seconds for each in results),
        sum(each.steps for each in results),
        max(each.samples_held for each in results),
        results[-1].state,
        first_trained({each.stage: each.trained for each in results}),
        max((each.nodes for each in footprints), default=None),
        max((each.bytes for each in footprints), default=None),
        results[-1].parameters,
        pd.DataFrame(ahead, columns=["stage", "before", "untrained"]),
        pd.DataFrame(losses, columns=["stage", "epoch", "loss"]),
    )


def run_sequence(dataset: Dataset, settings: Settings, seed: int, device: str = "cpu") -> Outcome:
    """Train through all stages."""
    return outcome_of(StageSequence(dataset, settings, seed, device))
