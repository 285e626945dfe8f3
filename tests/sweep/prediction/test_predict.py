"""Ranking what has no label."""

import importlib
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from torch_geometric.data import Data as Graph

import sweep
from cgl.io.transactions.files import load_network
from cgl.io.transactions.synthetic import synthetic_network
from sweep.prediction import accounts
from sweep.prediction.choice import chosen_settings
from sweep.storage.manifest import Manifest
from tests.benchmarks.classes.graphs import small_graph
from tests.commands import inline, small_network
from tests.sweep.prediction.networks import tables

pytestmark = pytest.mark.slow

AXES = {"strategy": ["kar", "no_graph"], "gnn": ["gcn", "gin"]}
CELL = {"strategy": "kar", "gnn": "gin"}


@pytest.fixture(scope="module")
def folder(store, tmp_path_factory):
    fixed, search = {"protocol": "strict", "epochs": 30}, {"lr": [1e-6, 0.01]}
    return store(tmp_path_factory.mktemp("strict"), fixed, axes=AXES, search=search)


def test_it_ranks_every_unlabelled_account_the_likeliest_first(folder, data):
    network, ranked = small_network(), sweep.predict(folder, CELL, data)
    assert list(ranked)[:3] == ["id", "mean", "std"] and ranked["mean"].is_monotonic_decreasing
    assert sorted(ranked["id"]) == sorted(network.accounts[network.label < 0])


@pytest.mark.parametrize("strategy", AXES["strategy"])
def test_the_models_are_those_of_a_sweep_without_the_held_out_labels(
    store, tmp_path, data, strategy, monkeypatch
):
    """The last stage's validation accounts were scored on the very graph that is ranked on."""
    fixed = {"protocol": "strict", "epochs": 30, "strategy": strategy, "gnn": "gin"}
    network, seen = load_network(sweep.Data(data)), []
    monkeypatch.setattr(accounts, "_validation", lambda plan, *_: seen.append(plan))
    folder = store(tmp_path / "all", fixed, network, seeds=1)
    ranked = sweep.predict(folder, data=data, labelled_too=True)
    (plan,) = seen
    assert 0.1 < plan.held_out.sum() / (network.label >= 0).sum() < 0.3
    hidden = replace(network, label=np.where(plan.held_out, -1, network.label))
    fixed["stage_starts"] = ranked.attrs["stage_starts"]
    results = sweep.load(store(tmp_path / "hidden", fixed, hidden, seeds=1))
    stored = results.predictions.query("scored == 4 and split == 'val'")
    own = ranked.set_index("id")["model"][stored["sample"]]
    assert len(stored) > 1
    np.testing.assert_allclose(own, 0.001 + 0.998 * stored["score"], atol=1e-5)


def test_hidden_phishing_accounts_come_near_the_top_of_accounts_unlike_any_labelled(folder):
    """Most unlabelled accounts here have one transaction, and so are unlike what is trained on."""
    network = synthetic_network(phishing=200, normal=300, unlabelled=100)
    transactions, labels = tables(network)
    hidden = labels.query("label == 1")["address"][::5]
    given = sweep.Data(transactions, labels[~labels["address"].isin(hidden)])
    ranked = sweep.predict(folder, CELL, given, seeds=1)
    auc = roc_auc_score(ranked["id"].isin(hidden), ranked["mean"])
    ours, _, alone, *_ = ranked.attrs["validation"]
    assert auc > 0.95 > alone["auc_unlabelled"]
    assert ours["auc_unlabelled"] == pytest.approx(auc, abs=0.04)
    assert len(hidden) / 2 < ranked["mean"].sum() < len(hidden) * 2


def test_the_scores_average_the_given_share(folder, data):
    ranked = sweep.predict(folder, CELL, data, share=0.003, seeds=1)
    assert ranked["mean"].mean() == pytest.approx(0.003)
    normal = sweep.predict(folder, CELL, data, share=0.003, seeds=1, of_class="normal")
    assert normal["mean"].is_monotonic_decreasing
    np.testing.assert_allclose(normal.set_index("id")["mean"][ranked["id"]], 1 - ranked["mean"])


def test_a_list_or_a_range_of_dates_picks_rows_of_the_whole_ranking(
    folder, data, tmp_path, monkeypatch
):
    monkeypatch.setattr(accounts, "_MOST_UNLABELLED", 100)
    whole = sweep.predict(folder, CELL, data, labelled_too=True, seeds=1).set_index("id")["mean"]
    listed = whole.index[::40]
    (tmp_path / "list.csv").write_text("\n".join(["address", *listed[::-1], "nobody"]))
    options = "--cell", "strategy=kar,gnn=gin", "--data", data, "--seeds", 1, "--out", "out.csv"
    done = inline("predict", folder, *options, "--accounts", "list.csv", cwd=tmp_path)
    assert "lack: 1, such as 'nobody'" in done.stderr and "Validation: " in done.stderr
    found = pd.read_csv(tmp_path / "out.csv", index_col="id")["mean"]
    pd.testing.assert_series_equal(found, whole[listed], rtol=1e-4, check_index_type=False)

    transactions, labels = tables(small_network())
    born = transactions.melt("timestamp", ["from", "to"], value_name="id").groupby("id").min()
    in_2018 = born.index[pd.to_datetime(born["timestamp"], unit="s").dt.year == 2018]
    dated = sweep.predict(folder, CELL, data, since="2018-01-01", before=date(2019, 1, 1), seeds=1)
    assert set(dated["id"]) == set(in_2018) - set(labels["address"])
    np.testing.assert_allclose(dated["mean"], whole[dated["id"]], rtol=1e-4)


def test_a_network_in_which_every_account_has_a_label_can_be_ranked(folder):
    network = small_network()
    given = sweep.Data(*tables(replace(network, label=np.maximum(network.label, 0))))
    with pytest.raises(sweep.InputError, match="add --labelled-too"):
        sweep.predict(folder, CELL, given)
    ranked = sweep.predict(folder, CELL, given, labelled_too=True, seeds=1)
    phishing = ranked["id"].isin(network.accounts[network.label == 1])
    assert roc_auc_score(phishing, ranked["mean"]) > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"share": 4}, "--share must lie between 0 and 1"),
        ({"since": "May"}, "--since: 'May' is neither"),
        ({"since": "2030-01-01"}, "no account to rank has its first transaction in those dates"),
        ({"accounts": []}, "lists no account"),
        ({"accounts": ["0xAB"]}, "the data have none of them, such as '0xab'"),
        ({"accounts": "absent.txt"}, "absent.txt: no such file"),
        ({"save": __file__}, "name a new file"),
        ({"save": "x" * 300}, "cannot be written: File name too long"),
        ({"explain": -1}, "explain must be a whole number from 0"),
    ],
)
def test_a_bad_option_is_refused(folder, data, options, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.predict(folder, CELL, data, **options)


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
    listed = sweep.predict(tmp_path, data=sweep.Data(graph), accounts=[5, 6], seeds=1)
    assert sorted(listed["id"]) == ["5", "6"]
    with pytest.raises(sweep.InputError, match=r"--share needs a sweep .* network of transactions"):
        sweep.predict(tmp_path, data=sweep.Data(graph), share=0.1)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ({"strategy": "kar"}, "fits several cells; add gnn=gcn or gin"),
        ({"strategy": "ewc"}, "no such cell has strategy = ewc, only kar and no_graph"),
        ({"model": "gin"}, "unknown axis 'model'"),
        (CELL, "name it with --data"),
        ("strategy=kar,gin", "expected AXIS=VALUE"),
        ("strategy=kar,strategy=kar", "each axis once"),
    ],
)
def test_what_cannot_be_done_is_refused_before_training(folder, cell, message):
    with pytest.raises(sweep.InputError, match=message):
        sweep.predict(folder, cell)


def test_a_cell_can_name_a_variant_that_holds_an_equals_sign_or_a_comma(store, tmp_path):
    widths = {"w=4": 4, "w=4, or twice that": 8, "gnn=gin,w=12": 12, "plain": 16}
    variants = {name: {"width": width} for name, width in widths.items()}
    store(tmp_path, {"strategy": "naive"}, limit=0, variants=variants, axes={"gnn": AXES["gnn"]})
    manifest = Manifest.read(tmp_path)
    for name, width in widths.items():
        for text in (f"variant={name},gnn=gcn", f"gnn = gcn, variant = {name}"):
            found = chosen_settings(manifest, text, ()).flat
            assert (found["width"], found["gnn"]) == (width, "gcn")
    done = inline("predict", tmp_path, "--cell", "variant=w=4", "--out", tmp_path / "out.csv")
    assert "--cell fits several cells; add gnn=gcn or gin" in done.stderr


def test_a_model_that_reads_the_label_is_refused(store, tmp_path, data, monkeypatch):
    monkeypatch.setattr(sweep, "predict", sweep.predict)
    importlib.import_module("sweep.predict")  # which must leave the name callable
    with pytest.raises(sweep.InputError, match="reads each account's label as a feature"):
        sweep.predict(store(tmp_path, {"protocol": "paper"}, seeds=1), data=data)
