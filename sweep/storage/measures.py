"""What the reports need to know of one stored trial, from its test split."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cgl.evaluation.collapse import Collapse
from cgl.evaluation.detection import measured_values
from cgl.evaluation.metrics import ScoreMatrices, by_metric, next_stage, sequence_metrics
from cgl.evaluation.scoring import pooled_metrics


@dataclass(frozen=True)
class Measures:
    """A finished trial's test results. An undefined metric is NaN, or is absent."""

    metrics: dict[str, float]
    r: np.ndarray
    variance: np.ndarray  # the binomial sampling variance of each R[T, j]
    one_class_tested: bool
    one_class_predicted: bool
    confusion: Counter[tuple[int, int]]  # the last stage's test samples, by label and prediction
    collapse: Collapse = field(default_factory=Collapse)  # the reader of a folder fills it in
    #: By metric and stage, its value before that stage was trained on, where it was scored then.
    ahead: dict[str, dict[int, float]] = field(default_factory=dict)
    #: By such a stage, two rows with a column for each class: its right samples, and all.
    ahead_by_class: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        scores: pa.Table,
        predictions: pa.Table,
        metrics: pa.Table,
        balanced: bool,
        fields: Mapping[str, Any],
    ) -> Self:
        """Compute them from the trial's tables. `balanced` says that R is the mean recall."""
        tested, own = tested_columns(scores), tested_columns(metrics)
        own["value"] = measured_values(own, tested_columns(predictions, "scored", "label"), fields)
        reduced, ahead = sequence_metrics(tested, own), _ahead(tested, own)
        if not len(tested["trained"]):  # it ranks, or its search stopped before the tested stages
            return cls(reduced, np.empty((0, 0)), np.empty(0), False, False, Counter(), ahead=ahead)
        history = ScoreMatrices.of(tested)
        last = predictions.filter(pc.equal(predictions["trained"], len(history.accuracy)))
        columns = tested_columns(last, "scored", "label", "predicted", "probabilities")
        scored, label, predicted, chances = columns.values()
        return cls(
            metrics=pooled_metrics(label, predicted, chances) | reduced,
            r=history.accuracy,
            variance=_variance(scored, label * balanced, label == predicted),
            one_class_tested=bool(label.min() == label.max()),
            one_class_predicted=bool(predicted.min() == predicted.max()),
            confusion=Counter(zip(label.tolist(), predicted.tolist(), strict=True)),
            ahead=ahead,
            ahead_by_class=_ahead_by_class(predictions, chances.shape[1]),
        )


def tested_columns(part: pa.Table, *names: str) -> dict[str, np.ndarray]:
    """These columns of the test split, or else all. A column of lists becomes a matrix."""
    rows = part.select(names or part.column_names).filter(pc.equal(part["split"], "test"))

    def array(column: pa.ChunkedArray) -> np.ndarray:
        if pa.types.is_list(column.type):
            return pc.list_flatten(column).to_numpy().reshape(len(column), -1)
        return column.to_numpy()

    return dict(zip(rows.column_names, map(array, rows.columns), strict=True))


def _ahead(
    scores: dict[str, np.ndarray], metrics: dict[str, np.ndarray]
) -> dict[str, dict[int, float]]:
    found = {"NEXT": next_stage(scores, "accuracy")}
    for name, own in by_metric(metrics):
        found[name] = found[f"{name}-NEXT"] = next_stage(own, "value")
    return found


def _ahead_by_class(predictions: pa.Table, classes: int) -> dict[int, np.ndarray]:
    early = predictions.filter(pc.greater(predictions["scored"], predictions["trained"]))
    scored, label, predicted = tested_columns(early, "scored", "label", "predicted").values()
    found = {}
    for stage in np.unique(scored).tolist():
        own, right = scored == stage, label == predicted
        found[stage] = np.array(
            [np.bincount(label[at], None, classes) for at in (own & right, own)]
        )
    return found


def _variance(scored: np.ndarray, kind: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The binomial variance of each tested stage's accuracy, which is a mean over `kind`."""
    kinds = kind.max() + 1
    groups, group = np.unique(scored * kinds + kind, return_inverse=True)
    size, stage = np.bincount(group), np.unique(groups // kinds, return_inverse=True)[1]
    share = np.bincount(group, right) / size
    return np.bincount(stage, share * (1 - share) / size) / np.bincount(stage) ** 2
