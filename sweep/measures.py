"""What the reports need to know of one stored trial, from its test split."""

from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cgl.collapse import Collapse
from cgl.metrics import History


class Metric(NamedTuple):
    """How a metric is named and defined in captions."""

    title: str
    sign: int  # 1 if higher is better, −1 if lower is
    formula: str
    least: int = 0  # the lowest possible value; the highest is 1


_POOLED = "after the last stage, on the test samples of all stages together"
_PHISHING = {
    "ACC": Metric("Final average accuracy", 1, "the mean of R[T, j] over all stages j"),
    "BWT": Metric("Backward transfer", 1, "the mean of R[T, j] − R[j, j] over j < T", -1),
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
        -1,
    ),
    "F1": Metric("F1 score", 1, f"the F1 score of the phishing class {_POOLED}"),
    "ROC-AUC": Metric("Area under the ROC curve", 1, f"the area under the ROC curve {_POOLED}"),
    "AP": Metric("Average precision", 1, f"the average precision of the phishing class {_POOLED}"),
}
_OF_CLASSES = (
    "on the test nodes after the last stage: of the second class where there are two, else the "
    "mean over the classes tested, each against the rest"
)
_ON_NODES = {
    "ACC": "the mean of R[T, j] over the stages j that have test nodes left",
    "PM": "the accuracy on all test nodes present in a stage, averaged over the stages",
    "FM": "the share of the test nodes classified correctly after one stage that are wrong after "
    "the next, averaged over the steps",
    "F1": f"the F1 score {_OF_CLASSES}",
    "ROC-AUC": f"the area under the ROC curve {_OF_CLASSES}",
    "AP": f"the average precision {_OF_CLASSES}",
}
#: The metrics of each benchmark. That of nodes has all names.
METRICS = {
    "phishing": _PHISHING,
    "nodes": {n: m._replace(formula=_ON_NODES.get(n, m.formula)) for n, m in _PHISHING.items()}
    | {"Final": Metric("Final accuracy", 1, "the accuracy on all test nodes of the last stage")},
}


@dataclass(frozen=True)
class Measures:
    """A finished trial's test results. Undefined values are NaN."""

    metrics: dict[str, float]
    r: np.ndarray
    variance: np.ndarray  # the binomial sampling variance of each R[T, j]
    one_class_tested: bool
    one_class_predicted: bool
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
