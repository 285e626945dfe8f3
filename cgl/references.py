"""The sequence of a reference row: a scikit-learn model that sees the centre's features alone."""

import time

import numpy as np

from cgl.benchmarks.phishing import Dataset
from cgl.errors import DivergedError
from cgl.graphs import Graphs
from cgl.outcome import Exam, Outcome, predictions_of
from cgl.randomness import subseed
from cgl.strategies._base import Reference

_SURE = 1e-12  # the least probability that a class is given, so that the loss stays finite


def run_reference(dataset: Dataset, reference: Reference, seed: int) -> Outcome:
    """Fit afresh at each stage, and score everything held out so far."""
    exams, seconds = [], 0.0
    for stage, splits in enumerate(dataset.stages, 1):
        model = reference.estimator(subseed(seed, "weights", stage) % 2**32)
        start = time.perf_counter()
        model.fit(_own_features(splits["train"], stage), splits["train"].y)
        seconds += time.perf_counter() - start
        for origin, earlier in enumerate(dataset.stages[:stage], 1):
            for split in ("val", "test"):
                chances = model.predict_proba(_own_features(earlier[split], origin))
                exams.append(Exam(stage, origin, split, earlier[split], np.log(chances + _SURE)))
    return Outcome(predictions_of(exams), seconds, steps=0, state={})


def _own_features(graphs: Graphs, stage: int) -> np.ndarray:
    x = graphs.x[graphs.centre]
    if not np.isfinite(x).all():
        raise DivergedError(f"stage {stage}: a feature is not finite")
    return x
