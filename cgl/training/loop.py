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
from cgl.settings import Settings
from cgl.training.references import ReferenceTrainer
from cgl.training.stage import StageResult, contexts
from cgl.training.trainer import Trainer


class Sequence:
    """One trial's way through the stages. Iterate over it, and it trains one stage at a time.

    So its caller can report or stop after each. Raises `DivergedError` if a number stops being
    finite.
    """

    def __init__(
        self, dataset: Dataset, settings: Settings, seed: int, device: str = "cpu"
    ) -> None:
        self._settings = settings = settings.with_engine(gpu=device != "cpu")
        self._trainer = (
            ReferenceTrainer(dataset, settings, seed)
            if settings.is_reference
            else Trainer(dataset, settings, seed, device)
        )
        self._contexts = contexts(dataset, settings, seed, self._trainer.scorer)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> StageResult:
        context = next(self._contexts)
        with self._modes():
            try:
                return self._trainer.run(context)
            except DivergedError as error:
                raise DivergedError(f"stage {context.stage}: {error}") from None

    def logits(self, samples: SampleSet) -> np.ndarray:
        """[samples, classes] under the weights after the last stage trained."""
        with self._modes():
            return self._trainer.logits(samples)

    @contextmanager
    def _modes(self) -> Iterator[None]:
        with (
            one_fast_thread(),
            deterministic(self._settings.deterministic),
            np.errstate(over="ignore", invalid="ignore"),
        ):
            yield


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
    return outcome_of(Sequence(dataset, settings, seed, device))
