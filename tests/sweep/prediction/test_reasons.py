"""What `predict` says about its list: how good it is, and why each account is on it."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import sweep
from cgl.benchmarks.transactions.merged_graph import FEATURES
from cgl.io.transactions.network import TransactionNetwork
from cgl.training.loop import StageSequence
from sweep.prediction import accounts, reasons, scoring
from sweep.prediction.reasons import phishing_neighbours
from tests.commands import small_network
from tests.sweep.prediction.networks import tables

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("few_trees")]

TRANSACTIONS, LABELS = tables(small_network())
GIVEN = sweep.Data(TRANSACTIONS, LABELS)


@pytest.fixture(scope="module")
def folder(store, tmp_path_factory):
    axes, fixed = {"strategy": ["majority", "no_graph"]}, {"stages": 2}
    return store(tmp_path_factory.mktemp("reasons"), fixed, seeds=1, limit=0, axes=axes)


def rows_of(ranked):
    return {row["ranked_by"]: row for row in ranked.attrs["validation"] if row["accounts"] == "all"}


def test_the_list_with_no_model_is_that_of_majority_and_the_fair_measure_leads(
    folder, capsys, monkeypatch
):
    plans, validation = [], accounts._validation
    monkeypatch.setattr(accounts, "_validation", lambda *a: plans.append(a[0]) or validation(*a))
    floor = sweep.predict(folder, "strategy=majority", GIVEN, labelled_too=True, explain=0)
    said = capsys.readouterr().err
    assert "NO BETTER than a list with no model" in said and "the model alone gets 0.500" in said
    assert "are not probabilities" in said and "calibrated" not in said

    ranked = sweep.predict(folder, "strategy=no_graph", GIVEN, labelled_too=True, explain=0)
    held_out = LABELS[plans[0].held_out[LABELS.index]]
    ours, without = (
        roc_auc_score(held_out["label"], each.set_index("id")["mean"][held_out["address"]])
        for each in (ranked, floor)
    )
    first = capsys.readouterr().err.partition("Validation: ")[2].partition("Ranked by")[0]
    assert f"The scores get {ours:.3f}, a list with no model gets {without:.3f}" in first
    assert ours != without
    assert rows_of(ranked)["no model"] == rows_of(floor)["the scores"] | {"ranked_by": "no model"}

    # The score rises with the product of its two parts, and with nothing else.
    product = logit(ranked["model"] * ranked["resemblance"])
    assert np.corrcoef(product, logit(ranked["mean"]))[0, 1] == pytest.approx(1)


def test_it_says_when_no_fair_measure_exists(folder, capsys):
    given = sweep.Data(TRANSACTIONS, LABELS.query("label == 1"))
    ranked = sweep.predict(folder, "strategy=majority", given, explain=0)
    said = capsys.readouterr().err
    assert "Validation: NO FAIR MEASURE exists, since no account labelled normal" in said
    assert rows_of(ranked)["the scores"]["auc_normal"] is None


@pytest.mark.parametrize("benchmark", ["phishing", "nodes"])
def test_the_reasons_are_the_terms_of_a_linear_model(store, tmp_path, monkeypatch, benchmark):
    """With no trees and no scaling, a feature's effect is its weight times (value − median)."""
    graph = nx.from_pandas_edgelist(TRANSACTIONS, "from", "to", create_using=nx.DiGraph)
    features = pd.DataFrame({"in_degree": dict(graph.in_degree)})
    features["out_amount"] = TRANSACTIONS.groupby("from")["value"].sum()
    features, weights = np.log1p(features.fillna(0)), {"in_degree": 0.9, "out_amount": -0.4}

    def logits(self, samples):
        x = samples.graph.x[samples.nodes]
        odds = sum(w * x[:, FEATURES.index(name) - len(FEATURES)] for name, w in weights.items())
        return np.column_stack([0 * odds, odds])

    monkeypatch.setattr(StageSequence, "logits", logits)
    monkeypatch.setattr(scoring, "FEWEST_UNLABELLED", np.inf)
    monkeypatch.setattr(accounts, "_FEWEST_PHISHING", np.inf)
    fixed = {"benchmark": benchmark, "strategy": "majority", "stages": 2}
    folder = store(tmp_path, fixed, seeds=2, limit=0)
    above = features - features.drop(LABELS["address"]).median()
    for of_class, sign in (("phishing", 1), ("normal", -1)):
        ranked = sweep.predict(folder, data=GIVEN, of_class=of_class, explain=30)
        assert ranked["reasons"][:30].all() and not ranked["reasons"][30:].any()
        for name, text in ranked.set_index("id")["reasons"][:30].items():
            terms = (sign * above.loc[name] * pd.Series(weights)).sort_values(key=abs)[::-1]
            terms = terms[terms.abs() >= 0.05]
            found = pd.Series(text.split(", ")).str.extract(r"(\w+) (\w+) \((.*)\)")
            assert found[1].tolist() == terms.index.tolist()
            assert (found[0] == "high").tolist() == (above.loc[name, terms.index] > 0).tolist()
            np.testing.assert_allclose(found[2].astype(float), terms, atol=0.08)


def test_a_feature_of_the_neighbours_is_named_as_theirs(folder, monkeypatch):
    def logits(self, samples):
        odds = samples.graph.neighbour_means(samples.nodes)[:, FEATURES.index("in_amount")]
        return np.column_stack([0 * odds, odds])

    monkeypatch.setattr(StageSequence, "logits", logits)
    monkeypatch.setattr(scoring, "FEWEST_UNLABELLED", np.inf)
    found = sweep.predict(folder, "strategy=majority", GIVEN)["reasons"][:100]
    assert found.str.fullmatch(r"high neighbours' in_amount \(\+[0-9.]+\)").all()


def test_the_phishing_neighbours_are_those_of_networkx(folder, monkeypatch):
    monkeypatch.setattr(reasons, "_MOST_NEIGHBOURS", 3)
    graph = nx.from_pandas_edgelist(TRANSACTIONS, "from", "to")
    phishing = set(LABELS.query("label == 1")["address"])
    ranked = sweep.predict(folder, "strategy=majority", GIVEN, labelled_too=True, explain=0)
    assert ranked["phishing_neighbours"].max() > 3
    for row in ranked.itertuples():
        expected = set(graph[row.id]) & phishing - {row.id}
        named = set(filter(None, row.phishing_neighbour_ids.split(", ")))
        assert row.phishing_neighbours == len(expected)
        assert named <= expected and len(named) == min(len(expected), 3)


def test_the_neighbour_with_the_most_transactions_is_named_first():
    log = pd.DataFrame({"from": [*"aacb"], "to": [*"bcab"], "timestamp": 0, "value": 1})
    found = phishing_neighbours(TransactionNetwork.from_tables(log, pd.Series({"b": 1, "c": 1})))
    assert found.to_dict("index") == {
        0: {"phishing_neighbours": 2, "phishing_neighbour_ids": "c, b"}
    }
