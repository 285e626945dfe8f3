"""What a sequence produces."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from cgl.graphs import Graphs
from cgl.lesson import State


class Exam(NamedTuple):
    """One stage's held-out samples, as the model of one stage judged them."""

    trained: int
    scored: int
    split: str
    graphs: Graphs
    logits: np.ndarray


@dataclass(frozen=True)
class Outcome:
    """The predictions of one sequence, and what they cost."""

    predictions: pd.DataFrame  # as `predictions_of` gives them
    train_seconds: float  # training and importances; not scoring or compiling
    steps: int
    state: State  # the final weights


def predictions_of(exams: list[Exam]) -> pd.DataFrame:
    """One row for each sample of each exam."""
    trained, scored, splits, graphs, blocks = zip(*exams, strict=True)
    sizes = [len(each) for each in graphs]
    label = np.concatenate([each.y for each in graphs])
    log_p = log_softmax(np.concatenate(blocks).astype(np.float64), axis=1)
    probabilities = np.exp(log_p)
    return pd.DataFrame(
        {
            "trained": np.repeat(trained, sizes),
            "scored": np.repeat(scored, sizes),
            "split": np.repeat(splits, sizes),
            "sample": np.concatenate([each.names for each in graphs]),
            "label": label,
            "predicted": probabilities.argmax(axis=1),
            "score": probabilities[:, 1],
            "probabilities": probabilities.tolist(),
            "loss": -log_p[np.arange(len(label)), label],
        }
    )
