from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestCentroid

from cgl import strategies
from cgl.benchmarks.classes.benchmark import ClassBenchmark
from cgl.common.errors import InputError
from cgl.io.static.graph import StaticGraph
from tests.benchmarks.classes.graphs import build, run, settings, small_graph

ALL = strategies.taking("node")


def smoothed(graph):
    return graph.adjacency @ (graph.adjacency @ graph.x[: len(graph)])


@pytest.mark.parametrize("order", ["label", "random"])
@pytest.mark.parametrize("edges", ["keep", "drop"])
def test_each_stage_has_the_subgraph_that_networkx_cuts(edges, order):
    data, dataset = small_graph(), build(edges=edges, class_order=order)
    whole, parts = nx.from_scipy_sparse_array(data.links), []
    for stage in range(1, 4):
        step = dataset.step(stage)
        nodes = step.graph.names.astype(int)
        own = set(data.label[nodes[step.first_new :]])
        assert len(own) == 2
        parts.append(np.flatnonzero(np.isin(data.label, list(own))))
        pieces = [np.concatenate(parts)] if edges == "keep" else parts
        expected = nx.union_all([whole.subgraph(each.tolist()) for each in pieces])
        links = nx.to_numpy_array(expected, nodes.tolist(), weight=None)
        scale = links.sum(axis=1) ** -0.5
        assert len(nodes) == len(expected)
        np.testing.assert_allclose(
            step.graph.adjacency.toarray(), scale[:, None] * links * scale, 1e-6
        )
        np.testing.assert_array_equal(step.graph.x, data.x[nodes])


def test_each_class_is_split_60_20_20_and_no_seed_tests_a_validation_node():
    first, second = (build(seed=seed).members() for seed in (0, 1))
    held = first.drop_duplicates("sample").groupby("label")["split"]
    shares = held.value_counts(normalize=True).unstack()
    np.testing.assert_allclose(shares[["train", "val", "test"]], [[0.6, 0.2, 0.2]] * 6, atol=0.03)
    val, test = (
        [set(m["sample"][m["split"] == s]) for m in (first, second)] for s in ("val", "test")
    )
    assert val[0] == val[1] and test[0] != test[1]


def test_a_random_order_follows_the_seed():
    orders = [
        build(seed=s, class_order="random", scenario="task").tasks.tolist() for s in (0, 0, 1)
    ]
    assert orders[0] == orders[1] != orders[2]


@pytest.mark.parametrize("strategy", ALL)
def test_nothing_of_a_later_stage_and_no_held_out_label_reaches_an_earlier_one(strategy):
    data, rng = small_graph(), np.random.default_rng(0)
    late = np.flatnonzero(data.label >= 4)
    x, y, ends = data.x.copy(), data.label.copy(), np.stack(data.links.nonzero())
    x[late], y[late] = rng.normal(5, 1, x[late].shape), rng.permutation(y[late])
    added = np.stack([rng.choice(late, 500), rng.integers(len(y), size=500)])
    other = StaticGraph.of(x, np.hstack([ends[:, ~np.isin(ends, late).any(axis=0)], added]), y)
    fields = {"strategy": strategy, "memory_budget": 3}
    honest, changed = run(data, **fields).predictions, run(other, **fields).predictions
    pd.testing.assert_frame_equal(
        *(p.query("trained < 3") for p in (honest, changed)), check_exact=True
    )
    assert not honest.equals(changed)
    assert all(
        (step.label[build().part[: len(step.label)] > 0] == -1).all() for step in build().steps
    )


@pytest.mark.parametrize("strategy", ALL)
def test_a_task_incremental_prediction_never_leaves_its_task(strategy):
    found = run(strategy=strategy, scenario="task", memory_budget=3).predictions
    if strategy == "frozen":  # it never meets the later tasks' classes, and so predicts none there
        found = found[(found["scored"] == 1) | (found["predicted"] != -1)]
    assert (found["predicted"] // 2 == found["label"] // 2).all()


def test_a_class_incremental_prediction_is_among_the_classes_so_far_and_leaves_its_task():
    found = run(strategy="naive", epochs=30).predictions
    assert (found["predicted"] < 2 * found["trained"]).all()
    assert (found["predicted"] // 2 != found["label"] // 2).any()


def test_the_task_scenario_trains_each_task_on_its_own_classes_alone():
    """With no weight decay, nothing then moves the first task's rows of the classifier."""
    data = small_graph()
    short = replace(data, label=np.where(data.label < 4, data.label, -1))
    rows = {
        scenario: [
            run(each, strategy="naive", scenario=scenario).state["classify.weight"][:2]
            for each in (short, data)
        ]
        for scenario in ("task", "class")
    }
    assert np.array_equal(*rows["task"]) and not np.array_equal(*rows["class"])


def test_balance_weights_each_class_equally_or_not_at_all():
    for balance, totals_equal in (("weight", True), ("none", False)):
        dataset = build(balance=balance)
        offered = dataset.offered(1, settings(strategy="naive").scope, dataset.step(1))
        assert np.isclose(*np.bincount(offered.y, offered.weight)) == totals_equal


def test_the_nearest_class_mean_is_scikit_learns():
    dataset = build()
    x, train = smoothed(dataset.step(3).graph), dataset.part == 0
    expected = NearestCentroid().fit(x[train], dataset.label[train]).predict(x)
    found = run(strategy="nearest_mean").predictions.query("trained == 3")
    assert (
        found["predicted"].tolist() == pd.Series(expected, dataset.names)[found["sample"]].tolist()
    )


@pytest.mark.parametrize("noise", [False, True])
def test_the_audit_says_how_often_mean_features_give_the_stage_away(noise):
    data = small_graph(classes=20, nodes=600, edges=0 if noise else 700)
    x = np.random.default_rng(1).normal(size=data.x.shape).astype(np.float32) if noise else data.x
    dataset = build(replace(data, x=x), edges="drop")
    x, stage = smoothed(dataset.step(10).graph), dataset.lives[0]
    train, test = dataset.part == 0, dataset.part == 2
    means = [x[test & (stage == each)].mean(axis=0) for each in range(10)]
    right = NearestCentroid().fit(x[train], stage[train]).predict(means) == np.arange(10)
    assert dataset.stages_given_away == right.mean() and (right.mean() < 0.5) == noise
    assert build(edges="keep").stages_given_away is None


def with_sizes(*sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    return ClassBenchmark(StaticGraph.of(np.ones((len(y), 2)), np.empty((2, 0), int), y))


def test_the_dropped_classes_are_named():
    notes = with_sizes(9, 1, 9, 9, 9, 7).notes(settings().benchmark.fields, "new")
    assert "fewer than 2 nodes, and are dropped: 1 (size 1)" in notes[0]
    assert "fill no whole stage, and are dropped: 5 (size 7)" in notes[1]


@pytest.mark.parametrize(
    ("sizes", "fields", "message"),
    [
        ((9, 9, 9, 1), {}, "two stages of 2 classes need 4, and the data have 3"),
        ((9, 2, 9, 9), {}, "the class 1 has 2 nodes.*min_class_size=3"),
        ((9, 9), {"scenario": "task", "classes_per_stage": 1}, "a task of one class"),
    ],
)
def test_classes_that_make_no_stages_are_refused(sizes, fields, message):
    with pytest.raises(InputError, match=message):
        with_sizes(*sizes).notes(settings(**fields).benchmark.fields, "new")
