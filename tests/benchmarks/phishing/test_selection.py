"""Who becomes a centre, and in which split."""

import numpy as np
import pandas as pd
import pytest

from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.benchmarks.phishing.fields import PROTOCOLS
from cgl.common.errors import InputError
from cgl.io.transactions.network import TransactionNetwork
from cgl.io.transactions.synthetic import synthetic_network
from cgl.settings import parse_settings
from tests.benchmarks.phishing.networks import random_network, random_tables


@pytest.fixture(scope="module")
def benchmark():
    return PhishingBenchmark(synthetic_network())


def paper_but(fields):
    return parse_settings({"protocol": "paper"} | fields).benchmark.fields


def members(benchmark, centres, seed=0, **fields):
    settings = paper_but(fields)
    stages = benchmark.stages(settings)
    table = benchmark.build(settings, centres, seed).members().reset_index(drop=True)
    return table.assign(
        origin=table["sample"].map(pd.Series(stages.origin + 1, stages.network.accounts))
    )


def test_kar_matches_negatives_to_each_stage_of_origin(benchmark):
    counts = members(benchmark, "reappearing").groupby(["label", "origin", "stage"]).size()
    reappearing = benchmark.stages(paper_but({})).reappearing()
    assert np.triu(reappearing, 1).sum() > 100
    for label in (0, 1):
        np.testing.assert_array_equal(counts[label].unstack(fill_value=0), reappearing)


def test_strategies_share_their_new_accounts_and_retraining_keeps_them(benchmark):
    new, kar, everyone = (members(benchmark, each) for each in ("new", "reappearing", "all"))
    for table in (kar, everyone):
        pd.testing.assert_frame_equal(table.query("origin == stage").reset_index(drop=True), new)
    assert set(everyone.query("stage == 10")["sample"]) == set(new["sample"])
    assert set(members(benchmark, "new", seed=1).query("label == 0")["sample"]) - set(new["sample"])


def test_the_split_is_70_10_20_in_each_class(benchmark):
    counts = members(benchmark, "new").groupby(["stage", "label", "split"]).size().unstack()
    assert counts[["train", "val", "test"]].drop_duplicates().to_numpy().tolist() == [[28, 4, 8]]


@pytest.mark.parametrize("centres", ["reappearing", "all"])
def test_only_the_paper_protocol_tests_on_accounts_it_trained_on(benchmark, centres):
    def leaked(protocol):
        by_split = members(benchmark, centres, protocol=protocol).groupby("sample")["split"]
        return (by_split.nunique() > 1).sum()

    assert leaked("paper") > 0
    assert leaked("strict") == 0


def test_strict_sets_one_exam_that_no_search_has_seen(benchmark):
    tables = [members(benchmark, each, protocol="strict") for each in ("new", "reappearing", "all")]
    held_out = [table.query("split != 'train'").to_numpy().tolist() for table in tables]
    assert held_out[0] == held_out[1] == held_out[2]
    seeds = pd.concat(members(benchmark, "all", seed, protocol="strict") for seed in range(4))
    accounts = {split: set(rows["sample"]) for split, rows in seeds.groupby("split")}
    assert not accounts["val"] & (accounts["test"] | accounts["train"])
    assert accounts["test"] & accounts["train"]
    label = pd.Series(benchmark.network.label, benchmark.network.accounts)
    assert (seeds["sample"].map(label) == seeds["label"]).all()  # no unlabelled negative


def test_scarce_negatives_are_cut_or_weighted():
    benchmark = PhishingBenchmark(synthetic_network(phishing=100, normal=40, unlabelled=100))
    fields = {"stages": 2, "negatives": "normal"}
    cut = members(benchmark, "new", **fields)
    assert cut["label"].value_counts().to_dict() == {0: 40, 1: 40}
    weighted = paper_but(fields | {"balance": "weight"})
    assert members(benchmark, "new", **fields, balance="weight")["label"].sum() == 100
    train = benchmark.build(weighted, "new", 0).stages[0]["train"]
    np.testing.assert_allclose(np.bincount(train.y, train.weight), len(train) / 2, rtol=1e-5)
    assert "Too few new negatives in stage 1, 2" in benchmark.select(weighted, "new", 0).notes[0]


def test_strict_takes_any_negative_where_none_is_labelled():
    transactions, labels = random_tables(0)
    benchmark = PhishingBenchmark(TransactionNetwork.from_tables(transactions, labels[labels == 1]))
    settings = paper_but({"protocol": "strict", "stages": 3})
    assert "No account is labelled normal" in benchmark.select(settings, "new", 0).notes[0]


@pytest.mark.parametrize("switch", PROTOCOLS["strict"])
def test_each_switch_acts_alone(switch):
    benchmark = PhishingBenchmark(synthetic_network(phishing=100, normal=40, unlabelled=100))
    base = {"stages": 2} | ({"negatives": "normal"} if switch == "balance" else {})
    centres = "new" if switch == "train_graph" else "reappearing"

    def built(fields):
        stage = benchmark.build(paper_but(fields), centres, 0).stages[1]
        return [graphs.x.tobytes() for graphs in stage.values()]

    assert built(base) == built(base)
    assert built(base) != built(base | {switch: PROTOCOLS["strict"][switch]})


def test_too_few_phishing_accounts_are_refused():
    with pytest.raises(InputError, match=r"23 phishing accounts.*fewer than the 30 stages"):
        PhishingBenchmark(random_network(0)).select(paper_but({"stages": 30}), "new", 0)


def test_a_stage_without_negatives_is_refused():
    transactions, _ = random_tables(0)
    everyone = pd.Series(1, pd.concat([transactions["from"], transactions["to"]]).unique())
    benchmark = PhishingBenchmark(TransactionNetwork.from_tables(transactions, everyone))
    with pytest.raises(InputError, match="stage 1 has no negatives"):
        benchmark.select(paper_but({"stages": 2}), "new", 0)
