"""A detector's metrics at the real share of phishing, against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import average_precision_score, roc_curve

from cgl.evaluation.detection import (
    average_precision,
    negatives_needed,
    precision_at_top,
    recall_at_rate,
)


def scored(seed, levels):
    random = np.random.default_rng(seed)
    labels = np.append([0, 1], random.random(80) < 0.3).astype(int)
    score = (random.integers(levels, size=82) + labels * (levels // 3)) / (2 * levels)
    return labels, np.column_stack([1 - score, score])


@given(st.integers(0, 10**6), st.sampled_from([2, 10, 10**6]), st.sampled_from([0.0004, 0.05, 0.2]))
def test_they_equal_scikit_learn(seed, levels, share):
    labels, chances = scored(seed, levels)
    weights = np.where(labels, share / labels.sum(), (1 - share) / (1 - labels).sum())
    expected = average_precision_score(labels, chances[:, 1], sample_weight=weights)
    assert average_precision(labels, chances, share) == pytest.approx(expected)
    alarms, recalls, _ = roc_curve(labels, chances[:, 1], drop_intermediate=False)
    if (1 - labels).sum() * share < 1:
        assert np.isnan(recall_at_rate(labels, chances, share))
    else:
        assert recall_at_rate(labels, chances, share) == pytest.approx(
            recalls[alarms <= share].max()
        )


@given(st.integers(0, 10**6), st.integers(1, 400))
def test_a_weighted_negative_counts_as_its_copies(seed, k):
    labels, chances = scored(seed, 10**9)
    share = labels.sum() / (labels.sum() + 3 * (1 - labels).sum())
    copies = np.repeat(
        labels[np.argsort(-chances[:, 1])], 3 - 2 * labels[np.argsort(-chances[:, 1])]
    )
    assert precision_at_top(labels, chances, share, k) == pytest.approx(copies[:k].mean())


def test_one_score_for_all_gives_the_share_and_finds_nothing():
    labels, chances = np.arange(400) % 2, np.full((400, 2), 0.5)
    assert average_precision(labels, chances, 0.001) == pytest.approx(0.001)
    assert precision_at_top(labels, chances, 0.001, 10) == pytest.approx(0.001)
    assert recall_at_rate(labels, chances, 0.01) == 0


@pytest.mark.parametrize("name", ["real-AP", "Precision"])
def test_with_the_negatives_that_it_needs_a_precision_is_near_the_truth(name):
    """The scores are normal, with the classes 2.5 apart, so the truth has a closed form."""
    share, positives, k, random = 0.004, 160, 100, np.random.default_rng(0)
    recall = np.linspace(0.0005, 0.9995, 1000)
    false_alarms = norm.sf(norm.isf(recall) + 2.5) * (1 - share) / share
    curve = recall / (recall + false_alarms)
    at_top = np.interp(k, positives * (recall + false_alarms), curve)
    truth = {"real-AP": curve.mean(), "Precision": at_top}[name]

    def measured(negatives):
        labels = np.repeat([0, 1], [negatives, positives])
        scores = np.tile(random.normal(2.5 * labels), (2, 1)).T
        if name == "real-AP":
            return average_precision(labels, scores, share)
        return precision_at_top(labels, scores, share, k)

    needed = negatives_needed(positives, share, k)[name]
    assert np.mean([measured(needed) for _ in range(50)]) == pytest.approx(truth, abs=0.04)
    assert np.mean([measured(40) for _ in range(50)]) > truth + 0.2
