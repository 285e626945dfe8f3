import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

from scripts.interval_coverage import SCORES, coverage, false_alarms
from sweep.reporting.comparing import family
from sweep.reporting.inference import Estimate, differences, holm


@pytest.mark.parametrize("seeds", [3, 5, 10])
@pytest.mark.parametrize("kind", ["normal", "binomial"])
def test_intervals_cover_as_stated(kind, seeds):
    assert coverage(*SCORES[kind], seeds, repeats=4000) == pytest.approx(0.95, abs=0.012)


def test_equal_strategies_are_rarely_told_apart():
    assert 0.01 < false_alarms(seeds=5, repeats=1500) < 0.06


def test_a_difference_at_the_margin_is_rarely_called_equivalent():
    gaps = np.random.default_rng(0).normal(0.02, 0.005, (4000, 5))
    called = np.mean([Estimate.of(each).p_within(0.02) < 0.05 for each in gaps])
    assert called == pytest.approx(0.05, abs=0.012)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=15))
def test_holm_matches_statsmodels_and_skips_what_was_not_tested(p):
    expected = [np.nan, *multipletests(p, method="holm")[1]]
    np.testing.assert_allclose(holm([np.nan, *p]), expected)


@pytest.mark.parametrize(
    ("gaps", "verdict"),
    [
        ([0.1], "too few seeds"),
        ([1e-17, 1e-17, 1e-17], "equivalent"),
        ([0.1, -0.1, 0.0], "undecided"),  # not significant, and still not "as good as"
        ([-0.10, -0.11, -0.12], "lower"),
        ([0.010, 0.011, 0.012], "higher, equivalent"),
    ],
)
def test_verdicts(gaps, verdict):
    assert family([Estimate.of(gaps)], [0.02])[0].verdict == verdict


def test_pairs_go_by_seed_and_not_by_position():
    assert differences({0: 5, 2: 7}, {1: 100, 2: 3}) == {2: 4}
