"""The numbers behind a rebuttal, each against a second route to it."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import confusion_matrix, precision_score, recall_score
from statsmodels.stats.power import TTestPower

import sweep
from sweep.reporting import inference
from sweep.reporting.build import build, files
from sweep.reporting.options import Options
from sweep.reporting.view import View
from sweep.storage.reader import read_folders
from tests.benchmarks.classes.graphs import small_graph

pytestmark = pytest.mark.slow

STRICT = {"protocol": "strict", "epochs": 15, "lr": 0.02}
AXES = {"strategy": ["naive", "kar", "retraining"], "width": [4, 8, 32]}


def report(folder, **options):
    written = files(build(View.of(read_folders([folder]), Options(**options))))
    sheets = {n[:-4]: pd.read_csv(io.BytesIO(c)) for n, c in written.items() if n.endswith(".csv")}
    return written | sheets


@pytest.fixture(scope="module")
def made(store, tmp_path_factory):
    folder = store(tmp_path_factory.mktemp("rebuttal"), STRICT, seeds=3, axes=AXES)
    return sweep.load(folder), report(folder, base_rate=0.01)


def of_cell(table, strategy="kar", width=8):
    return table[(table["strategy"] == strategy) & (table["width"] == width)]


def test_forward_transfer_and_intransigence(made):
    results, written = made
    own, upper = (of_cell(results.runs, name)["trial"] for name in ("kar", "retraining"))
    ahead = results.forward[results.forward["trial"].isin(own)]
    assert ahead["stage"].tolist() == [2, 3, 4] * 3
    fresh = results.scores.query("split == 'test' and trained == scored").groupby("trial")[
        "accuracy"
    ]
    row = of_cell(written["tables/transfer"]).iloc[0]
    assert row["FWT ↑ mean"] == pytest.approx(100 * (ahead["before"] - ahead["untrained"]).mean())
    gap = fresh.mean()[upper].mean() - fresh.mean()[own].mean()
    assert row["Intransigence ↓ mean"] == pytest.approx(100 * gap)


def test_an_old_folder_shows_gaps(tmp_path):
    old = shutil.copytree(Path(__file__).parents[2] / "stored_formats/1", tmp_path / "old")
    written = report(old)
    assert written["tables/transfer"]["FWT ↑ n"].eq(0).all()
    assert written["tables/cost"][["MB held", "Parameters"]].isna().all(axis=None)
    assert not [name for name in written if "losses" in name]


def test_ranks_interquartile_means_and_chances_of_improvement(made):
    results, written = made
    scores = results.runs.groupby(["width", "strategy"])["ACC"]
    ranks = stats.rankdata(-scores.mean().unstack()[AXES["strategy"]].round(12), axis=1).mean(
        axis=0
    )
    np.testing.assert_allclose(written["tables/ranks"]["Mean rank ↓"], ranks)
    middles = [
        stats.trim_mean(results.runs.query("strategy == @s")["ACC"], 0.25) for s in AXES["strategy"]
    ]
    np.testing.assert_allclose(
        written["tables/ranks"]["Interquartile mean"], 100 * np.array(middles)
    )
    pairs = [[scores.get_group((w, s)).round(12) for s in ("kar", "naive")] for w in AXES["width"]]
    chance = np.mean([stats.mannwhitneyu(*pair).statistic / 9 for pair in pairs])
    assert written["tables/improvement"]["naive"][1] == pytest.approx(100 * chance)


def test_the_stratified_interval_is_scipys():
    strata = list(np.random.default_rng(0).normal([[0], [1], [5]], 1, (3, 12)))
    theirs = stats.bootstrap(
        strata,
        lambda *each: stats.trim_mean(np.hstack(each), 0.25),
        method="percentile",
        rng=0,
        n_resamples=2000,
    )
    np.testing.assert_allclose(
        inference.stratified_interval(strata, [0] * 3), theirs.confidence_interval, atol=0.08
    )


@given(st.floats(0.005, 0.2), st.sampled_from([0.05, 0.05 / 15]))
def test_the_seeds_needed_are_the_fewest_with_enough_power(std, level):
    needed = inference.Estimate(0, std, 5).seeds_to_detect(0.02, level)
    fewer, enough = (TTestPower().power(0.02 / std, n, level) for n in (needed - 1, needed))
    assert not enough < 0.8 and not fewer >= 0.8


def test_only_open_comparisons_say_how_many_seeds_they_need(made):
    pairs = made[1]["comparisons"]
    assert (pairs["verdict"] == "undecided").any()
    assert pairs["seeds_needed"].notna().equals(pairs["verdict"] == "undecided")


def test_accuracy_by_class_confusion_and_precision_at_a_base_rate(made):
    results, written = made
    last = results.predictions.query("split == 'test' and trained == 4")
    last = last[last["trial"].isin(of_cell(results.runs)["trial"])]
    y, predicted = last["label"], last["predicted"]
    np.testing.assert_allclose(
        of_cell(written["classes"])["mean"], recall_score(y, predicted, average=None)
    )
    counts = of_cell(written["confusion"]).pivot_table("count", "class", "predicted", "sum", 0)
    np.testing.assert_array_equal(counts, confusion_matrix(y, predicted))
    weights = np.where(y == 1, 0.01 / (y == 1).sum(), 0.99 / (y == 0).sum())
    row = of_cell(written["tables/base-rate"]).iloc[0]
    expected = precision_score(y, predicted, sample_weight=weights)
    assert row["Precision estimate"] == pytest.approx(100 * expected)
    assert row["Precision at least"] < row["Precision estimate"]


def test_a_numeric_axis_gets_its_figure_and_the_cost_its_parameters(made):
    results, written = made
    assert "figures/sensitivity-width-acc-keep-gcn.png" in written
    assert of_cell(written["sensitivity"])["mean"].item() == pytest.approx(
        of_cell(results.runs)["ACC"].mean()
    )
    assert of_cell(written["tables/cost"], width=32)["Parameters"].item() == 1410
    assert "figures/losses-keep-8-gcn.png" in written


def test_the_search_says_which_field_mattered_and_draws_it_from_validation_data(store, tmp_path):
    search = {"lr": [1e-7, 0.02], "weight_decay": [0.0, 1e-9, 2e-9]}
    store(tmp_path, STRICT | {"strategy": "kar"}, seeds=1, search=search)
    written = report(tmp_path, sensitivity=["lr"])
    assert written["tables/importance"]["Most"].item() == "lr"
    tried = sweep.load(tmp_path).trials.query("seed == 10_000").groupby("lr")["val_acc"]
    np.testing.assert_allclose(
        written["sensitivity"][["mean", "std"]], tried.agg(["mean", "std"]), atol=1e-12
    )


def test_the_class_benchmark_has_its_own_words_audit_and_memory_figure(store, tmp_path):
    fixed = {"benchmark": "classes", "stages": None, "edges": "drop"}
    axes = {"strategy": ["naive", "replay", "ssm"], "memory_budget": [2, 9]}
    written = report(store(tmp_path, fixed, small_graph(), axes=axes, references=True))
    assert "calls ACC “AP”" in written["tables/acc.md"].decode()
    assert "weighted equally" in written["tables/acc.md"].decode()
    assert written["tables/leaks"]["Test graphs tell their stage"].eq(100).all()
    assert written["tables/leaks"]["Test nodes trained on"].eq(0).all()
    beside = written["tables/cat-table2"].set_index("strategy").filter(like="on CoraFull")
    assert beside.loc["ssm"].eq(16.2).all(axis=None) and beside.loc["replay"].isna().all(axis=None)
    assert "nearest_mean" in written["summary"]["strategy"].tolist()
    for kind in ("memory", "confusion"):
        assert any(name.startswith(f"figures/{kind}-") for name in written)
