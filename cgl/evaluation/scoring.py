"""The metrics that a benchmark takes of each stage's held-out samples, beside their accuracy."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from cgl.evaluation.predictions import NO_CLASS, Evaluation, joined

#: In place of the stage that samples came from, where those of all stages so far are pooled.
ALL_STAGES = 0


class Metric(NamedTuple):
    """A score of one stage's held-out samples, from 0 to 1, where higher is better.

    Args:
        name: What tables and the option `objective` call its mean over the stages.
        description: A phrase for captions, such as "the mean of the classes' F1 scores".
        function: Takes the [samples] labels and the [samples, classes] probabilities. A model that
            knows no class yet gives zeros. It returns NaN where the score is undefined.
    """

    name: str
    description: str
    function: Callable[[np.ndarray, np.ndarray], float]


class MetricValue(NamedTuple):
    """A row of the stored table `metrics`."""

    trained: int
    scored: int  # the stage that the samples came from. It can be later than `trained`
    split: str
    metric: str
    value: float


def macro_f1(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean of 2 TP / (2 TP + FP + FN) over the classes that are among the labels."""
    return float(_f1_scores(labels, _predicted(probabilities), np.unique(labels)).mean())


def average_precision(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """That of the second of two classes, or else the mean over the classes among the labels."""
    if labels.min() == labels.max():
        return math.nan
    return Ranking.by_class(labels, probabilities).average_precision


def roc_auc(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean over the classes among the labels, each against the rest.

    Samples are ranked by their odds, since probabilities near 1 are rounded into ties.
    """
    if labels.min() == labels.max():
        return math.nan
    areas, least = [], np.finfo(float).tiny
    for label in np.unique(labels):
        own, rest = probabilities[:, label], np.delete(probabilities, label, axis=1).sum(axis=1)
        areas.append(Ranking.of(labels == label, (own + least) / (rest + least)).roc_auc)
    return float(np.mean(areas))


MACRO_F1 = Metric("macro-F1", "the mean of the F1 scores of the classes tested", macro_f1)
CLASSIFICATION = (
    MACRO_F1,
    Metric(
        "mAP",
        "the average precision of the second class where there are two, else its mean over the "
        "classes tested",
        average_precision,
    ),
)


class Ranking(NamedTuple):
    """The positives and the negatives at each threshold, from the highest score to the lowest.

    Ties are treated as in scikit-learn. We do not call its functions, since their checks of the
    input would take most of a report's time.
    """

    hits: np.ndarray  # at each distinct score, the positives
    alarms: np.ndarray  # and the negatives

    @classmethod
    def of(cls, positive: np.ndarray, score: np.ndarray) -> "Ranking":
        """From whether each sample is a positive, and its score."""
        level = np.unique(-score, return_inverse=True)[1]
        return cls(np.bincount(level, positive), np.bincount(level, ~positive))

    @classmethod
    def by_class(cls, labels: np.ndarray, probabilities: np.ndarray) -> "Ranking":
        """A row for each class against the rest, padded with zeros. Metrics are means of the rows.

        This is `of` for all classes at once, which is faster on a sequence's many small sets.
        """
        classes = _classes(labels, probabilities)[:, None]
        order = np.argsort(-probabilities.T[classes[:, 0]], axis=1)
        scores, positive = probabilities[order, classes], (labels[order] == classes).ravel()
        level = np.zeros(order.shape, np.int64)
        np.cumsum(scores[:, 1:] != scores[:, :-1], axis=1, out=level[:, 1:])
        level += np.arange(0, level.size, len(labels))[:, None]
        counts = (np.bincount(level.ravel(), each, level.size) for each in (positive, ~positive))
        return cls(*(each.reshape(level.shape) for each in counts))

    @property
    def average_precision(self) -> float:
        """The mean over the positives of the precision at each one's score."""
        found = self.hits.cumsum(axis=-1)
        precision = found / (found + self.alarms.cumsum(axis=-1))
        return float(np.mean((self.hits * precision).sum(axis=-1) / found[..., -1]))

    @property
    def roc_auc(self) -> float:
        """The chance that a positive scores above a negative, where a tie counts half."""
        found = self.hits.cumsum(axis=-1)
        ordered = (self.alarms * (found - self.hits / 2)).sum(axis=-1)
        return float(np.mean(ordered / (found[..., -1] * self.alarms.sum(axis=-1))))


def pooled_metrics(
    labels: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray
) -> dict[str, float]:
    """The metrics that are taken of the samples of all stages together."""
    found = {"Final": float(np.mean(labels == predicted))}
    if labels.min() == labels.max():
        return found | dict.fromkeys(("F1", "ROC-AUC", "AP"), math.nan)
    ranking = Ranking.by_class(labels, probabilities)
    return found | {
        "F1": float(_f1_scores(labels, predicted, _classes(labels, probabilities)).mean()),
        "ROC-AUC": ranking.roc_auc,
        "AP": ranking.average_precision,
    }


def stage_metrics(evaluations: list[Evaluation], metrics: Sequence[Metric]) -> list[MetricValue]:
    """Each metric of each stage and split, and the pooled ones of the validation samples.

    The test samples' pooled metrics are taken from the stored predictions instead. One of `metrics`
    takes the place of a pooled metric of its name.
    """
    if not evaluations:
        return []
    trained, scored, split, _, y, logits = joined(evaluations)
    probabilities = np.nan_to_num(softmax(logits.astype(np.float64), axis=1))
    found = []
    for name in np.unique(split).tolist():
        rows = np.flatnonzero(split == name)
        for origin in np.unique(scored[rows]).tolist():
            own = rows[scored[rows] == origin]
            for metric in metrics:
                value = float(metric.function(y[own], probabilities[own]))
                if value < 0 or value > 1 + 1e-9:
                    raise ValueError(f"the metric {metric.name} gave {value}, outside of 0 to 1")
                found.append(MetricValue(trained, origin, name, metric.name, value))
    if (own := (split == "val") & (scored <= trained)).any():
        pooled = pooled_metrics(y[own], _predicted(probabilities[own]), probabilities[own])
        for metric in metrics:
            pooled.pop(metric.name, None)
        found += [MetricValue(trained, ALL_STAGES, "val", *each) for each in pooled.items()]
    return found


def _predicted(probabilities: np.ndarray) -> np.ndarray:
    return np.where(probabilities.any(axis=1), probabilities.argmax(axis=1), NO_CLASS)


def _classes(labels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return np.array([1]) if probabilities.shape[1] == 2 else np.unique(labels)


def _f1_scores(labels: np.ndarray, predicted: np.ndarray, classes: np.ndarray) -> np.ndarray:
    positive, called = labels == classes[:, None], predicted == classes[:, None]
    return 2 * (positive & called).sum(axis=1) / (positive.sum(axis=1) + called.sum(axis=1))
