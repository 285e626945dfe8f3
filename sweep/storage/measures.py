"""What the reports need to know of one stored trial, from its test split."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cgl.evaluation.collapse import Collapse
from cgl.evaluation.metrics import History


@dataclass(frozen=True)
class Measures:
    """A finished trial's test results. Undefined values are NaN."""

    metrics: dict[str, float]
    r: np.ndarray
    variance: np.ndarray  # the binomial sampling variance of each R[T, j]
    one_class_tested: bool
    one_class_predicted: bool
    confusion: pd.Series  # the count of the last stage's test samples, by label and prediction
    collapse: Collapse = field(default_factory=Collapse)  # the reader of a folder fills it in

    @classmethod
    def of(cls, scores: pa.Table, predictions: pa.Table, balanced: bool) -> Self:
        """From the trial's parts. `balanced` says that R is the mean recall."""
        tested = pc.field("split") == "test"
        history = History.of(scores.filter(tested).to_pandas())
        last = predictions.filter(tested & (pc.field("trained") == len(history.accuracy)))
        final = last.select(["scored", "label", "predicted"]).to_pandas()
        label, predicted = final["label"].to_numpy(), final["predicted"].to_numpy()
        pooled = dict.fromkeys(("F1", "ROC-AUC", "AP"), np.nan)
        if both := label.min() < label.max():
            chances = pc.list_flatten(last["probabilities"]).to_numpy().reshape(len(label), -1)
            pooled = _by_class(label, predicted, chances)
        return cls(
            metrics=history.final() | pooled | {"Final": float(np.mean(label == predicted))},
            r=history.accuracy,
            variance=_variance(final, balanced),
            one_class_tested=not both,
            one_class_predicted=bool(predicted.min() == predicted.max()),
            confusion=final.value_counts(["label", "predicted"], sort=False),
        )


def _by_class(label: np.ndarray, predicted: np.ndarray, chances: np.ndarray) -> dict[str, float]:
    from sklearn import metrics  # slow to import, and Ray's workers import this package

    classes = [1] if chances.shape[1] == 2 else np.unique(label)
    return {
        "F1": float(metrics.f1_score(label, predicted, labels=classes, average="macro")),
        "ROC-AUC": fmean(metrics.roc_auc_score(label == c, chances[:, c]) for c in classes),
        "AP": fmean(metrics.average_precision_score(label == c, chances[:, c]) for c in classes),
    }


def _variance(final: pd.DataFrame, balanced: bool) -> np.ndarray:
    right = final["label"] == final["predicted"]
    shares = right.groupby([final["scored"], final["label"] * balanced]).agg(["mean", "size"])
    stages = (shares["mean"] * (1 - shares["mean"]) / shares["size"]).groupby(level=0)
    return (stages.sum() / stages.size() ** 2).to_numpy()
