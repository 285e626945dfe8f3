"""Every per-trial number again, from `predictions.parquet` alone, with plain loops."""

import numpy as np
import pandas as pd
from sklearn import metrics


def measure(rows, balanced=False):
    """From the test predictions of one trial."""
    last = rows["trained"].max()
    score = metrics.balanced_accuracy_score if balanced else metrics.accuracy_score
    r = {key: score(g["label"], g["predicted"]) for key, g in rows.groupby(["trained", "scored"])}
    right = {
        stage: set(g[g["label"] == g["predicted"]][["scored", "sample"]].itertuples(False, None))
        for stage, g in rows.groupby("trained")
    }
    final, earlier = rows[rows["trained"] == last], range(1, last)
    own = {}
    for name, of in {
        "macro-F1": lambda g: metrics.f1_score(
            g["label"], g["predicted"], labels=g["label"].unique(), average="macro"
        ),
        "mAP": lambda g: metrics.average_precision_score(g["label"], g["score"]),
    }.items():
        m = {(i, j): of(g) for (i, j), g in rows.groupby(["trained", "scored"]) if i in (j, last)}
        own[name] = np.mean([m[last, j] for j in range(1, last + 1)])
        own[f"{name}-BWT"] = np.mean([m[last, j] - m[j, j] for j in earlier])
    return own | {
        "r": r,
        "one_class": {n for n, g in rows.groupby("trained") if len(set(g["predicted"])) == 1},
        "ACC": np.mean([r[last, j] for j in range(1, last + 1)]),
        "BWT": np.mean([r[last, j] - r[j, j] for j in earlier]),
        "FM": np.mean([len(right[i] - right[i + 1]) / len(right[i]) for i in earlier if right[i]]),
        "PM": np.mean([(g["label"] == g["predicted"]).mean() for _, g in rows.groupby("trained")]),
        "MaxF": np.mean([max(r[i, j] for i in range(j, last)) - r[last, j] for j in earlier]),
        "F1": metrics.f1_score(final["label"], final["predicted"]),
        "ROC-AUC": metrics.roc_auc_score(final["label"], final["score"]),
        "AP": metrics.average_precision_score(final["label"], final["score"]),
    }


def recompute(folder):
    """`trials.parquet`, with the metrics of each finished trial as further columns."""
    trials = pd.read_parquet(folder / "trials.parquet").set_index("trial")
    tested = pd.read_parquet(folder / "predictions.parquet", filters=[("split", "==", "test")])
    found = {
        key: measure(rows, trials.loc[key, "balance"] == "weight")
        for key, rows in tested.groupby("trial")
    }
    return trials.join(pd.DataFrame.from_dict(found, orient="index"), how="inner")
