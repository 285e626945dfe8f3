"""A benchmark's own metrics, against scikit-learn and worked examples."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, f1_score

import sweep
from cgl.evaluation.metrics import sequence_metrics
from cgl.evaluation.scoring import average_precision, macro_f1
from tests.plugins.test_plugins import SMALL


@given(st.integers(0, 2**32), st.integers(2, 5), st.integers(1, 30))
def test_macro_f1_and_average_precision_equal_scikit_learn(seed, classes, count):
    random = np.random.default_rng(seed)
    labels, chances = random.integers(classes, size=count), random.integers(1, 5, (count, classes))
    chances, present = chances / chances.sum(axis=1, keepdims=True), np.unique(labels)
    expected = f1_score(labels, chances.argmax(axis=1), labels=present, average="macro")
    assert macro_f1(labels, chances) == pytest.approx(expected)
    if len(present) == 1:
        assert np.isnan(average_precision(labels, chances))
    else:
        each = [average_precision_score(labels == c, chances[:, c]) for c in present]
        expected = each[1] if classes == 2 else np.mean(each)
        assert average_precision(labels, chances) == pytest.approx(expected)


def test_a_model_that_knows_no_class_has_no_f1():
    assert macro_f1(np.array([0, 1]), np.zeros((2, 2))) == 0


def test_any_metric_has_a_mean_a_bwt_and_a_score_on_the_next_stage():
    values = {(1, 1): 0.9, (1, 2): 0.2, (2, 1): 0.7, (2, 2): 0.8, (2, 3): 0.4}
    values |= {(3, 1): 0.6, (3, 2): 0.7, (3, 3): 0.5, (3, 4): 0.9}
    rows = pd.DataFrame([(*at, v) for at, v in values.items()], columns=["trained", "scored", "v"])
    scores = rows.assign(accuracy=rows["v"], n=10, correct=10 * rows["v"], forgotten=0, loss=1)
    found = sequence_metrics(scores, rows.assign(metric="M", value=rows["v"]))
    for names, expected in {
        ("ACC",): 0.6,
        ("BWT", "M-BWT"): -0.2,
        ("NEXT", "M-NEXT", "M"): 0.5,
        ("AUT", "M-AUT"): (0.3 + 0.65) / 2,
        ("PM",): (0.9 + 0.75 + 0.6) / 3,
    }.items():
        assert [found[name] for name in names] == pytest.approx([expected] * len(names))


def test_a_runs_metrics_follow_from_its_predictions():
    result = sweep.run_sequence(SMALL | {"strategy": "naive", "engine": "torch"})
    groups = result.predictions.query("split == 'test'").groupby(["trained", "scored"])
    for name, score in {
        "macro-F1": lambda g: f1_score(g["label"], g["predicted"], average="macro"),
        "mAP": lambda g: average_precision_score(g["label"], g["score"]),
    }.items():
        matrix = groups.apply(score).unstack().to_numpy()
        assert result.metrics[name] == pytest.approx(matrix[-1].mean())
        backward = (matrix[-1] - matrix.diagonal())[:-1].mean()
        assert result.metrics[f"{name}-BWT"] == pytest.approx(backward)
