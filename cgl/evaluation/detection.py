"""How well a detector would work where the second class has its real, small share.

The negatives are reweighted until the positives have that share. Samples of equal score are
flagged together, so a tie never counts in the detector's favour.
"""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from cgl.evaluation.scoring import Metric, Ranking

_STEPS = 10  # a precision is measured if one negative weighs at most a tenth of what it counts


def at_real_share(labels: np.ndarray, probabilities: np.ndarray, share: float) -> Ranking:
    """The ranking, with negatives weighted to give the positives this share, unless it is 0."""
    hits, alarms = Ranking.of(labels == 1, probabilities[:, 1])
    weight = hits.sum() * (1 - share) / (share * alarms.sum()) if share else 1
    return Ranking(hits, alarms * weight)


def average_precision(labels: np.ndarray, probabilities: np.ndarray, share: float) -> float:
    """As scikit-learn's `average_precision_score`, with the weights of `at_real_share`."""
    if labels.min() == labels.max():
        return math.nan
    return at_real_share(labels, probabilities, share).average_precision


def fewest_negatives(rate: float) -> int:
    """The negatives that it takes to measure this false-alarm rate: enough to allow one alarm."""
    return math.ceil(round(1 / rate, 9))


def recall_at_rate(labels: np.ndarray, probabilities: np.ndarray, rate: float) -> float:
    """The best recall of any threshold that flags at most this share of the negatives."""
    if labels.min() == labels.max() or np.sum(labels != 1) < fewest_negatives(rate):
        return math.nan
    hits, alarms = Ranking.of(labels == 1, probabilities[:, 1])
    allowed = alarms.cumsum() / alarms.sum() <= rate
    return float(hits[allowed].sum() / hits.sum())


def precision_at_top(labels: np.ndarray, probabilities: np.ndarray, share: float, k: int) -> float:
    """The share of positives among the first k by weight. A tie at the border counts in part."""
    if labels.min() == labels.max():
        return math.nan
    hits, alarms = at_real_share(labels, probabilities, share)
    flagged, found = np.append(0, np.cumsum(hits + alarms)), np.append(0, np.cumsum(hits))
    top = min(k, flagged[-1])
    return float(np.interp(top, flagged, found) / top)


def negatives_needed(positives: int, share: float, k: int) -> dict[str, int]:
    """By the name of each precision, how many negatives it takes to measure at the real share.

    With fewer, one negative stands for very many accounts. All positives above the first negative
    then count as found without a false alarm, and the precision comes out far too high.
    """
    real = positives * (1 - share) / share if share else 0
    return {
        name: math.ceil(round(real / max(counted / _STEPS, 1), 9))
        for name, counted in (("real-AP", positives), ("Precision", k))
    }


def measured_values(
    metrics: Mapping[str, np.ndarray], tested: Mapping[str, np.ndarray], fields: Mapping[str, Any]
) -> np.ndarray:
    """The column `value` of a trial's test metrics, with NaN for precisions that were not measured.

    `tested` has the columns `scored` and `label` of its predictions, and `fields` its settings.
    The stored values stay as they are, since a search can still rank its settings by them.
    """
    values = metrics["value"].copy()
    if not (fields.get("phishing_share") and fields.get("top_k")):
        return values
    for stage in np.unique(metrics["scored"][metrics["metric"] == "real-AP"]):
        by_class = np.bincount(tested["label"][tested["scored"] == stage], minlength=2)
        needed = negatives_needed(by_class[1], fields["phishing_share"], fields["top_k"])
        too_few = [name for name, count in needed.items() if by_class[0] < count]
        values[(metrics["scored"] == stage) & np.isin(metrics["metric"], too_few)] = np.nan
    return values


def detection_metrics(share: float, rate: float, k: int) -> tuple[Metric, ...]:
    """For the fields `phishing_share`, `false_alarm_rate` and `top_k`."""
    real = (
        "with the negatives reweighted so that phishing has the share phishing_share, and nothing "
        "for a stage with too few negatives to measure that"
    )
    return (
        Metric(
            "real-AP", f"the average precision, {real}", partial(average_precision, share=share)
        ),
        Metric(
            "Recall",
            "the share of phishing that is found while at most the share false_alarm_rate of the "
            "negatives is flagged, and nothing for a stage with too few negatives to measure that",
            partial(recall_at_rate, rate=rate),
        ),
        Metric(
            "Precision",
            f"the precision among the top_k accounts with the highest scores, {real}",
            partial(precision_at_top, share=share, k=k),
        ),
    )
