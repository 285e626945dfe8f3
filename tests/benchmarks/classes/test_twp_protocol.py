"""The whole graph in every stage, and a split by counts, as the code of TWP has them."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from cgl.benchmarks.classes.benchmark import ClassBenchmark
from cgl.common.errors import InputError
from cgl.settings import parse_settings
from cgl.settings.identity import trial_id
from tests.benchmarks.classes.graphs import build, run, settings, small_graph

COUNTS = {"split_by": "count", "train_count": 90, "val_count": 60}


def with_nodes_of_no_stage():
    """Its seventh class fills no stage, and ten nodes have no label."""
    data = small_graph(classes=7)
    return replace(data, label=np.where(np.arange(300) < 10, -1, data.label))


def nodes_by_split(dataset):
    return [set(dataset.names[dataset.part == index]) for index in range(3)]


@pytest.mark.parametrize("split", [{}, COUNTS], ids=["share", "count"])
def test_every_stage_has_the_whole_graph_and_the_training_labels_so_far(split):
    data = with_nodes_of_no_stage()
    dataset = build(data, edges="whole", **split)
    growing = build(data, edges="keep", **split)
    assert nodes_by_split(dataset) == nodes_by_split(growing)
    for stage in range(1, 4):
        step = dataset.step(stage)
        nodes = step.graph.names.astype(int)
        links = nx.to_numpy_array(nx.from_scipy_sparse_array(data.links), nodes.tolist())
        scale = links.sum(axis=1) ** -0.5
        assert sorted(nodes) == list(range(300))
        np.testing.assert_allclose(
            step.graph.adjacency.toarray(), scale[:, None] * links * scale, 1e-6
        )
        np.testing.assert_array_equal(step.graph.x, data.x[nodes])
        trains = np.isin(step.graph.names, list(nodes_by_split(growing)[0]))
        shown = trains & (data.label[nodes] < 2 * stage)
        np.testing.assert_array_equal(step.label, np.where(shown, data.label[nodes], -1))
        for strategy, classes in (("naive", 2), ("joint", 2 * stage)):
            offered = dataset.offered(stage, settings(strategy=strategy).scope, step)
            assert set(offered.y) == set(range(2 * stage - classes, 2 * stage))
    pd.testing.assert_frame_equal(dataset.members(), growing.members())


@pytest.mark.parametrize("edges", ["keep", "whole"])
def test_later_features_reach_the_first_stage_just_where_the_captions_name_a_leak(edges):
    data = small_graph()
    other = replace(data, x=np.where(data.label[:, None] >= 4, -data.x, data.x))
    fields = {"edges": edges, "strategy": "naive", "engine": "torch"}
    first, second = (
        run(each, **fields).predictions.query("trained == 1") for each in (data, other)
    )
    leaks = settings(**fields).words.leaks(settings(**fields).benchmark.fields)
    assert (not first.equals(second)) == bool(leaks) == (edges == "whole")


def test_the_whole_graph_is_scaled_once_over_all_its_nodes():
    data = with_nodes_of_no_stage()
    dataset = build(replace(data, x=data.x * 1e4), edges="whole")
    x = data.x[dataset.names.astype(int)]
    for stage in range(1, 4):
        found = dataset.step(stage).graph.x
        np.testing.assert_allclose(found, (x - x.mean(axis=0)) / x.std(axis=0), atol=1e-4)


def test_the_summary_counts_each_stages_own_nodes():
    benchmark = ClassBenchmark(with_nodes_of_no_stage())
    whole, growing = (
        pd.DataFrame(benchmark.summary(settings(edges=each).benchmark.fields)["stages"])
        for each in ("whole", "keep")
    )
    assert set(whole.pop("edges_so_far")) == {benchmark.data.counts()["edges"]}
    pd.testing.assert_frame_equal(whole, growing.drop(columns="edges_so_far"))


def test_counts_are_drawn_from_all_classes_and_no_seed_tests_a_validation_node():
    first, second = (build(seed=seed, class_order="random", **COUNTS) for seed in (0, 1))
    (train, val, test), (other_train, other_val, _) = map(nodes_by_split, (first, second))
    assert (len(train), len(val), len(test)) == (90, 60, 150)
    assert val == other_val and train != other_train
    by_class = [np.bincount(each.label[each.part == 0]).tolist() for each in (first, second)]
    assert by_class[0] != by_class[1]


@pytest.mark.parametrize(
    ("counts", "lacking"),
    [({"train_count": 2}, "train"), ({"val_count": 2}, "val"), ({"train_count": 999}, "test")],
)
def test_counts_that_leave_a_class_out_of_a_split_are_refused(counts, lacking):
    with pytest.raises(InputError, match=f"from 300 leaves the class .* no {lacking} node"):
        build(**COUNTS | counts)


def test_an_id_covers_the_fields_of_its_own_kind_of_split_alone():
    def name(**fields):
        return trial_id("data", parse_settings({"benchmark": "classes"} | fields).settled(), 0)

    assert name(train_count=7, val_count=7) == name()
    assert "split_by" not in parse_settings({"benchmark": "classes"}).active
    assert name(**COUNTS, val_share=0.1, test_share=0.1) == name(**COUNTS)
    changes = [{"split_by": "share"}, {}, {"train_count": 7}, {"val_count": 7}, {"edges": "whole"}]
    assert len({name(**COUNTS | each) for each in changes}) == len(changes)
