"""How well a ranking places the accounts whose labels it was not shown."""

import numpy as np
from tabulate import tabulate

from cgl.data.transactions.network import NORMAL, PHISHING

Row = dict[str, str | float | None]
_HEADERS = {
    "ranked_by": "Ranked by",
    "accounts": "Held out",
    "phishing": "Phishing",
    "normal": "Normal",
    "median_rank": "Median rank",
    "in_top_percent": "In top 1%",
    "auc_unlabelled": "AUC vs unlabelled",
    "auc_normal": "AUC vs normal",
}


def measured(scores: np.ndarray, labels: np.ndarray, unlabelled: np.ndarray, count: int) -> Row:
    """Of held-out accounts. `unlabelled` has the scores of a sample of all `count` such accounts.

    A rank is the place that one phishing account would take among the unlabelled ones.
    """
    phishing, normal = scores[labels == PHISHING], scores[labels == NORMAL]
    row: Row = dict.fromkeys(list(_HEADERS)[2:])
    row |= {"phishing": len(phishing), "normal": len(normal)}
    if len(phishing) and len(unlabelled):
        ahead = _share_ahead(phishing, unlabelled)
        row["median_rank"] = 1 + round(float(np.median(ahead)) * count)
        row["in_top_percent"] = float(np.mean(ahead < 0.01))
        row["auc_unlabelled"] = 1 - float(ahead.mean())
    if len(phishing) and len(normal):
        row["auc_normal"] = 1 - float(_share_ahead(phishing, normal).mean())
    return row


def validation_text(rows: list[Row], count: int) -> str:
    """What the command prints."""
    table = tabulate(rows, _HEADERS, floatfmt=".3f", intfmt=",", missingval="-")
    return (
        f"Validation: where held-out phishing accounts rank among the {count:,} unlabelled ones.\n"
        f"{table}\n"
        "If only labelled accounts have complete histories, that alone lifts them above the "
        "unlabelled ones. The last column is free of that."
    )


def _share_ahead(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each score, the share of the others that are higher. A tie counts half."""
    others = np.sort(others)
    behind = np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")
    return 1 - behind / (2 * len(others))
