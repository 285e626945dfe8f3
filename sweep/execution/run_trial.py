"""Run one trial in this process."""

from collections.abc import Callable, Iterator
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgl.api.datasets import Dataset
from cgl.errors import DivergedError
from cgl.evaluation.metrics import History, accuracy, course, stage_scores
from cgl.evaluation.predictions import Outcome
from cgl.training.loop import StageSequence, add_stage, outcome_of
from cgl.training.stage import StageResult
from sweep.storage.trial import DIVERGED, Record, Trial


class Report(NamedTuple):
    """What is known after a stage. It holds no test score."""

    metrics: dict[str, float]
    record: Record | None = None  # once the trial is over


def stages_of(
    trial: Trial,
    dataset: Dataset,
    device: str,
    announce: Callable[[int], None] = lambda stage: None,
) -> Iterator[Report]:
    """Train a stage for each report. `announce` hears of each stage as it begins."""
    results: list[StageResult] = []
    try:
        announce(1)
        for result in StageSequence(dataset, trial.settings, trial.seed, device):
            add_stage(results, result)
            metrics = _metrics(trial, result)
            if result.stage == len(dataset):
                yield Report(metrics, record_of(trial, dataset, outcome_of(results), device))
            elif pruned := _pruned(trial, results, device):
                yield Report(metrics, pruned)
                return
            else:
                yield Report(metrics)
                announce(result.stage + 1)
    except DivergedError as error:
        yield Report({}, trial.failure(f"{DIVERGED}: {error}"))


def run_trial(trial: Trial, dataset: Dataset, device: str) -> Record:
    """Run the trial's sequence, and score it."""
    return next(each.record for each in stages_of(trial, dataset, device) if each.record)


def record_of(trial: Trial, dataset: Dataset, outcome: Outcome, device: str) -> Record:
    """What is stored of a sequence that came to its end."""
    scores = _scores(trial, outcome)
    validation = History.of(scores[scores["split"] == "val"])
    row = trial.row(
        status="done",
        **_costs(trial, outcome, device),
        stages_given_away=dataset.stages_given_away,
        exam=dataset.test_digest(),
        val_loss=np.nanmean(validation.loss[-1]),
        **{f"val_{name.lower()}": value for name, value in validation.final().items()},
    )
    if trial.limits:
        row["course"] = course(scores)
    tables = {"scores": scores, "predictions": outcome.predictions, "trained": outcome.trained}
    return Record(row, tables | {"forward": outcome.forward, "losses": outcome.losses})


def _pruned(trial: Trial, results: list[StageResult], device: str) -> Record | None:
    """The record of a trial that falls below its limit now. It keeps no test score."""
    if not (trial.limits and len(results) in trial.limits.least):
        return None
    scores = _scores(trial, outcome := outcome_of(results))
    if not trial.limits.stop(so_far := course(scores)):
        return None
    row = trial.row(status="pruned", course=so_far, **_costs(trial, outcome, device))
    return Record(row, {"scores": scores[scores["split"] == "val"], "losses": outcome.losses})


def _scores(trial: Trial, outcome: Outcome) -> pd.DataFrame:
    return stage_scores(outcome.predictions, balanced=trial.settings.benchmark.balanced)


def _costs(trial: Trial, outcome: Outcome, device: str) -> dict[str, object]:
    names = "train_seconds", "steps", "samples_held", "nodes_held", "bytes_held", "parameters"
    engine = {"engine_reason": trial.settings.engine_reason}
    return engine | {"device": device} | {name: getattr(outcome, name) for name in names}


def _metrics(trial: Trial, result: StageResult) -> dict[str, float]:
    balanced, row = trial.settings.benchmark.balanced, []
    for found in result.evaluations:
        validation = found.split == "val"
        for origin in np.unique(found.scored[validation]):
            own = validation & (found.scored == origin)
            row.append(accuracy(found.logits[own], found.y[own], balanced))
    metrics = {"stage": result.stage, "train_seconds": result.seconds}
    metrics |= {"val_acc": fmean(row)} if row else {}
    return metrics | ({"train_loss": result.losses[max(result.losses)]} if result.losses else {})
