"""The one loop over stages."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from cgl.api.datasets import Dataset
from cgl.engines.modes import deterministic, one_fast_thread
from cgl.errors import DivergedError
from cgl.evaluation.predictions import Outcome, first_trained, predictions_of
from cgl.settings import Settings
from cgl.training.references import ReferenceTrainer
from cgl.training.stage import StageResult, contexts
from cgl.training.trainer import Trainer


def train_stages(
    dataset: Dataset, settings: Settings, seed: int, device: str = "cpu"
) -> Iterator[StageResult]:
    """Train and score one stage at a time, so that the caller can report or stop after each.

    Raises `DivergedError` if a number stops being finite.
    """
    settings = settings.with_engine(gpu=device != "cpu")
    trainer = (
        ReferenceTrainer(dataset, settings, seed)
        if settings.is_reference
        else Trainer(dataset, settings, seed, device)
    )
    for context in contexts(dataset, settings, seed, trainer.scorer):
        with (
            one_fast_thread(),
            deterministic(settings.deterministic),
            np.errstate(over="ignore", invalid="ignore"),
        ):
            try:
                result = trainer.run(context)
            except DivergedError as error:
                raise DivergedError(f"stage {context.stage}: {error}") from None
        yield result


def outcome_of(stages: Iterable[StageResult]) -> Outcome:
    """The predictions and costs of these stages together."""
    results = list(stages)
    footprints = [each.footprint for each in results if each.footprint is not None]
    return Outcome(
        predictions_of([each for result in results for each in result.evaluations]),
        sum(each.seconds for each in results),
        sum(each.steps for each in results),
        max(each.samples_held for each in results),
        results[-1].state,
        first_trained({each.stage: each.trained for each in results}),
        max((each.nodes for each in footprints), default=None),
        max((each.bytes for each in footprints), default=None),
    )


def run_sequence(
    dataset: Dataset,
    settings: Settings,
    seed: int,
    device: str = "cpu",
    announce: Callable[[int], None] = lambda stage: None,
) -> Outcome:
    """Train through all stages. `announce` hears of each one as it begins."""
    results = []
    announce(1)
    for result in train_stages(dataset, settings, seed, device):
        results.append(result)
        if result.stage < len(dataset):
            announce(result.stage + 1)
    return outcome_of(results)
