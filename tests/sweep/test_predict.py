"""Ranking what has no label."""

import importlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from torch_geometric.data import Data as Graph

import sweep
from cgl.data.transactions.files import load_network
from tests.benchmarks.classes.graphs import small_graph
from tests.commands import small_network

pytestmark = pytest.mark.slow

AXES = {"strategy": ["kar", "no_graph"], "gnn": ["gcn", "gin"]}
CELL = {"strategy": "kar", "gnn": "gin"}


@pytest.fixture(scope="module")
def folder(store, tmp_path_factory):
    fixed, search = {"protocol": "strict", "epochs": 30}, {"lr": [1e-6, 0.01]}
    return store(tmp_path_factory.mktemp("strict"), fixed, axes=AXES, search=search)


def test_it_ranks_every_unlabelled_account_the_likeliest_first(folder, data):
    network, ranked = small_network(), sweep.predict(folder, CELL, data)
    assert list(ranked) == ["id", "mean", "std"] and ranked["mean"].is_monotonic_decreasing
    assert sorted(ranked["id"]) == sorted(network.accounts[network.label < 0])


@pytest.mark.parametrize("strategy", AXES["strategy"])
def test_the_scores_are_those_of_the_sweeps_own_models(store, tmp_path, data, strategy):
    """The last stage's held-out accounts were scored on the very graph that is ranked on."""
    network = sweep.Data(data)
    fixed = {"protocol": "strict", "epochs": 30, "strategy": strategy, "gnn": "gin"}
    results = sweep.load(store(tmp_path, fixed, load_network(network)))
    stored = results.predictions.query("scored == 4 and split == 'val'").groupby("sample")["score"]
    stored = stored.agg(["mean", "std", "size"]).query("size == 2")
    ranked = sweep.predict(tmp_path, data=network, labelled_too=True).set_index("id")
    assert len(stored) > 1
    np.testing.assert_allclose(ranked.loc[stored.index], stored[["mean", "std"]], atol=1e-5)


def test_accounts_whose_labels_are_hidden_come_near_the_top(folder, data):
    labels = pd.read_csv(data / "labels.csv")
    hidden = labels.query("label == 1")["address"][::4]
    given = sweep.Data(data / "transactions.csv", labels[~labels["address"].isin(hidden)])
    ranked = sweep.predict(folder, CELL, given, seeds=1)
    assert roc_auc_score(ranked["id"].isin(hidden), ranked["mean"]) > 0.8


def test_nodes_of_many_classes_get_their_likeliest_class(store, tmp_path):
    whole = small_graph(features=32)
    y = np.where(np.arange(300) % 5, whole.label, -1)
    fixed = {"benchmark": "classes", "stages": None, "strategy": "joint", "epochs": 30, "lr": 0.02}
    store(tmp_path, fixed, replace(whole, label=y))
    graph = Graph(x=whole.x, edge_index=np.stack(whole.links.nonzero()), y=y)
    ranked = sweep.predict(tmp_path, data=sweep.Data(graph))
    assert len(ranked) == 60
    assert np.mean(ranked["class"].astype(int) == whole.label[ranked["id"].astype(int)]) > 0.7
    first = sweep.predict(tmp_path, data=sweep.Data(graph), of_class="3")["id"][0]
    assert whole.label[int(first)] == 3


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ({"strategy": "kar"}, "fits several cells; add gnn=gcn or gin"),
        ({"strategy": "ewc"}, "no such cell has strategy = ewc, only kar and no_graph"),
        ({"model": "gin"}, "unknown axis 'model'"),
        (CELL, "name it with --data"),
    ],
)
def test_what_cannot_be_done_is_refused_before_training(folder, cell, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.predict(folder, cell)


def test_a_model_that_reads_the_label_is_refused(store, tmp_path, data, monkeypatch):
    monkeypatch.setattr(sweep, "predict", sweep.predict)
    importlib.import_module("sweep.predict")  # which must leave the name callable
    with pytest.raises(sweep.InputError, match="reads each account's label as a feature"):
        sweep.predict(store(tmp_path, {"protocol": "paper"}, seeds=1), data=data)
