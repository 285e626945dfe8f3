"""The metrics of one stage's ranked targets."""

import math

import numpy as np

from cgl.evaluation.metrics import Columns
from cgl.evaluation.scoring import Ranking

_PLAIN = {
    "MRR": "the mean of 1 / rank",
    "Hits@k": "the share of the targets among the first k = hits_k, over all orders of ties",
    "AP": "the average precision of the targets beside one random rival each",
    "ROC-AUC": "the chance that a target scores above one of those rivals, where a tie counts half",
}
#: What each one is, by its name.
DESCRIPTIONS = (
    _PLAIN
    | {
        f"historical-{name}": f"{name} against historical rivals, for the targets that have any"
        for name in _PLAIN
    }
    | {
        "new-MRR": "MRR for the targets whose two ends have never had an edge",
        "new-only-MRR": "new-MRR against only the rivals that the source has had no edge with",
        "repeated-MRR": "MRR for the targets whose two ends have had an edge",
    }
)


def link_metrics(ranks: Columns, k: int) -> dict[str, float]:
    """From one evaluation's rows of the table `ranks`. Targets with no rival are left out.

    A metric of no target is NaN.
    """
    found: dict[str, float] = {}
    for prefix, column in (("", ""), ("historical-", "historical_")):
        rank = np.asarray(ranks[f"{column}rank"], np.float64)
        has_rivals = ~np.isnan(rank)
        scores = np.column_stack([ranks["score"], ranks[f"{column}negative_score"]])[has_rivals]
        ties = np.asarray(ranks[f"{column}ties"], np.float64)[has_rivals]
        values = _against(rank[has_rivals], ties, scores, k)
        found |= {prefix + name: value for name, value in zip(_PLAIN, values, strict=True)}
    rank, repeated = np.asarray(ranks["rank"]), np.asarray(ranks["repeated"])
    subsets = rank[~repeated], np.asarray(ranks["new_rank"]), rank[repeated]
    for name, own in zip(("new-MRR", "new-only-MRR", "repeated-MRR"), subsets, strict=True):
        own = own[~np.isnan(own)].astype(np.float64)
        found[name] = float(np.mean(1 / own)) if len(own) else math.nan
    return found


def _against(rank: np.ndarray, ties: np.ndarray, scores: np.ndarray, k: int) -> list[float]:
    """`scores` has each target's own, beside that of its negative."""
    if not len(rank):
        return [math.nan] * len(_PLAIN)
    curve = Ranking.of(np.tile([True, False], len(rank)), scores.ravel())
    hits = np.clip((k + 1 - rank + ties / 2) / (ties + 1), 0, 1)
    hits = np.where(np.isnan(ties), rank <= k, hits)  # older trials did not store their ties
    means = float(np.mean(1 / rank)), float(np.mean(hits))
    return [*means, curve.average_precision, curve.roc_auc]
