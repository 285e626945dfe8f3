"""How well a ranking places the accounts whose labels it was not shown."""

import numpy as np
from tabulate import tabulate

from cgl.io.transactions.network import NORMAL, PHISHING

Row = dict[str, str | float | None]
SCORES, MODEL_ALONE, NO_MODEL = "the scores", "the model alone", "no model"
_HEADERS = {
    "ranked_by": "Ranked by",
    "accounts": "Held out",
    "phishing": "Phishing",
    "normal": "Normal",
    "auc_normal": "AUC vs\nnormal",
    "auc_unlabelled": "AUC vs\nunlabelled",
    "median_rank": "Median\nrank",
    "in_top_percent": "Phishing\nin top 1%",
    "normal_in_top_percent": "Normal\nin top 1%",
}
_ROUGH_BELOW = 30  # accounts of a class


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
    if len(normal) and len(unlabelled):
        row["normal_in_top_percent"] = float(np.mean(_share_ahead(normal, unlabelled) < 0.01))
    if len(phishing) and len(normal):
        row["auc_normal"] = 1 - float(_share_ahead(phishing, normal).mean())
    return row


def validation_text(rows: list[Row], count: int) -> str:
    """What the command prints: first the fair measure, or that there is none."""
    by_group = sorted(rows, key=lambda row: row["accounts"] != "all")
    table = tabulate(by_group, _HEADERS, floatfmt=".3f", intfmt=",", missingval="-")
    return (
        f"Validation: {_verdict(rows)}\n{table}\n"
        f"The last four columns place held-out accounts among the {count:,} unlabelled ones. They "
        "are no fair measure: whatever sets labelled accounts apart, such as a complete history, "
        f"lifts them. The row '{NO_MODEL}' ranks by that resemblance alone."
    )


def _verdict(rows: list[Row]) -> str:
    whole = {row["ranked_by"]: row for row in rows if row["accounts"] == "all"}
    ours, alone, without = (whole[name]["auc_normal"] for name in (SCORES, MODEL_ALONE, NO_MODEL))
    phishing, normal = (int(whole[SCORES][name] or 0) for name in ("phishing", "normal"))
    if not (isinstance(ours, float) and isinstance(without, float)):
        return (
            f"NO FAIR MEASURE exists, since no account labelled "
            f"{'normal' if phishing else 'phishing'} could be held out. Nothing here shows that "
            "the list tells phishing accounts from normal ones."
        )
    text = (
        f"the fair measure is the AUC of {phishing:,} held-out phishing accounts against "
        f"{normal:,} held-out normal ones, where 0.5 is chance.\nThe scores get {ours:.3f}, a list "
        f"with no model gets {without:.3f}, and the model alone gets {alone:.3f}."
    )
    if round(ours, 3) <= round(without, 3):
        text += " The scores are NO BETTER than a list with no model."
    if min(phishing, normal) < _ROUGH_BELOW:
        text += " So few accounts give only rough figures."
    return text


def _share_ahead(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each score, the share of the others that are higher. A tie counts half."""
    others = np.sort(others)
    behind = np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")
    return 1 - behind / (2 * len(others))
