"""Run one trial in this process."""

import json
import math
from collections.abc import Callable, Iterator
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd

from cgl.common.errors import DivergedError
from cgl.evaluation.metrics import accuracy, stage_scores, validation_curve, validation_metrics
from cgl.evaluation.predictions import Outcome
from cgl.learners.gnn.sharing import TrainingStore
from cgl.tasks.dataset import Dataset
from cgl.training.loop import StageSequence
from cgl.training.results import StageResult, add_stage, outcome_of
from sweep.storage.trial import DIVERGED, Record, Trial

_OWN_COLUMNS = ("ACC", "BWT", "FM", "PM")  # the others are in the column `validation` alone


class Report(NamedTuple):
    """What is known after a stage. It holds no test score."""

    metrics: dict[str, float]
    record: Record | None = None  # once the trial is over


def stages_of(
    trial: Trial,
    dataset: Dataset,
    device: str,
    announce: Callable[[int], None] = lambda stage: None,
    store: TrainingStore | None = None,
    cpus: int = 1,
) -> Iterator[Report]:
    """Train a stage for each report. `announce` hears of each stage as it begins."""
    results: list[StageResult] = []
    last = len(dataset)
    if trial.phase == "search" and dataset.search_stages:
        last = dataset.search_stages - 1  # so not even a failure at a tested time sways the search
    try:
        announce(1)
        settings, seed = trial.settings, trial.seed
        for result in StageSequence(dataset, settings, seed, device, store=store, cpus=cpus):
            add_stage(results, result)
            metrics = _metrics(trial, result)
            if result.stage == last:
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
    if outcome.predictions.empty and outcome.metrics.empty:
        return trial.failure("no label for validation has arrived by the end of search_stages")
    scores = _scores(trial, outcome)
    validation = validation_metrics(scores, outcome.metrics)
    defined = {name: value for name, value in validation.items() if not math.isnan(value)}
    row = trial.row(
        status="done",
        **_costs(trial, outcome, device),
        stages_given_away=dataset.stages_given_away,
        test_digest=dataset.test_digest(),
        val_loss=_validation_loss(scores),
        validation=json.dumps(defined),
        **{f"val_{name.lower()}": defined.get(name, math.nan) for name in _OWN_COLUMNS},
    )
    if trial.limits:
        row["validation_curve"] = validation_curve(scores, outcome.metrics)
    tables = {"scores": scores, "predictions": outcome.predictions, "trained": outcome.trained}
    tables |= {"metrics": outcome.metrics, "forward": outcome.forward, "losses": outcome.losses}
    return Record(row, tables | {"ranks": outcome.ranks})


def _validation_loss(scores: pd.DataFrame) -> float:
    """The mean over the validation sets, each as the last model to be scored on it did."""
    if (rows := scores[scores["split"] == "val"]).empty:
        return math.nan
    ahead = rows["scored"] > rows["trained"]
    return rows["loss"][ahead if ahead.any() else rows["trained"] == rows["trained"].max()].mean()


def _pruned(trial: Trial, results: list[StageResult], device: str) -> Record | None:
    """The record of a trial that falls below its limit now. It keeps no test score."""
    if not (trial.limits and len(results) in trial.limits.least):
        return None
    scores = _scores(trial, outcome := outcome_of(results))
    if not trial.limits.stop(so_far := validation_curve(scores, outcome.metrics)):
        return None
    row = trial.row(status="pruned", validation_curve=so_far, **_costs(trial, outcome, device))
    tables = {"scores": scores, "metrics": outcome.metrics}
    tables = {name: table[table["split"] == "val"] for name, table in tables.items()}
    return Record(row, tables | {"losses": outcome.losses})


def _scores(trial: Trial, outcome: Outcome) -> pd.DataFrame:
    return stage_scores(outcome.predictions, balanced=trial.settings.benchmark.balanced)


def _costs(trial: Trial, outcome: Outcome, device: str) -> dict[str, object]:
    names = "train_seconds", "steps", "samples_held", "nodes_held", "bytes_held", "parameters"
    engine = {"engine_reason": trial.settings.engine_reason, "own_optimiser": outcome.own_optimiser}
    return engine | {"device": device} | {name: getattr(outcome, name) for name in names}


def _metrics(trial: Trial, result: StageResult) -> dict[str, float]:
    balanced, row = trial.settings.benchmark.balanced, []
    for found in result.evaluations:
        validation = found.split == "val"
        for origin in np.unique(found.scored[validation]):
            own = validation & (found.scored == origin)
            row.append(accuracy(found.logits[own], found.y[own], balanced))
    metrics = {"stage": result.stage, "train_seconds": result.training.seconds}
    metrics |= {"val_acc": fmean(row)} if row else {}
    ahead = (each for each in result.metrics if each.split == "val" and each.scored > each.trained)
    main = trial.settings.words.main[0]
    metrics |= {f"val_{main.lower()}": each.value for each in ahead if each.metric == main}
    losses = result.training.losses
    return metrics | ({"train_loss": losses[max(losses)]} if losses else {})
