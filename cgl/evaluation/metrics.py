"""Pure functions from a trial's predictions to its metrics. docs/metrics.md defines them.

R[i, j] is the score on stage j's held-out samples after training on stage i. Arrays count stages
from 0 and hold NaN wherever a value is undefined. On a stream that includes each group with no
held-out node, which means leave out.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

_EXAM = ["trained", "scored", "split"]


def stage_scores(predictions: pd.DataFrame, balanced: bool) -> pd.DataFrame:
    """One row for each entry of R, in each split. `balanced` makes R the mean recall.

    `forgotten` counts the samples that were right one stage earlier and are wrong now.
    """
    rows = predictions.assign(correct=predictions["label"] == predictions["predicted"])
    rows = rows.sort_values("trained", kind="stable")
    was_correct = rows.groupby(["scored", "split", "sample"])["correct"].shift(fill_value=False)
    rows["forgotten"] = was_correct & ~rows["correct"]
    classes = rows.groupby([*_EXAM, "label"]) if balanced else rows.groupby(_EXAM)
    means = classes[["correct", "loss"]].mean().groupby(_EXAM).mean()
    exams = rows.groupby(_EXAM)
    counts = exams[["correct", "forgotten"]].sum()
    return counts.assign(
        n=exams.size(), accuracy=means["correct"], loss=means["loss"]
    ).reset_index()


def accuracy(logits: np.ndarray, y: np.ndarray, balanced: bool) -> float:
    """One entry of R, straight from [samples, classes] logits. A row of −∞ predicts nothing."""
    right = (logits.argmax(axis=1) == y) & ~np.isneginf(logits).all(axis=1)
    return float(np.average(right, weights=1 / np.bincount(y)[y] if balanced else None))


@dataclass(frozen=True)
class History:
    """The `stage_scores` of one trial and one split, as [trained, scored] matrices."""

    accuracy: np.ndarray  # R
    n: np.ndarray
    correct: np.ndarray
    forgotten: np.ndarray
    loss: np.ndarray

    @classmethod
    def of(cls, scores: pd.DataFrame | dict[str, np.ndarray]) -> Self:
        """From the rows of one split."""
        trained, scored = np.asarray(scores["trained"]) - 1, np.asarray(scores["scored"]) - 1
        names = list(cls.__dataclass_fields__)
        matrices = np.full((len(names), trained.max() + 1, trained.max() + 1), np.nan)
        for matrix, name in zip(matrices, names, strict=True):
            matrix[trained, scored] = scores[name]
        return cls(*matrices)

    def final(self) -> dict[str, float]:
        """The metrics of the whole sequence."""
        correct = np.nansum(self.correct, axis=1)
        steps = correct[:-1] > 0
        scored = np.nansum(self.n, axis=1)
        return {
            "ACC": float(acc(self.accuracy)[-1]),
            "BWT": float(bwt(self.accuracy)[-1]),
            "FM": _mean(np.nansum(self.forgotten, axis=1)[1:][steps] / correct[:-1][steps]),
            "PM": _mean(correct[scored > 0] / scored[scored > 0]),
            "MaxF": max_forgetting(self.accuracy),
        }


def course(scores: pd.DataFrame) -> list[dict[str, float]]:
    """The validation metrics after each stage, as if the sequence had ended there."""
    stages, scores = scores["trained"].max(), scores[scores["split"] == "val"]
    nothing = dict.fromkeys(("ACC", "BWT", "FM", "PM", "MaxF"), np.nan)
    so_far = (scores[scores["trained"] <= stage] for stage in range(1, stages + 1))
    return [History.of(each).final() if len(each) else nothing for each in so_far]


def acc(r: np.ndarray) -> np.ndarray:
    """ACC_n = the mean of R[n, j] over j ≤ n, for every n."""
    return _row_means(r, 0)


def bwt(r: np.ndarray) -> np.ndarray:
    """BWT_n = the mean of R[n, j] − R[j, j] over j < n, for every n."""
    return _row_means(r - r.diagonal(), -1)


def max_forgetting(r: np.ndarray) -> float:
    """The mean over j < T of R's best value on j before the last stage T, minus R[T, j]."""
    return _mean(np.array([r[j:-1, j].max() - r[-1, j] for j in range(len(r) - 1)]))


def _row_means(matrix: np.ndarray, diagonal: int) -> np.ndarray:
    defined = np.tril(~np.isnan(matrix), diagonal)
    counts = defined.sum(axis=1)
    return np.where(defined, matrix, 0).sum(axis=1) / np.where(counts, counts, np.nan)


def _mean(values: np.ndarray) -> float:
    values = values[~np.isnan(values)]
    return float(values.mean()) if len(values) else np.nan
