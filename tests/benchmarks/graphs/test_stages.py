"""The stages and splits of whole graphs, against their rules and worked examples."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.utils import scatter

from cgl.common.errors import InputError
from cgl.io.collections.synthetic import synthetic_collection
from cgl.tasks.dataset import Scope
from tests.benchmarks.graphs.examples import built, collection, settings_of, summary
from tests.commands import inline

DATA = synthetic_collection(graphs=120, classes=4, tasks=3)
SCENARIOS = ("class", "task", "labels")
NEW, ALL = Scope("new"), Scope("all")


def graphs_in(dataset, split):
    members = dataset.members()
    return sorted(set(members["sample"][members["split"] == split].astype(int)))


def test_each_column_is_a_task_on_the_graphs_that_have_a_label_in_it():
    dataset = built(DATA)
    assert dataset.tasks.tolist() == [0, 0, 1, 1, 2, 2] and len(dataset) == 3
    found = dataset.members()[["stage", "sample", "label"]].itertuples(index=False, name=None)
    assert sorted(found) == sorted(
        (task + 1, name, 2 * task + label)
        for name, row in zip(DATA.names, DATA.labels[:, 1:], strict=True)
        for task, label in enumerate(row)
        if label >= 0
    )


@pytest.mark.parametrize("scenario", ["class", "task"])
def test_classes_arrive_in_turn_and_every_graph_is_accounted_for(scenario):
    data = collection(np.repeat([0, 1, 2, 3, 4, 5, -1], [10, 9, 11, 12, 13, 14, 3]))
    dataset, found = built(data, scenario=scenario), summary(data, scenario=scenario)
    assert dataset.members().groupby("label")["stage"].max().to_dict() == {0: 1, 2: 1, 3: 2, 4: 2}
    assert (dataset.tasks is None) == (scenario == "class")
    assert [found[each] for each in ("in_stages", "in_dropped_classes", "no_label")] == [46, 23, 3]
    notes = " ".join(found["notes"])
    assert "fewer than 10 graphs, and are dropped: 1 (size 9)" in notes
    assert "no whole stage, and are dropped: 5 (size 14)" in notes


def test_the_data_decide_the_scenario_and_a_field_names_the_column():
    first, second = np.arange(80) % 4, np.arange(80) // 20
    assert summary(collection(first))["scenario"] == "class"
    assert summary(DATA)["scenario"] == "labels"
    stages = summary(collection(first, second), scenario="task", label_column="b")["stages"]
    assert [each["classes"] for each in stages] == [["b=0", "b=1"], ["b=2", "b=3"]]
    with pytest.raises(InputError, match="set label_column to a or b"):
        built(collection(first, second), scenario="class")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"scenario": "class", "label_column": "knid"}, "knid.*kind"),
        ({"label_column": "kind"}, "label_column needs scenario = class or task"),
        ({"scenario": "task", "classes_per_stage": 1}, "nothing to predict"),
        ({"scenario": "class", "classes_per_stage": 3}, "need 6, and the column kind has 4"),
        ({"min_class_size": 60}, "needs two columns .* the data have 0"),
    ],
)
def test_settings_that_give_no_sequence_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        built(DATA, **fields)


@given(st.sampled_from(SCENARIOS), st.integers(0, 1000))
def test_copies_share_a_split_and_no_seed_tests_a_validation_graph(scenario, seed):
    same = np.arange(len(DATA))
    same[80:] = np.random.default_rng(seed).integers(80, size=40)  # their labels often differ
    data = replace(DATA, same=same)
    one, other = (built(data, each, scenario=scenario) for each in (seed, seed + 1))
    members = one.members()
    assert members.groupby(same[members["sample"].astype(int)])["split"].nunique().max() == 1
    assert members.groupby("label")["split"].nunique().min() == 3
    assert graphs_in(one, "val") == graphs_in(other, "val")
    assert graphs_in(one, "test") != graphs_in(other, "test")
    assert one.test_digest() != other.test_digest()


def test_a_rare_class_gets_its_share_and_split_seed_draws_the_validation_graphs():
    data = collection(np.arange(200) % 2, (np.arange(200) < 10).astype(int))
    for seed in range(5):
        counts = built(data, seed).members().query("label == 3")["split"].value_counts()
        assert counts.to_dict() == {"train": 6, "val": 2, "test": 2}
    assert graphs_in(built(data), "val") != graphs_in(built(data, split_seed=1), "val")


def test_a_task_that_would_have_one_class_in_a_split_is_dropped_or_refused():
    even, rare = np.arange(60) % 2, (np.arange(60) < 2).astype(int)
    found = summary(collection(even, rare, 1 - even, 0 * even))
    assert [each["classes"][1] for each in found["stages"]] == ["a=1", "c=1"]
    assert "their columns are dropped: b=1 (size 2)" in found["notes"][1]
    assert "so are no tasks: d" in found["notes"][0]
    first_ten = np.arange(60) < 10
    copies = collection(even, first_ten.astype(int), same=np.where(first_ten, 0, np.arange(60)))
    with pytest.raises(InputError, match="the class b=1 has 1 distinct graphs"):
        built(copies)


def test_cglb_cuts_each_class_in_the_order_of_the_file():
    data = collection(np.repeat([0, 1, 2, 3], [29, 9, 10, 21]))
    dataset = built(data, split="cglb", min_class_size=3)
    assert graphs_in(dataset, "val") == [25, 26, 36, 46, 65, 66]
    assert graphs_in(dataset, "test") == [27, 28, 37, 47, 67, 68]


def test_cglb_draws_dgls_split_and_draws_again_if_a_task_has_one_class_in_it():
    count = np.arange(107)
    order = np.random.RandomState(3).permutation(107)
    dataset = built(collection(count % 2, count // 54), seed=3, split="cglb")
    assert graphs_in(dataset, "val") == sorted(order[85:95])
    assert graphs_in(dataset, "test") == sorted(order[95:])
    unlucky = collection(count % 2, np.isin(count, order[:20]).astype(int))
    members = built(unlucky, seed=3, split="cglb").members()
    assert members.groupby("label")["split"].nunique().min() == 3


def test_edge_features_lie_on_the_edges_and_are_summed_at_their_targets():
    random = np.random.default_rng(0)  # so that the two directions of an edge differ
    data = replace(DATA, edge_x=random.normal(size=DATA.edge_x.shape).astype(np.float32))
    sums = scatter(torch.tensor(data.edge_x), torch.tensor(data.edges[1])).numpy()
    dataset, plain = built(data), built(data, edge_features=False)
    graph = dataset.offered(2, NEW)[np.array([5])]
    number = int(graph.names[0])
    nodes, edges = (slice(*ptr[number : number + 2]) for ptr in (data.node_ptr, data.edge_ptr))
    np.testing.assert_allclose(graph.x, np.hstack([data.x, sums])[nodes], atol=1e-6)
    np.testing.assert_array_equal(graph.edge_x, data.edge_x[edges])
    assert dataset.example.x.shape[1] == 7 and dataset.example.edge_x.shape[1] == 3
    assert not dataset.example.x.any()
    assert plain.offered(2, NEW).edge_x is None and plain.example.edge_x is None
    assert plain.features == plain.offered(2, NEW).x.shape[1] == 4


def test_classes_weigh_the_same_unless_balance_is_none():
    offered = built(DATA).offered(3, ALL)
    np.testing.assert_allclose(np.bincount(offered.y, offered.weight), len(offered) / 6, rtol=1e-5)
    assert settings_of(DATA).benchmark.balanced
    assert (built(DATA, balance="none").offered(3, ALL).weight == 1).all()


def test_a_graphs_new_label_is_no_old_sample():
    dataset = built(DATA, centres="all")
    new, every, earlier = (dataset.offered(*each) for each in ((3, NEW), (3, ALL), (2, ALL)))
    assert np.isin(new.names, earlier.names).any() and len(every) == len(new) + len(earlier)
    assert not dataset.is_revisited(3, None, new).any()
    assert dataset.is_revisited(3, None, every).tolist() == (every.y < 4).tolist()


def test_more_tasks_add_no_copy_of_the_graphs():
    few, many = (
        len(pickle.dumps(built(synthetic_collection(graphs=100, classes=40, tasks=tasks))))
        for tasks in (2, 20)
    )
    assert many < 1.5 * few


def test_describe_accounts_for_every_row_and_graph_of_a_table(tmp_path):
    pytest.importorskip("rdkit")
    rows = [f"{'C' * (n + 1)}O,{n % 2},{n // 6}" for n in range(12)]
    rows += ["OCC,1,0", "CN,,", "C1CC,0,0"]  # ethanol again, no label, and an open ring
    (table := tmp_path / "molecules.csv").write_text("\n".join(["smiles,a,b", *rows]))
    done = inline("describe", "--data", table, "--set", "min_class_size=3", "--json")
    found = json.loads(done.stdout)
    assert (found["inputs"][0]["rows"], found["inputs"][0]["kept"]) == (15, 14)
    assert [found[each] for each in ("in_stages", "no_label", "repeats")] == [13, 1, 1]
    assert "SYNTHETIC data. 600 graphs" in inline("describe", "--set", "benchmark=graphs").stdout
