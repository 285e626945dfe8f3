"""Intervals and verdicts cover the search's luck and the shared test samples, at a fit margin."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import t
from statsmodels.stats.power import TTestPower

import sweep
from cgl.evaluation.definitions import margin_of
from cgl.evaluation.metrics import sequence_metrics, stage_scores
from scripts.searches.judging import Draws
from scripts.searches.replaying import Recorded, ours, split_seeds
from sweep.reporting.comparing import pair_tests
from sweep.reporting.inference import MOST_SEEDS, Estimate
from sweep.reporting.uncertainty import difference, estimate
from sweep.storage import jackknife
from sweep.storage.reader import read_folders
from tests.small_streams import BASE, small_stream

CELLS = Path(__file__).parents[3] / "results/searches/cells"


@given(st.integers(2, 40), st.floats(0, 0.1), st.floats(1e-6, 0.1))
def test_the_half_widths_of_the_parts_add_in_squares(seeds, std, further):
    own = t.ppf(0.975, seeds - 1) * std / seeds**0.5
    expected = np.hypot(own, t.ppf(0.975, 9) * further)
    found = Estimate(expected, std, seeds, further**2 / 4, 3 * further**2 / 4)
    assert found.interval == pytest.approx((0, 2 * expected), abs=1e-6 * expected)
    assert found.p_not_zero() == pytest.approx(0.05, rel=1e-4)


def test_the_detectable_difference_is_that_of_statsmodels():
    found = Estimate(mean=0, std=0.03, n=5)
    size = TTestPower().solve_power(nobs=5, alpha=0.05, power=0.8)
    assert found.detectable(0.05) == pytest.approx(0.03 * size, rel=1e-3)


def test_no_number_of_seeds_makes_up_for_the_luck_of_a_search():
    assert Estimate(0, 0.03, 5).seeds_to_detect(0.02, 0.05) < 30
    assert Estimate(0, 0.03, 5, search_variance=0.02**2).seeds_to_detect(0.02, 0.05) == MOST_SEEDS


@pytest.mark.slow
def test_a_method_searched_twice_seldom_differs_from_itself():
    cell = Recorded.read(CELLS / "design-nodes-ewc.csv")
    seeds = [split_seeds(cell, draw) for draw in range(25)]
    found = [ours(cell, own, draw, budget=10) for draw, (own, _) in enumerate(seeds)]
    told = Draws(cell, seeds, {10: found}).honesty(10, comparisons=500)
    assert told["differs"] <= 5 and told["differs_by_seeds_alone"] > 20


@pytest.mark.parametrize(
    ("metric", "level", "margin"),
    [("ACC", 0.87, 0.02), ("MRR", 0.017, 0.0017), ("FM", 0.01, 0.02), ("BWT", 0, 0.02)],
)
def test_the_margin_suits_the_metric(metric, level, margin):
    assert margin_of(metric, level) == pytest.approx(margin)
    assert Estimate.of([0.0161, 0.0159, 0.016]).p_within(margin_of("MRR", 0.017)) > 0.99


@pytest.mark.slow
def test_a_searched_cell_has_a_wider_interval_unless_it_is_compared_with_its_own_runs(
    store, tmp_path
):
    axes = {"strategy": ["naive", "retraining"], "train_nodes": ["new", "all"]}
    search = {"lr": [0.003, 0.03, 0.1]}
    cells = read_folders([store(tmp_path, BASE, small_stream(), axes=axes, search=search)]).cells
    _, naive, retraining, same = cells
    own = [estimate(each, "ACC").search_variance for each in (naive, retraining)]
    assert min(own) > 0
    assert difference(naive, retraining, "ACC").search_variance == pytest.approx(sum(own))
    assert difference(same, retraining, "ACC").error == 0


@pytest.fixture(scope="module")
def future(store, tmp_path_factory):
    fixed = {"protocol": "future", "stages": 5, "search_stages": 1, "epochs": 10}
    axes = {"strategy": ["naive", "no_graph"]}
    return store(tmp_path_factory.mktemp("future"), fixed, axes=axes, seeds=3)


@pytest.mark.slow
def test_the_chance_in_shared_samples_is_that_of_a_mean_of_recalls(future, monkeypatch):
    """With a group for nearly every sample, the jackknife comes near to the binomial variance."""
    monkeypatch.setattr(jackknife, "GROUPS", 300)
    cell = read_folders([future]).cells[0]
    rows = sweep.load(future).predictions.query("split == 'test'")
    rows = rows[rows["trial"].isin([run.row["trial"] for run in cell.runs])]
    right = (rows["label"] == rows["predicted"]).groupby(
        [rows[c] for c in ("scored", "label", "sample")]
    )
    recalls = right.mean().groupby(["scored", "label"])
    expected = (recalls.var() / recalls.size()).sum() / recalls.ngroups**2
    assert estimate(cell, "NEXT").sample_variance == pytest.approx(expected, rel=0.3)


@pytest.mark.slow
def test_the_samples_widen_the_tests_and_the_summary(future):
    naive, forest = read_folders([future]).cells
    (test,) = pair_tests([(naive, forest)], "NEXT", None).values()
    alone = Estimate(test.difference.mean, test.difference.std, 3)
    assert test.difference.error > alone.error
    summary = sweep.load(future).summary.query("metric in ('NEXT', 'AUT')")
    assert (summary["sample_error"] > 0).all() and not summary["search_error"].any()


@pytest.mark.slow
@pytest.mark.parametrize("balanced", [False, True])
def test_each_value_of_the_jackknife_is_the_metric_of_the_other_samples(store, tmp_path, balanced):
    folder = store(tmp_path, {"epochs": 5}, seeds=1) if balanced else None
    folder = folder or store(tmp_path, BASE | {"strategy": "naive"}, small_stream(), seeds=1)
    (cell,) = read_folders([folder]).cells
    found = jackknife.without_each_group(folder, cell.runs[0].row["trial"], cell.settings.benchmark)
    rows = sweep.load(folder).predictions.query("split == 'test'").assign(loss=0.0)
    group = pd.util.hash_array(rows["sample"].to_numpy(object)) % jackknife.GROUPS
    no_rows = pd.DataFrame(columns=["trained", "scored", "metric", "value"])
    for each, metric in itertools.product((0, 7), ("ACC", "BWT", "FM", "PM", "MaxF")):
        expected = sequence_metrics(stage_scores(rows[group != each], balanced), no_rows)
        assert found[metric][each] == pytest.approx(expected[metric])
    assert {"F1", "macro-F1"} <= found.keys()
