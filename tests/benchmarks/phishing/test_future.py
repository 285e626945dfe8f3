"""The protocol `future`: what each sample shows, when its label arrives, and what is refused."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sweep
from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.benchmarks.transactions.merged_edges import MergedEdges
from cgl.benchmarks.transactions.merged_graph import MergedGraph
from cgl.benchmarks.transactions.timed_graph import TimedGraph
from cgl.common.errors import InputError
from cgl.io.transactions.files import load_network
from cgl.io.transactions.network import TransactionNetwork
from cgl.settings import parse_settings
from tests.benchmarks.phishing.networks import random_network, random_tables

DAY = 86_400
BASE = {"protocol": "future", "stages": 5, "search_stages": 2, "partition": "time"}


def daily_tables(seed=0):
    """The last transaction is on day 133."""
    transactions, labels = random_tables(seed)
    return transactions.assign(timestamp=transactions["timestamp"] * DAY), labels


def built(network=None, centres="new", **fields):
    benchmark = PhishingBenchmark(network or TransactionNetwork.from_tables(*daily_tables()))
    settings = parse_settings(BASE | fields).benchmark.fields
    return benchmark.notes(settings, centres), benchmark.build(settings, centres, 0)


def births(transactions):
    ends = transactions.melt("timestamp", ["from", "to"], value_name="account")
    return ends.groupby("account")["timestamp"].min()


def stage_of(times):
    return (times // (133 * DAY / 5)).astype(int).clip(upper=4) + 1


@given(st.integers(0, 10**6), st.integers(1, 3), st.sampled_from(["edges", "transactions"]))
def test_a_sample_at_its_moment_equals_one_from_the_graph_of_that_moment(seed, hops, degrees):
    network, random = random_network(seed), np.random.default_rng(seed)
    pairs, centres, moments = (
        MergedEdges(network),
        random.choice(80, 6),
        random.integers(401, size=6),
    )
    timed = TimedGraph(pairs)
    nodes, edges, node_ptr, edge_ptr = timed.cut(centres, moments, hops, 3, salt=5)
    x = timed.features(nodes, np.repeat(moments, np.diff(node_ptr)), degrees, log=False)
    for i, moment in enumerate(moments):
        then = MergedGraph(pairs, slice(0, moment), degrees)
        own_nodes, own_edges, *_ = then.cut(centres[[i]], hops, 3, salt=5)
        rows = slice(*node_ptr[i : i + 2])
        np.testing.assert_array_equal(nodes[rows], own_nodes)
        np.testing.assert_array_equal(edges[:, slice(*edge_ptr[i : i + 2])] - rows.start, own_edges)
        np.testing.assert_array_equal(x[rows], then.features(own_nodes, False, False))


@pytest.mark.parametrize("observe", ["stage", "2 days", "3 transactions"])
def test_an_account_shows_what_it_had_done_when_it_was_judged(observe):
    transactions, _ = daily_tables()
    born, time = births(transactions), transactions["timestamp"]
    _, dataset = built(observe=observe, features="raw")
    for samples in (dataset.stages[3]["test"], dataset.stages[1]["train"]):
        assert len(samples) > 5
        for name, x in zip(samples.names, samples.x[samples.centre], strict=True):
            own = transactions[(transactions["from"] == name) | (transactions["to"] == name)]
            seen = own[stage_of(time)[own.index] == stage_of(born)[name]]
            if observe == "2 days":
                seen = own[own["timestamp"] <= born[name] + 2 * DAY]
            elif observe != "stage":
                seen = seen[seen["timestamp"] <= seen["timestamp"].head(3).max()]
            assert x[5:7].tolist() == [
                seen["value"][seen[end] == name].sum() for end in ("to", "from")
            ]


@pytest.mark.parametrize("delay", [0, 20])
def test_each_account_is_tested_as_it_arrives_and_trained_on_when_its_label_does(delay):
    transactions, labels = daily_tables()
    born = births(transactions)[labels.index]
    members = built(label_delay=delay)[1].members().set_index("sample")
    arrival, known = stage_of(born), stage_of((born + delay * DAY)[lambda t: t <= 133 * DAY])
    stages = {split: rows["stage"].to_dict() for split, rows in members.groupby("split")}
    assert stages["train"] == known.to_dict()
    assert stages["test"] == arrival[arrival > 2].to_dict()
    assert stages["val"] == arrival[known[known <= 2].index][lambda s: s > 1].to_dict()


def test_a_phishing_account_can_be_a_negative_until_it_is_reported():
    network = TransactionNetwork.from_tables(*daily_tables())
    transactions, labels = daily_tables()
    oldest = births(transactions)[labels.index[labels == 1]].idxmin()
    late = np.flatnonzero(network.accounts == oldest)
    reported = np.full(len(network.accounts), np.nan)
    reported[late] = 90 * DAY
    for negatives, expected in (("normal", [(4, 1)]), ("any", [(1, 0), (4, 1)])):
        members = built(replace(network, reported=reported), negatives=negatives)[1].members()
        own = members[members["sample"] == network.accounts[late[0]]]
        assert list(zip(own["stage"], own["label"], strict=True)) == expected


def test_dates_in_the_labels_take_the_place_of_the_delay(tmp_path):
    transactions, labels = daily_tables()
    transactions.to_csv(tmp_path / "transactions.csv", index=False)
    born = births(transactions)[labels.index].sort_values()
    first, last = born.index[0], born.index[-20]
    table = labels.rename_axis("address").rename("label").reset_index()
    dates = table["address"].map({first: "1970-04-01", last: "1969-12-01 08:00"})
    table.assign(reported=dates).to_csv(tmp_path / "labels.csv", index=False)
    for _ in range(2):  # the second time from the cache
        notes, dataset = built(load_network(sweep.Data(tmp_path)), label_delay=5)
        trained = dataset.members().query("split == 'train'").set_index("sample")["stage"]
        assert trained[[first, last]].tolist() == [4, stage_of(born)[last]]
        assert any("1 labels are dated before" in note for note in notes)

    table.assign(date="1969-01-01").to_csv(tmp_path / "labels.csv", index=False)
    with pytest.raises(InputError, match="all dates of the labels lie before"):
        built(load_network(sweep.Data(tmp_path)))

    table.assign(date=dates.fillna("soon")).to_csv(tmp_path / "labels.csv", index=False)
    unreadable = load_network(sweep.Data(tmp_path))
    built(unreadable, protocol="strict", stages=2)
    with pytest.raises(InputError, match=r"labels\.csv.*soon.*--column reported="):
        built(unreadable)
    assert load_network(sweep.Data(tmp_path, columns={"reported": ""})).reported is None


def test_a_stage_without_new_labels_and_a_rate_that_cannot_be_measured_are_named():
    notes = " ".join(built(label_delay=27, search_stages=3)[0])
    assert "No label arrives in stage 1" in notes
    assert "takes 100 negatives to measure" in notes
    assert "There are fewer in stage 4 and 5, and so no real-AP" in notes


def test_an_empty_stage_is_refused_among_those_of_the_search_too():
    transactions, labels = daily_tables()
    early = transactions[:1].assign(**{"from": "x", "to": "y", "timestamp": 0})
    late = transactions.assign(timestamp=transactions["timestamp"] + 90 * DAY)
    network = TransactionNetwork.from_tables(pd.concat([early, late]), labels)
    with pytest.raises(InputError, match="stage 1 of 5 has no new labelled account"):
        built(network, search_stages=3)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"label_delay": 100}, "have not yet arrived"),
        ({"search_stages": 5}, "leaves none of the 5 stages"),
        ({"observe": "a week"}, 'such as "7 days"'),
        ({"observe": "0 days"}, 'such as "7 days"'),
        ({"component": "largest"}, "needs component = all"),
        ({"label_feature": True}, "needs label_feature = false"),
        ({"best_epoch": True}, "holds none out"),
    ],
)
def test_settings_that_cannot_be_tested_on_the_future(fields, message):
    with pytest.raises(InputError, match=message):
        built(**fields)
