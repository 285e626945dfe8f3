"""What a sequence produces."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, log_softmax

#: The prediction of a model that has not yet trained on any class.
NO_CLASS = -1
#: Stands in for a probability of 0, so that the loss stays finite.
LEAST_CHANCE = 1e-12


class Evaluation(NamedTuple):
    """The logits that the model of one stage gave to some held-out samples."""

    trained: int
    scored: np.ndarray  # the stage that each came from
    split: np.ndarray
    names: np.ndarray
    y: np.ndarray
    logits: np.ndarray


@dataclass(frozen=True)
class Outcome:
    """The predictions of one sequence, and what they cost."""

    predictions: pd.DataFrame  # as `predictions_of` gives them
    ranks: pd.DataFrame  # the stored table `ranks`
    metrics: pd.DataFrame  # the stored table `metrics`
    train_seconds: float  # choosing, training and importances; not scoring or compiling
    steps: int
    samples_held: int  # the most that any stage trained on or kept
    state: dict[str, np.ndarray]  # the final weights
    trained: pd.DataFrame  # as `first_trained` gives it
    nodes_held: int | None  # the most old nodes that any stage needed, neighbours included
    bytes_held: int | None
    parameters: int | None  # of the last model
    own_optimiser: str | None  # the classes of the strategy's optimiser and schedule, if it has any
    forward: pd.DataFrame  # the stored table `forward`
    losses: pd.DataFrame  # the stored table `losses`

    @property
    def scores(self) -> pd.Series:
        """A number from 0 to 1 for each prediction or ranked sample, to compare two runs by."""
        return self.predictions["score"] if self.ranks.empty else expit(self.ranks["score"])


def within_task(logits: np.ndarray, tasks: np.ndarray | None, origins: np.ndarray) -> np.ndarray:
    """In the task scenario, give −∞ to the classes that are not of a sample's own stage."""
    return logits if tasks is None else np.where(tasks + 1 == origins[:, None], logits, -np.inf)


def first_trained(names: dict[int, np.ndarray]) -> pd.DataFrame:
    """One row for each `sample` that was trained on, with the first `stage` that did so."""
    stages = np.repeat(np.array(list(names), np.int64), [len(each) for each in names.values()])
    samples = np.concatenate([np.empty(0, str), *names.values()])
    return pd.DataFrame({"stage": stages, "sample": samples}).drop_duplicates("sample")


def predictions_of(evaluations: list[Evaluation]) -> pd.DataFrame:
    """One row for each sample of each evaluation."""
    if not evaluations:
        return pd.DataFrame()
    last = evaluations[-1].trained
    stages = groupby((each for each in evaluations if len(each.y)), lambda each: each.trained)
    parts = [_columns(joined(list(own)), trained == last) for trained, own in stages]
    return pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]})


def joined(evaluations: list[Evaluation]) -> Evaluation:
    """One stage's evaluations as one, since NumPy is slow on many small arrays."""
    trained, *arrays = zip(*evaluations, strict=True)
    return Evaluation(trained[0], *map(np.concatenate, arrays))


def _columns(found: Evaluation, final: bool) -> dict[str, np.ndarray]:
    count, classes = found.logits.shape
    untrained = np.isneginf(found.logits.max(axis=1))
    logits = np.where(untrained[:, None], 0, found.logits.astype(np.float64))
    log_p = log_softmax(logits, axis=1)
    chances = np.exp(log_p)
    # With many classes, the whole rows of every stage would take gigabytes.
    rows = chances.tolist() if classes == 2 else list(chances) if final else [None] * count
    return {
        "trained": np.full(count, found.trained),
        "scored": found.scored,
        "split": found.split,
        "sample": found.names,
        "label": found.y,
        "predicted": np.where(untrained, NO_CLASS, chances.argmax(axis=1)),
        "score": chances[:, 1] if classes == 2 else chances.max(axis=1),
        "probabilities": np.fromiter(rows, object, count),
        "loss": -np.nan_to_num(log_p[np.arange(count), found.y], neginf=np.log(LEAST_CHANCE)),
    }
