"""What a sequence produces."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from cgl.benchmarks.nodes import NodeDataset
from cgl.lesson import State

HELD_OUT = ("val", "test")
#: The prediction of a model that has not yet trained on any class.
NO_CLASS = -1
#: Stands in for a probability of 0, so that the loss stays finite.
LEAST_CHANCE = 1e-12


class Exam(NamedTuple):
    """Held-out samples, as the model of one stage judged them."""

    trained: int
    scored: int | np.ndarray  # the stage that they, or each of them, came from
    split: str
    names: np.ndarray
    y: np.ndarray
    logits: np.ndarray

    @classmethod
    def of_nodes(
        cls, dataset: NodeDataset, stage: int, split: str, nodes: np.ndarray, logits: np.ndarray
    ) -> "Exam":
        """A node belongs to the stage in which it first appeared."""
        origin = dataset.lives[0, nodes] + 1
        return cls(stage, origin, split, dataset.names[nodes], dataset.label[nodes], logits)


@dataclass(frozen=True)
class Outcome:
    """The predictions of one sequence, and what they cost."""

    predictions: pd.DataFrame  # as `predictions_of` gives them
    train_seconds: float  # choosing, training and importances; not scoring or compiling
    steps: int
    samples_held: int  # the most that any stage trained on or kept
    state: State  # the final weights
    trained: pd.DataFrame  # as `first_trained` gives it


def first_trained(names: dict[int, np.ndarray]) -> pd.DataFrame:
    """One row for each `sample` that was trained on, with the first `stage` that did so."""
    stages = np.repeat(np.array(list(names), np.int64), [len(each) for each in names.values()])
    samples = np.concatenate([np.empty(0, str), *names.values()])
    return pd.DataFrame({"stage": stages, "sample": samples}).drop_duplicates("sample")


def predictions_of(exams: list[Exam]) -> pd.DataFrame:
    """One row for each sample of each exam."""
    last = exams[-1].trained
    parts = [_columns(exam, exam.trained == last) for exam in exams if len(exam.y)]
    return pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})


def _columns(exam: Exam, final: bool) -> dict[str, np.ndarray]:
    count, classes = exam.logits.shape
    untrained = np.isneginf(exam.logits).all()
    logits = np.zeros((count, classes)) if untrained else exam.logits.astype(np.float64)
    log_p = log_softmax(logits, axis=1)
    chances = np.exp(log_p)
    # With many classes, the whole rows of every stage would take gigabytes.
    rows = chances.tolist() if classes == 2 or final else [None] * count
    return {
        "trained": np.full(count, exam.trained),
        "scored": np.broadcast_to(exam.scored, count),
        "split": np.full(count, exam.split),
        "sample": exam.names,
        "label": exam.y,
        "predicted": np.full(count, NO_CLASS) if untrained else chances.argmax(axis=1),
        "score": chances[:, 1] if classes == 2 else chances.max(axis=1),
        "probabilities": np.fromiter(rows, object, count),
        "loss": -np.nan_to_num(log_p[np.arange(count), exam.y], neginf=np.log(LEAST_CHANCE)),
    }
