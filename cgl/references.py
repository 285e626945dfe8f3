"""The sequence of a reference row: a scikit-learn model that sees a node's own features alone."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from cgl.benchmarks.nodes import NodeDataset
from cgl.benchmarks.phishing import Dataset
from cgl.data.stream import Features
from cgl.errors import DivergedError
from cgl.graphs import Graphs
from cgl.outcome import HELD_OUT, LEAST_CHANCE, Exam, Outcome, first_trained, predictions_of
from cgl.randomness import subseed
from cgl.strategies._base import Reference


def run_reference(dataset: Dataset | NodeDataset, reference: Reference, seed: int) -> Outcome:
    """Fit afresh at each stage, and score everything held out so far."""
    exams: list[Exam] = []
    seconds, held, trained = 0.0, 0, {}
    for stage in range(1, len(dataset) + 1):
        model = reference.estimator(subseed(seed, "weights", stage) % 2**32)
        x, y, trained[stage] = _training(dataset, stage)
        start = time.perf_counter()
        model = model.fit(x, y) if len(y) else None
        seconds, held = seconds + time.perf_counter() - start, max(held, len(y))
        exams += _exams(dataset, stage, model)
    return Outcome(predictions_of(exams), seconds, 0, held, {}, first_trained(trained))


def _training(
    dataset: Dataset | NodeDataset, stage: int
) -> tuple[Features, np.ndarray, np.ndarray]:
    if isinstance(dataset, NodeDataset):
        step = dataset.steps[stage - 1]
        nodes = step.trainable()
        return step.graph.x[nodes], step.label[nodes], dataset.names[nodes]
    graphs = dataset.stages[stage - 1]["train"]
    return _own_features(graphs, stage), graphs.y, graphs.names


def _exams(dataset: Dataset | NodeDataset, stage: int, model: Any) -> Iterator[Exam]:
    def logits(x: Features) -> np.ndarray:
        rows = np.full((x.shape[0], dataset.classes), -np.inf)
        if model is not None and len(rows):
            rows[:, model.classes_] = np.log(model.predict_proba(x) + LEAST_CHANCE)
        return rows

    if isinstance(dataset, NodeDataset):
        for split in HELD_OUT:
            nodes = dataset.held_out(stage, split)
            x = dataset.steps[stage - 1].graph.x[nodes]
            yield Exam.of_nodes(dataset, stage, split, nodes, logits(x))
        return
    for origin, earlier in enumerate(dataset.stages[:stage], 1):
        for split in HELD_OUT:
            graphs = earlier[split]
            rows = logits(_own_features(graphs, origin))
            yield Exam(stage, origin, split, graphs.names, graphs.y, rows)


def _own_features(graphs: Graphs, stage: int) -> np.ndarray:
    x = graphs.x[graphs.centre]
    if not np.isfinite(x).all():
        raise DivergedError(f"stage {stage}: a feature is not finite")
    return x
