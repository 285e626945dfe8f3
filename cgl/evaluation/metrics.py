"""From a trial's predictions to its metrics. definitions.py has their titles and formulas.

R[i, j] is the score on stage j's held-out samples after training on stage i. Arrays count stages
from 0 and hold NaN wherever a value is undefined, such as for a stage of a stream that has no
held-out node. A mean skips those entries. A stage can also be scored before it is trained on: NEXT
and AUT are taken of those entries, and every other metric leaves them out.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from cgl.evaluation.scoring import ALL_STAGES

#: Some columns of a stored table.
Columns: TypeAlias = pd.DataFrame | dict[str, np.ndarray]
_TEST_SET = ["trained", "scored", "split"]


def stage_scores(predictions: pd.DataFrame, balanced: bool) -> pd.DataFrame:
    """One row for each entry of R, in each split. `balanced` makes R the mean recall.

    `forgotten` counts the samples that were right one stage earlier and are wrong now.
    """
    if predictions.empty:  # where samples are ranked, and none is classified
        return pd.DataFrame(columns=[*_TEST_SET, *ScoreMatrices.__dataclass_fields__])
    rows = predictions.assign(correct=predictions["label"] == predictions["predicted"])
    rows = rows.sort_values("trained", kind="stable")
    was_correct = rows.groupby(["scored", "split", "sample"])["correct"].shift(fill_value=False)
    rows["forgotten"] = was_correct & ~rows["correct"] & (rows["trained"] > rows["scored"])
    classes = rows.groupby([*_TEST_SET, "label"]) if balanced else rows.groupby(_TEST_SET)
    means = classes[["correct", "loss"]].mean().groupby(_TEST_SET).mean()
    sets = rows.groupby(_TEST_SET)
    counts = sets[["correct", "forgotten"]].sum()
    return counts.assign(n=sets.size(), accuracy=means["correct"], loss=means["loss"]).reset_index()


def accuracy(logits: np.ndarray, y: np.ndarray, balanced: bool) -> float:
    """One entry of R, straight from [samples, classes] logits. A row of −∞ predicts nothing."""
    right = (logits.argmax(axis=1) == y) & ~np.isneginf(logits).all(axis=1)
    return float(np.average(right, weights=1 / np.bincount(y)[y] if balanced else None))


@dataclass(frozen=True)
class ScoreMatrices:
    """The `stage_scores` of one trial and one split, as [trained, scored] matrices."""

    accuracy: np.ndarray  # R
    n: np.ndarray
    correct: np.ndarray
    forgotten: np.ndarray
    loss: np.ndarray

    @classmethod
    def of(cls, scores: Columns) -> Self:
        """From the rows of one split."""
        return cls(*(_matrix(scores, name) for name in cls.__dataclass_fields__))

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


def sequence_metrics(scores: Columns, metrics: Columns) -> dict[str, float]:
    """The metrics of a whole sequence, from one split's rows of the tables `scores` and `metrics`.

    A metric's plain name is its mean on the next stage if it is taken there, and else its mean
    after the last stage.
    """
    found = {}
    if len(scores["trained"]):
        found = ScoreMatrices.of(scores).final() | _next_and_aut(scores, "accuracy")
    for name, own in by_metric(metrics):
        if own["scored"][0] == ALL_STAGES:
            found[name] = float(own["value"][own["trained"].argmax()])
            continue
        matrix = _matrix(own, "value")
        reduced = {"BWT": float(bwt(matrix)[-1])} | _next_and_aut(own, "value")
        looks_ahead = (own["scored"] > own["trained"]).any()
        found[name] = reduced.get("NEXT", math.nan) if looks_ahead else float(acc(matrix)[-1])
        found |= {f"{name}-{reduction}": value for reduction, value in reduced.items()}
    return found


def by_metric(metrics: Columns) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    """Each metric's name, and its rows of the table `metrics`."""
    columns = {name: np.asarray(metrics[name]) for name in ("trained", "scored", "value")}
    names = np.asarray(metrics["metric"])
    for name in dict.fromkeys(names):
        yield name, {column: values[names == name] for column, values in columns.items()}


def validation_metrics(
    scores: pd.DataFrame, metrics: pd.DataFrame, stage: float = math.inf
) -> dict[str, float]:
    """The metrics of the validation samples, as if the sequence had ended after `stage`."""
    so_far = (t[(t["split"] == "val") & (t["trained"] <= stage)] for t in (scores, metrics))
    return sequence_metrics(*so_far)


def validation_curve(scores: pd.DataFrame, metrics: pd.DataFrame) -> list[dict[str, float]]:
    """The validation metrics after each stage."""
    stages = range(1, (scores if len(scores) else metrics)["trained"].to_numpy().max(initial=0) + 1)
    return [validation_metrics(scores, metrics, stage) for stage in stages]


def next_stage(rows: Columns, column: str) -> dict[int, float]:
    """By stage, the value that it had just before it was trained on, where it was scored then."""
    trained, scored, values = (np.asarray(rows[name]) for name in ("trained", "scored", column))
    ahead = (scored == trained + 1) & ~np.isnan(values)
    return dict(sorted(zip(scored[ahead].tolist(), values[ahead].tolist(), strict=True)))


def _next_and_aut(rows: Columns, column: str) -> dict[str, float]:
    """AUT (Pendlebury et al., 2019) is the mean over neighbouring stages of their mean value."""
    values = np.array(list(next_stage(rows, column).values()))
    if not len(values):
        return {}
    return {"NEXT": _mean(values), "AUT": _mean((values[:-1] + values[1:]) / 2)}


def _matrix(rows: Columns, column: str) -> np.ndarray:
    """[trained, scored], without the stages that were scored ahead of their training."""
    trained, scored = np.asarray(rows["trained"]) - 1, np.asarray(rows["scored"]) - 1
    matrix, past = np.full((trained.max() + 1,) * 2, np.nan), scored <= trained
    matrix[trained[past], scored[past]] = np.asarray(rows[column])[past]
    return matrix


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
