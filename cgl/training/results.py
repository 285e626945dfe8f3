"""What one stage yields, and how the stages add up to the outcome of a sequence."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import pandas as pd

from cgl.api.terms import State
from cgl.evaluation.predictions import Evaluation, Outcome, first_trained, predictions_of
from cgl.evaluation.scoring import MetricValue
from cgl.learners.base import Training


@dataclass(frozen=True)
class StageResult:
    """One stage, trained and then scored."""

    stage: int  # from 1
    evaluations: list[Evaluation]
    metrics: list[MetricValue]
    state: State  # the weights after it
    training: Training
    #: The accuracy on this stage's test samples before training on it, and an untrained model's.
    ahead: tuple[float, float] | None
    ranks: list[pd.DataFrame]  # rows of the stored table of this name


def add_stage(results: list[StageResult], result: StageResult) -> None:
    """Append it, and free the weights of the stage before, which can be large."""
    if results:
        results[-1] = replace(results[-1], state={})
    results.append(result)


def outcome_of(stages: Iterable[StageResult]) -> Outcome:
    """The predictions and costs of these stages together."""
    results: list[StageResult] = []
    for result in stages:
        add_stage(results, result)
    trainings = [each.training for each in results]
    footprints = [each.footprint for each in trainings if each.footprint is not None]
    ahead = [(each.stage, *each.ahead) for each in results if each.ahead]
    losses = [(each.stage, *point) for each in results for point in each.training.losses.items()]
    metrics = [value for each in results for value in each.metrics]
    ranks = [rows for each in results for rows in each.ranks]
    return Outcome(
        predictions=predictions_of([each for result in results for each in result.evaluations]),
        ranks=pd.concat(ranks, ignore_index=True) if ranks else pd.DataFrame(),
        metrics=pd.DataFrame(metrics, columns=MetricValue._fields),
        train_seconds=sum(each.seconds for each in trainings),
        steps=sum(each.steps for each in trainings),
        samples_held=max(each.samples_held for each in trainings),
        state=results[-1].state,
        trained=first_trained({each.stage: each.training.samples for each in results}),
        nodes_held=max((each.nodes for each in footprints), default=None),
        bytes_held=max((each.bytes for each in footprints), default=None),
        parameters=trainings[-1].parameters,
        own_optimiser=trainings[-1].optimiser,
        forward=pd.DataFrame(ahead, columns=["stage", "before", "untrained"]),
        losses=pd.DataFrame(losses, columns=["stage", "epoch", "loss"]),
    )
