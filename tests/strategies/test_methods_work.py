"""Each method does what it is for, on synthetic data where the answer is clear."""

import numpy as np
import pandas as pd
import pytest

import sweep
from cgl import gnns, strategies
from tests.strategies.constructed import (
    a_cue_reverses,
    accuracies,
    classes_in_turn,
    habits_change,
    only_history_tells,
    told_by_a_neighbour,
)
from tests.strategies.test_memory import WITH_BUDGET
from tests.strategies.test_own_classifiers import OWN_CLASSIFIERS

pytestmark = pytest.mark.slow

TRAINING = {"epochs": 40, "lr": 0.01, "dropout": 0}


@pytest.mark.parametrize(
    ("benchmark", "engine", "gnn"),
    [
        (benchmark, engine, gnn)
        for benchmark, engines in (
            ("phishing", ("compiled", "torch", "graphed")),
            ("nodes", ["torch"]),
        )
        for engine in engines
        for gnn in gnns.taking("node" if benchmark == "nodes" else "subgraph")
        if gnn != "sage" or engine == "torch"
    ],
)
def test_every_gnn_learns_what_only_a_neighbour_shows(benchmark, engine, gnn):
    fields = {"strategy": "naive", "engine": engine, "gnn": gnn, "lr": 0.01, "heads": 2}
    epochs = 8 if benchmark == "phishing" else 30
    assert accuracies(told_by_a_neighbour(benchmark), epochs=epochs, **fields)[0, 0] > 0.9


def test_a_model_without_the_graph_cannot_learn_that():
    assert accuracies(told_by_a_neighbour("nodes"), strategy="no_graph")[0, 0] < 0.7


def test_naive_forgets_where_classes_arrive_in_turn():
    fields = {"strategy": "naive", "train_nodes": "new", "epochs": 100, "lr": 0.02, "dropout": 0}
    r = accuracies(classes_in_turn(), **fields)
    assert r.diagonal().min() > 0.9
    assert r[-1, :-1].max() < 0.1


#: For each strategy, its settings, and those that switch its mechanism off.
REGULARISERS = {
    "ewc": ({"ewc_lambda": 1e6}, {"ewc_lambda": 0}),
    "mas": ({"mas_lambda": 10}, {"mas_lambda": 0}),
    # The squared gradient of a whole batch is far smaller than the mean of its samples' squares.
    "twp": ({"twp_lambda_loss": 1e9}, {"twp_lambda_loss": 0, "twp_lambda_topology": 0}),
    "twp_formula": ({"twp_lambda_loss": 1e6}, {"twp_lambda_loss": 0, "twp_lambda_topology": 0}),
    "lwf": ({"lwf_lambda": 0.7, "lwf_temperature": 1}, {"lwf_lambda": 0}),
    "gem": ({}, {"strategy": "naive"}),
}
REPLAYERS = {
    "ergnn": ({"train_nodes": "new"}, {"strategy": "naive"}),
    "continualgnn": (
        {"train_nodes": "new"},
        {"memory_budget": 0, "continualgnn_lambda": 0, "continualgnn_ratio": 0},
    ),
    "kar": ({}, {"strategy": "naive", "train_nodes": "new"}),
    "cumulative": ({}, {"strategy": "naive", "train_nodes": "new"}),
    "retraining": ({}, {"strategy": "naive", "train_nodes": "new"}),
}


def assert_forgets_less(data, fields, off):
    """It keeps much of the first stage and learns the last. Without its mechanism it forgets."""
    with_it, without = accuracies(data, **fields), accuracies(data, **fields | off)
    assert without[0, 0] > 0.9 and without[-1, 0] < 0.2
    assert with_it[-1, 0] > without[-1, 0] + 0.4 and with_it[-1, -1] > 0.7


@pytest.mark.parametrize("benchmark", ["phishing", "nodes"])
@pytest.mark.parametrize("strategy", REGULARISERS)
def test_a_regulariser_keeps_a_cue_that_fine_tuning_unlearns(strategy, benchmark):
    on, off = REGULARISERS[strategy]
    fields = (
        TRAINING
        | {"strategy": strategy}
        | on
        | ({"batch_size": 200} if benchmark == "phishing" else {})
    )
    assert_forgets_less(a_cue_reverses(benchmark), fields, off)


@pytest.mark.parametrize("strategy", REPLAYERS)
def test_replay_keeps_the_earlier_classes(strategy):
    on, off = REPLAYERS[strategy]
    fields = {"strategy": strategy, "epochs": 100, "lr": 0.02, "dropout": 0} | on
    assert_forgets_less(classes_in_turn(), fields, off)


@pytest.mark.parametrize("strategy", ["kar", "retraining", "joint", "replay", "ssm", "derpp"])
def test_replayed_accounts_keep_the_earlier_habits(strategy):
    assert_forgets_less(habits_change(), TRAINING | {"strategy": strategy}, {"strategy": "naive"})


@pytest.mark.parametrize("update", ["continue", "frozen"])
def test_ccc_reads_a_class_from_history_when_nothing_else_can_tell_it(update):
    """Weight decay erases what the GNN knew of the kinds that step 2 does not train on."""
    fields = {"strategy": "ccc", "epochs": 200, "lr": 0.02, "weight_decay": 0.01, "dropout": 0}
    fields |= {"ccc_ratio": 0.2, "ccc_epochs": 60, "ccc_update": update}
    near, everywhere, none = (
        accuracies(only_history_tells(), ccc_history=history, **fields)
        for history in ("region", "all", "none")
    )
    assert none[1, 1] < 0.6 and near[1, 1] > 0.9
    # Old nodes lie outside the region of change, so only history for all nodes protects them.
    assert near[1, 0] < 0.8 and everywhere[1, 0] > 0.9


USERS = [f"user {i}" for i in range(20)]


def mrr(past, future, strategy, **fields):
    """Of a rule that knows the edges of `past`, in their order, on those of `future`."""
    rows = pd.DataFrame([*past, *future], columns=["source", "target"])
    rows["time"] = [*range(len(past)), *[1000] * len(future)]
    fields |= {"benchmark": "links", "strategy": strategy, "stage_length": 1000, "search_stages": 1}
    return sweep.run_sequence(fields, sweep.Data(rows)).metrics["MRR"]


def test_recency_finds_the_last_partner_among_all_who_have_met():
    """Each user has met all ten items once, so to EdgeBank they tie at the rank 5.5."""
    pairs = [(user, f"item {i}") for user in USERS for i in range(10)]
    past = [pairs[i] for i in np.random.default_rng(0).permutation(len(pairs))]
    last, first = dict(past).items(), dict(reversed(past)).items()
    assert mrr(past, last, "recency") == 1
    assert mrr(past, first, "recency") == pytest.approx(1 / 10)
    assert mrr(past, last, "edgebank") == pytest.approx(1 / 5.5)


def test_decayed_popularity_prefers_the_new_favourite_to_one_with_more_events():
    old, new = ([(user, item) for user in USERS] for item in ("old", "new"))
    past = 10 * old + 2 * new
    assert mrr(past, new, "decayed_popularity", popularity_half_life=20) == 1
    assert mrr(past, new, "decayed_popularity", popularity_half_life=10_000) == 1 / 2
    assert mrr(past, new, "popularity") == 1 / 2


def test_every_strategy_is_among_these():
    others = {"naive", "ccc", "majority", "no_graph", "nearest_mean", "joint", *WITH_BUDGET}
    others |= {"frozen", "window", "boosted_trees"}  # in test_deployment_rows.py
    others |= {"edgebank", "popularity", "common_neighbours"}  # in benchmarks/links/
    others |= {"recency", "decayed_popularity"}  # just above
    others |= {"gem_by_epoch", "multi_task"}  # in training/test_on_whole_graphs.py
    assert {*REGULARISERS, *REPLAYERS, *OWN_CLASSIFIERS, *others} == set(strategies.known())
