"""What the reports need to know of one stored trial, from its test split."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cgl.metrics import History


class Metric(NamedTuple):
    """How a metric is named and defined in captions."""

    title: str
    sign: int  # 1 if higher is better, −1 if lower is
    formula: str


_POOLED = "after the last stage, on the test samples of all stages together"
METRICS = {
    "ACC": Metric("Final average accuracy", 1, "the mean of R[T, j] over all stages j"),
    "BWT": Metric("Backward transfer", 1, "the mean of R[T, j] − R[j, j] over j < T"),
    "FM": Metric(
        "Forgetting per sample",
        -1,
        "the share of the test samples classified correctly after one stage that are wrong after "
        "the next, averaged over the steps",
    ),
    "PM": Metric(
        "Mean accuracy along the way",
        1,
        "the plain accuracy on all test samples so far, averaged over the stages",
    ),
    "MaxF": Metric(
        "Max forgetting",
        -1,
        "the mean over j < T of the best R[i, j] with j ≤ i < T, minus R[T, j]",
    ),
    "F1": Metric("F1 score", 1, f"the F1 score of the phishing class {_POOLED}"),
    "ROC-AUC": Metric("Area under the ROC curve", 1, f"the area under the ROC curve {_POOLED}"),
    "AP": Metric("Average precision", 1, f"the average precision of the phishing class {_POOLED}"),
}


@dataclass(frozen=True)
class Measures:
    """A finished trial's test results. Undefined values are NaN."""

    metrics: dict[str, float]
    r: np.ndarray
    variance: np.ndarray  # the binomial sampling variance of each R[T, j]
    one_class_tested: bool
    one_class_predicted: bool

    @classmethod
    def of(cls, scores: pa.Table, predictions: pa.Table, balanced: bool) -> Self:
        """From the trial's parts. `balanced` says that R is the mean recall."""
        from sklearn import metrics  # slow to import, and Ray's workers import this package

        tested = pc.field("split") == "test"
        history = History.of(scores.filter(tested).to_pandas())
        last = predictions.select(["trained", "scored", "split", "label", "predicted", "score"])
        final = last.filter(tested & (pc.field("trained") == len(history.accuracy))).to_pandas()
        label, predicted, score = (final[c].to_numpy() for c in ("label", "predicted", "score"))
        pooled = dict.fromkeys(("F1", "ROC-AUC", "AP"), np.nan)
        if both := label.min() < label.max():
            pooled = {
                "F1": float(metrics.f1_score(label, predicted)),
                "ROC-AUC": float(metrics.roc_auc_score(label, score)),
                "AP": float(metrics.average_precision_score(label, score)),
            }
        return cls(
            metrics=history.final() | pooled,
            r=history.accuracy,
            variance=_variance(final, balanced),
            one_class_tested=not both,
            one_class_predicted=bool(predicted.min() == predicted.max()),
        )


def _variance(final: pd.DataFrame, balanced: bool) -> np.ndarray:
    right = final["label"] == final["predicted"]
    shares = right.groupby([final["scored"], final["label"] * balanced]).agg(["mean", "size"])
    stages = (shares["mean"] * (1 - shares["mean"]) / shares["size"]).groupby(level=0)
    return (stages.sum() / stages.size() ** 2).to_numpy()
