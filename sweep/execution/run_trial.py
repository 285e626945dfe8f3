"""Run one trial in this process."""

from collections.abc import Callable

import numpy as np

from cgl.api.datasets import Dataset
from cgl.errors import DivergedError
from cgl.evaluation.metrics import History, stage_scores
from cgl.evaluation.predictions import Outcome
from cgl.training.loop import run_sequence
from sweep.storage.trial import DIVERGED, Record, Trial


def run_trial(
    trial: Trial,
    dataset: Dataset,
    device: str,
    announce: Callable[[int], None] = lambda stage: None,
) -> Record:
    """Run the trial's sequence, and score it. `announce` hears of each stage as it begins."""
    try:
        outcome = run_sequence(dataset, trial.settings, trial.seed, device, announce)
    except DivergedError as error:
        return trial.failure(f"{DIVERGED}: {error}")
    return record_of(trial, dataset, outcome, device)


def record_of(trial: Trial, dataset: Dataset, outcome: Outcome, device: str) -> Record:
    """What is stored of a sequence that came to its end."""
    scores = stage_scores(outcome.predictions, balanced=trial.settings.balance == "weight")
    validation = History.of(scores[scores["split"] == "val"])
    row = trial.row(
        status="done",
        engine_reason=trial.settings.reason_for_engine(gpu=device != "cpu"),
        device=device,
        train_seconds=outcome.train_seconds,
        steps=outcome.steps,
        samples_held=outcome.samples_held,
        nodes_held=outcome.nodes_held,
        bytes_held=outcome.bytes_held,
        stages_given_away=dataset.stages_given_away,
        exam=dataset.test_digest(),
        val_loss=np.nanmean(validation.loss[-1]),
        **{f"val_{name.lower()}": value for name, value in validation.final().items()},
    )
    tables = {"scores": scores, "predictions": outcome.predictions, "trained": outcome.trained}
    return Record(row, tables)
