import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from cgl.evaluation.convergence import (
    acc_change_terms,
    changes,
    influence,
    stable_spans,
    why_acc_moved,
)
from cgl.evaluation.metrics import ScoreMatrices, acc, bwt, max_forgetting, stage_scores

nan = np.nan
WORKED = np.array(
    [
        [0.90, nan, nan, nan],
        [0.80, 0.90, nan, nan],
        [0.95, 0.85, 0.78, nan],
        [0.85, 0.85, 0.90, 0.88],
    ]
)


def test_the_worked_example():
    np.testing.assert_allclose(acc(WORKED), [0.90, 0.85, 0.86, 0.87])
    np.testing.assert_allclose(bwt(WORKED), [nan, -0.10, 0, 0.02 / 3], atol=1e-15)
    assert max_forgetting(WORKED) == pytest.approx(0.01)
    assert stable_spans(acc(WORKED), 0.01, 2) == [(3, 4)]  # changes of exactly ε
    assert stable_spans(acc(WORKED), 0.01, 3) == []
    assert stable_spans(acc(WORKED), 0.0099, 2) == []
    assert stable_spans(bwt(WORKED), 0.01, 2) == []


def test_fm_counts_samples_and_not_net_change():
    """After stage 2, a is newly wrong and e newly right: R stays, and FM is one in four."""
    rows = [(1, 1, name, name != "e") for name in "abcde"]
    rows += [(2, 1, name, name != "a") for name in "abcde"] + [(2, 2, "a", False)]
    frame = pd.DataFrame(rows, columns=["trained", "scored", "sample", "predicted"])
    scores = stage_scores(frame.assign(split="test", label=1, loss=0.0), balanced=False)
    final = ScoreMatrices.of(scores).final()
    assert (final["BWT"], final["FM"]) == (0, 0.25)
    assert final["PM"] == pytest.approx((4 / 5 + 4 / 6) / 2)


@given(st.integers(0, 10**6), st.booleans())
def test_scores_match_scikit_learn(seed, balanced):
    rng = np.random.default_rng(seed)
    label, predicted = np.r_[0, 1, rng.random(20) < 0.2], rng.integers(2, size=22)
    frame = pd.DataFrame({"label": label, "predicted": predicted, "sample": range(22)})
    scores = stage_scores(frame.assign(trained=1, scored=1, split="val", loss=0.0), balanced)
    expected = (balanced_accuracy_score if balanced else accuracy_score)(label, predicted)
    assert scores["accuracy"].item() == pytest.approx(expected)


@given(st.integers(0, 10**6), st.integers(3, 12))
def test_the_identities_of_the_kar_paper(seed, stages):
    r = np.where(np.tri(stages), np.random.default_rng(seed).random((stages, stages)), nan)
    n, a, b, i = np.arange(1, stages + 1), acc(r), bwt(r), influence(r)
    same = lambda x, y: np.testing.assert_allclose(x[2:], y[2:], atol=1e-12, equal_nan=False)  # noqa: E731
    same(a, (n - 1) / n * b + np.cumsum(r.diagonal()) / n)
    same(changes(a), sum(acc_change_terms(r).values()))
    same(changes(a), i / n + (r.diagonal() - np.roll(a, 1)) / n)
    same(changes(b), (i - np.roll(b, 1)) / np.maximum(n - 1, 1))


@given(st.lists(st.integers(0, 4), min_size=1, max_size=12), st.integers(0, 2), st.integers(1, 4))
def test_spans_are_the_union_of_all_calm_windows(points, epsilon, k):
    calm = [t for t in range(2, len(points) + 1) if abs(points[t - 1] - points[t - 2]) <= epsilon]
    covered = {t + d for t in calm if set(range(t, t + k)) <= set(calm) for d in range(k)}
    spans = stable_spans(0.7 + np.array(points) / 100, epsilon / 100, k)
    assert {t for first, last in spans for t in range(first, last + 1)} == covered
    assert not any(last + 1 in covered for _, last in spans)


def test_the_terms_leave_out_an_empty_stage_and_end_with_a_lost_group():
    nan = np.nan
    r = np.array(
        [
            [0.9, nan, nan, nan, nan],
            [0.1, nan, nan, nan, nan],
            [0.8, nan, 0.9, nan, nan],
            [0.95, nan, 0.85, 0.78, nan],
            [0.5, nan, nan, 0.5, 0.5],
        ]
    )
    terms = why_acc_moved(r)
    np.testing.assert_allclose(terms.pop("influence"), [nan, nan, -0.1, 0.1, nan])
    np.testing.assert_allclose(sum(terms.values()), [nan, nan, nan, 0.01, nan])
    np.testing.assert_allclose(acc(r), [0.9, 0.1, 0.85, 0.86, 0.5])
    assert np.isnan(list(why_acc_moved(np.full((2, 2), nan)).values())).all()
