"""The metrics of one batch."""

import numpy as np

from cgl.evaluation.metrics import Columns
from cgl.evaluation.scoring import Ranking

#: By kind of negative: what its metrics' names begin with, and its column in the table `ranks`.
KINDS = {
    "random": ("", "negative_score"),
    "historical": ("historical-", "historical_negative_score"),
    "inductive": ("inductive-", "inductive_negative_score"),
}


def batch_metrics(ranks: Columns) -> dict[str, float]:
    """AP and ROC-AUC against each kind of negative, from a batch's rows of the table `ranks`."""
    found: dict[str, float] = {}
    scores = np.asarray(ranks["score"])
    for prefix, column in KINDS.values():
        curve = Ranking.of(np.repeat([True, False], len(scores)), np.append(scores, ranks[column]))
        found |= {f"{prefix}AP": curve.average_precision, f"{prefix}ROC-AUC": curve.roc_auc}
    return found
