"""The arithmetic of the scores and of their validation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit
from sklearn.metrics import roc_auc_score

from sweep.prediction.calibration import calibrated, estimated_share
from sweep.prediction.validation import measured, validation_text


def mixture(share, apart):
    """Scores of known phishing accounts, and of a population. Each class has a unit Gaussian."""
    random = np.random.default_rng(0)
    phishing = np.arange(50_000) < 50_000 * share
    return random.normal(apart, size=2000), random.normal(apart * phishing)


@pytest.mark.parametrize("share", [0.004, 0.1])
def test_the_calibration_finds_the_probability_of_bayes_rule(share):
    """For unit Gaussians at 0 and d, the log-odds are d z − d² / 2 + logit(share)."""
    curve = calibrated(*mixture(share, apart=3), share)
    assert curve.slope == pytest.approx(3, rel=0.15)
    assert -curve.offset / curve.slope == pytest.approx((4.5 - logit(share)) / 3, abs=0.1)


def test_the_share_is_estimated_without_labels():
    assert estimated_share(*mixture(0.01, apart=5), 0.05) == pytest.approx(0.01, rel=0.15)
    assert estimated_share(*mixture(0.01, apart=1), 0.05) == 0.05


def test_scores_that_are_all_equal_become_the_share():
    assert calibrated(np.ones(5), np.ones(99), 0.02)(np.ones(1)) == pytest.approx(0.02)


@given(*[st.lists(st.integers(0, 9), min_size=1, max_size=20)] * 3)
def test_the_areas_are_those_of_scikit_learn(phishing, normal, unlabelled):
    labels = np.repeat([1, 0], [len(phishing), len(normal)])
    row = measured(np.array(phishing + normal), labels, np.array(unlabelled), len(unlabelled))
    for name, others in (("auc_normal", normal), ("auc_unlabelled", unlabelled)):
        expected = roc_auc_score([1] * len(phishing) + [0] * len(others), phishing + others)
        assert row[name] == pytest.approx(expected)


def test_normal_accounts_in_the_top_percent_are_counted_too():
    row = measured(
        np.array([999.5, 994.5, 899.5, 0]), np.array([1, 0, 0, 0]), np.arange(1000), 1000
    )
    assert (row["in_top_percent"], row["normal_in_top_percent"]) == (1, 1 / 3)


@pytest.mark.parametrize(("ours", "better"), [([3, 4, 1, 2], True), ([1, 2, 3, 4], False)])
def test_scores_that_do_not_beat_the_list_with_no_model_are_called_so(ours, better):
    rankings = {"the scores": ours, "the model alone": ours, "no model": [1, 4, 2, 3]}
    rows = [
        {"ranked_by": name, "accounts": "all"}
        | measured(np.array(scores), np.array([1, 1, 0, 0]), np.zeros(5), 5)
        for name, scores in rankings.items()
    ]
    text = validation_text(rows, 5)
    assert f"The scores get {better:.3f}, a list with no model gets 0.500" in text
    assert ("NO BETTER" in text) != better


def test_a_rank_counts_all_accounts_that_the_sample_stands_for():
    row = measured(np.array([999.5, 994.5, 899.5]), np.ones(3), np.arange(1000), count=10_000)
    assert (row["median_rank"], row["in_top_percent"], row["auc_normal"]) == (51, 2 / 3, None)
