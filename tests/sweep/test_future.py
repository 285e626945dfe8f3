"""Sweeps that test on the future: nothing later changes an earlier score, and the report."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score
from statsmodels.stats.proportion import proportion_confint

import sweep
from cgl.common.errors import InputError
from cgl.io.transactions.network import TransactionNetwork
from sweep.config.grid import Grid
from sweep.config.grid_files import load_grid
from sweep.reporting.options import Options
from sweep.reporting.publish import publish
from sweep.reporting.sections.future import recall_interval
from sweep.reporting.sections.precision import precision_interval
from sweep.storage.manifest import Manifest
from tests import small_streams as small
from tests.benchmarks.phishing.test_future import BASE, DAY, births, daily_tables

pytestmark = pytest.mark.slow

FIXED = BASE | {"engine": "torch", "width": 4}


def rewritten_after(moment, delay, seed):
    """Other transactions after the moment, and other labels wherever they were not yet known."""
    (transactions, labels), random = daily_tables(), np.random.default_rng(seed)
    late = transactions["timestamp"] > moment
    unknown = births(transactions)[labels.index] + delay * DAY > moment
    labels[unknown] = random.permutation(labels[unknown].to_numpy(copy=True))
    transactions.loc[late, "value"] = random.random(late.sum()) * 1000
    old = random.choice(transactions["from"][~late], late.sum())
    more = transactions[late].assign(**{"from": old, "to": random.choice(["0new", *old], len(old))})
    return TransactionNetwork.from_tables(pd.concat([transactions, more]), labels)


@settings(max_examples=6)
@given(
    st.integers(54, 120),
    st.sampled_from([0, 9]),
    st.sampled_from(["stage", "4 days", "2 transactions"]),
    st.sampled_from(["kar", "replay", "window", "boosted_trees"]),
    st.integers(1, 2),
)
def test_nothing_after_a_moment_changes_an_earlier_score_or_the_search(
    store, tmp_path_factory, day, delay, observe, strategy, hops
):
    fixed = FIXED | {"label_delay": delay, "observe": observe, "strategy": strategy, "hops": hops}
    search, found = {"lr": [0.001, 0.03], "trees_rounds": [1, 3]}, []
    for moment in (np.inf, day * DAY):
        folder = tmp_path_factory.mktemp("future")
        store(folder, fixed, rewritten_after(moment, delay, day), search=search, seeds=1)
        (cell,) = Manifest.read(folder).cells
        trials = pd.read_parquet(folder / "trials.parquet").set_index("trial")
        tried = trials.loc[[each.trials[0] for each in cell.search], ["validation", "val_loss"]]
        rows = pd.read_parquet(folder / "predictions.parquet").query("trial in @cell.confirm")
        found.append((cell.chosen, tried.to_numpy().tolist(), rows.set_index("sample")))
    (*search_before, before), (*search_after, after) = found
    assert search_before == search_after
    born = births(daily_tables()[0])[before.index] / DAY
    judged = born + 4 if observe == "4 days" else before["scored"] * 133 / 5
    earlier = before.index[judged <= day]
    assert len(earlier)
    pd.testing.assert_series_equal(
        before["score"][earlier], after["score"][earlier], check_exact=True
    )


def test_that_rewriting_does_change_the_later_scores(store, tmp_path):
    scores = []
    for name, moment in (("one", np.inf), ("other", 60 * DAY)):
        store(tmp_path / name, FIXED, rewritten_after(moment, 0, 1), seeds=1)
        rows = pd.read_parquet(tmp_path / name / "predictions.parquet").query("scored == 4")
        scores.append(rows.set_index("sample")["score"])
    assert (scores[0] - scores[1]).dropna().abs().min() > 0


def test_the_report(store, tmp_path):
    variants = {"now": {}, "late": {"label_delay": 9}}
    network = TransactionNetwork.from_tables(*daily_tables())
    options = {"axes": {"strategy": ["frozen", "naive"]}, "search": {"lr": [0.01, 0.1]}}
    fixed = FIXED | {"false_alarm_rate": 0.2, "phishing_share": 0}
    store(tmp_path, fixed, network, variants=variants, objective="real-AP-NEXT", **options)
    publish([tmp_path], Options())
    runs, rows = sweep.load(tmp_path).runs, pd.read_parquet(tmp_path / "predictions.parquet")
    assert "ACC" not in runs
    assert runs[["real-AP-AUT", "Recall-NEXT", "Precision-AUT"]].notna().all(axis=None)
    for _, run in runs.iterrows():
        stages = rows[(rows["trial"] == run["trial"]) & (rows["split"] == "test")].groupby("scored")
        each = stages.apply(lambda g: balanced_accuracy_score(g["label"], g["predicted"]))
        assert each.index.tolist() == [3, 4, 5]
        assert run["NEXT"] == pytest.approx(each.mean())
        assert run["AUT"] == pytest.approx(np.trapezoid(each) / 2)
    searched = sweep.load(tmp_path).trials.query("phase == 'search'")["trial"]
    assert set(rows["scored"][rows["trial"].isin(searched)]) == {2}
    text = (tmp_path / "report/report.md").read_text("utf-8")
    assert "No held-out account was trained on in an earlier stage." in text
    assert "The score on each tested stage" in text
    assert [*(tmp_path / "report/figures").glob("next-by-variant-*.png")]


def test_a_precision_from_few_negatives_has_no_figure_and_can_still_guide_a_search(store, tmp_path):
    network = TransactionNetwork.from_tables(*daily_tables())
    variants = {"rare": {}, "common": {"phishing_share": 0.9}}
    options = {"variants": variants, "search": {"lr": [0.01, 0.1]}, "objective": "real-AP-NEXT"}
    store(tmp_path, FIXED, network, seeds=1, **options)
    runs = sweep.load(tmp_path).runs.set_index("variant")
    precisions = runs[["real-AP-NEXT", "real-AP-AUT", "Precision-NEXT", "Precision-AUT"]]
    assert runs["NEXT"].notna().all()
    assert precisions.loc["rare"].isna().all() and precisions.loc["common"].notna().all()

    publish([tmp_path], Options())
    table = pd.read_csv(next(tmp_path.glob("report/**/precision-by-stage.csv")))
    rows = pd.read_parquet(tmp_path / "predictions.parquet").query("scored == 4")
    rows = rows[rows["trial"] == runs.loc["rare", "trial"]].groupby("label")["predicted"]
    least, most = proportion_confint(rows.sum(), rows.size(), 0.025, method="beta")
    hits, alarms = 0.0004 * np.array([least[1], most[1]]), 0.9996 * np.array([most[0], least[0]])
    found = table.set_index("variant").loc["rare", ["Stage tested 4 low", "Stage tested 4 high"]]
    assert found.tolist() == pytest.approx(100 * hits / (hits + alarms))
    text = (tmp_path / "report/report.md").read_text("utf-8")
    assert "holds only for the precisions" in text and "followed the rules" not in text


def test_one_sequence_gives_no_such_figure_either(data):
    metrics = sweep.run_sequence(BASE | {"strategy": "majority"}, data).metrics
    assert np.isnan(metrics["real-AP-NEXT"]) and metrics["NEXT"] > 0


@pytest.mark.parametrize("false_alarms", [0.0005, 0.02, 0.3])
def test_the_interval_of_a_precision_covers_the_truth(false_alarms):
    counts, rates = np.array([24, 160]), np.array([false_alarms, 0.85])
    truth = 0.85 * 0.0004 / (0.85 * 0.0004 + false_alarms * 0.9996)
    draws = np.random.default_rng(0).binomial(counts, rates, (500, 2))
    low, high = np.transpose([precision_interval(each, counts, 0.0004) for each in draws])
    assert np.mean((low <= truth) & (truth <= high)) >= 0.95


@pytest.mark.parametrize("stage", [1, 2, 4])
def test_a_stream_with_a_stage_that_brings_no_label_is_refused(stage):
    stream = small.small_stream()
    emptied = replace(stream, label=np.where(stream.lives[0] == stage - 1, -1, stream.label))
    with pytest.raises(InputError, match=f"stage {stage} of 4 has no new labelled node"):
        small.build(emptied, protocol="future", search_stages=2)


def test_the_interval_of_a_precision_takes_the_ends_of_clopper_and_pearsons():
    flagged, counts = np.array([2, 140]), np.array([24, 166])
    least, most = proportion_confint(flagged, counts, 0.025, method="beta")
    expected = least[1] / (least[1] + 99 * most[0]), most[1] / (most[1] + 99 * least[0])
    assert precision_interval(flagged, counts, 0.01) == pytest.approx(expected)


def test_the_interval_of_one_recall_is_wilsons():
    found = recall_interval(np.array([0.75]), np.array([24]))
    assert found == pytest.approx(proportion_confint(18, 24, method="wilson"))


def test_the_interval_of_a_mean_recall_covers_the_truth():
    counts, truth = np.array([24, 160]), np.array([0.85, 0.9])
    draws = np.random.default_rng(0).binomial(counts, truth, (1000, 2)) / counts
    low, high = np.transpose([recall_interval(each, counts) for each in draws])
    assert 0.93 < np.mean((low <= truth.mean()) & (truth.mean() <= high)) < 0.98


def test_the_protocol_takes_one_value_and_brings_its_objective():
    assert load_grid("deploy", {}).objective == "NEXT"
    with pytest.raises(InputError, match=r"belongs under \[fixed\]"):
        _ = Grid.parse({"axes": {"protocol": ["strict", "future"]}}).cells
    with pytest.raises(InputError, match="needs search_stages = 2"):
        _ = Grid.parse({"fixed": BASE | {"search_stages": 1}, "search": {"lr": [0.1, 1]}}).cells


@pytest.mark.parametrize("delay", [0, 1])
def test_a_node_is_scored_as_it_arrives_and_trained_on_once_its_label_has(delay):
    fields = {"protocol": "future", "search_stages": 2, "label_delay": delay, "train_nodes": "new"}
    dataset, outcome = small.build(**fields), small.run(strategy="naive", engine="torch", **fields)
    born = pd.Series(dataset.lives[0] + 1, dataset.names)
    rows = outcome.predictions
    assert (rows["scored"] == rows["trained"] + 1).all()
    assert rows["scored"].tolist() == born[rows["sample"]].tolist()
    tested = dataset.names[(born > 2) & (dataset.label >= 0)]
    assert set(rows["sample"][rows["split"] == "test"]) == set(tested)
    assert outcome.trained["stage"].tolist() == (born[outcome.trained["sample"]] + delay).tolist()
    assert (dataset.step(3).label[born[: len(dataset.step(3).label)] > 3 - delay] == -1).all()


def test_a_stream_tested_on_the_future_has_a_report(store, tmp_path):
    fixed = {"benchmark": "nodes", "protocol": "future", "search_stages": 2, "engine": "torch"}
    store(tmp_path, fixed, small.small_stream(), seeds=1, axes={"strategy": ["naive", "majority"]})
    publish([tmp_path], Options())
    assert sweep.load(tmp_path).runs[["NEXT", "macro-F1-AUT"]].notna().all(axis=None)
