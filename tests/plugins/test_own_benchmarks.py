"""A benchmark of one's own: its split, its graphs' features, and the names of its fields."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score
from torch_geometric.data import Data
from torch_geometric.nn import global_add_pool
from torch_geometric.utils import scatter

import sweep
from cgl.api.samples import samples_of
from cgl.benchmarks.base import Benchmark
from cgl.settings import schema_of
from cgl.tasks.graph.building import subgraph_dataset
from cgl.tasks.node.building import node_dataset
from sweep.config.grid_files import declarations
from tests.commands import inline
from tests.plugins.files import EXAMPLES
from tests.plugins.test_plugins import plugin, same

pytestmark = pytest.mark.slow

FIXED_DATA = """
import numpy as np
from torch_geometric.data import Data
class Mine(Benchmark):
    name, classes = "mine", ("common", "rare")
    class Fields(Fields):
        safe: bool = True
    def build(self, settings, centres, seed):
        random, stage = np.random.default_rng(0), 1 + np.arange(300) // 100
        y = (random.random(300) < 0.2).astype(int)
        x, edges = y[:, None] + random.normal(size=(300, 2)), random.integers(300, size=(2, 300))
        split = np.random.default_rng(seed).choice(["train", "val", "test"], 300)
        if settings.safe:
            split = self.random_split(y, stage, seed)
        return node_dataset(Data(x=x, edge_index=edges, y=y), stage, split, 2)
"""


@given(st.lists(st.integers(-1, 3), min_size=1, max_size=80), st.integers(0, 99))
def test_validation_samples_are_the_same_whatever_the_seed_does_to_stages_and_labels(labels, seed):
    y, splits = np.array(labels), []
    for each in (seed, seed + 10_000):
        stage = np.random.default_rng(each).integers(1, 4, len(y))
        splits.append(Benchmark.random_split(y, stage, each))
        assert ((splits[-1] == "") == (y == -1)).all()
    assert ((splits[0] == "val") == (splits[1] == "val")).all()
    other_labels = Benchmark.random_split(np.abs(y[::-1]), stage, seed)
    assert (other_labels[splits[0] == "val"] == "val").all()


def test_a_split_has_the_shares_asked_for_and_the_seed_draws_its_test_samples():
    y, stage = np.repeat([0, 1], [800, 200]), np.tile([1, 2], 500)
    one, other = (Benchmark.random_split(y, stage, seed, 0.1, 0.3) for seed in (0, 1))
    shares = pd.crosstab(y, one, normalize="index")[["train", "val", "test"]]
    np.testing.assert_allclose(shares, [[0.6, 0.1, 0.3]] * 2, atol=0.04)
    assert 0.2 < np.mean(other[one == "test"] == "test") < 0.5
    with pytest.raises(sweep.InputError, match="together below 1"):
        Benchmark.random_split(y, stage, 0, 0.5, 0.5)


def test_the_example_tests_no_node_that_a_search_validates_on():
    declared = declarations([str(EXAMPLES / "rotating.py")], EXAMPLES)
    own = schema_of(declared).parse({"benchmark": "rotating"}).benchmark
    final, search = (own.code(None).build(own.fields, "new", s).members() for s in (0, 10_000))
    tested = set(final.query("split == 'test'")["sample"])
    assert len(tested) > 100 and not tested & set(search.query("split == 'val'")["sample"])


@pytest.mark.parametrize("safe", [True, False])
def test_check_finds_a_split_whose_validation_samples_follow_the_seed(safe, tmp_path):
    done = inline("check", plugin(tmp_path, FIXED_DATA.replace("= True", f"= {safe}")))
    verdict = "ok    " if safe else "FAILED"
    assert f"{verdict} mine: tests no sample that guides a search" in done.stdout
    assert done.returncode == (0 if safe else 1)


@pytest.mark.parametrize(
    "field",
    [
        'balance: str = "weight"',
        'train_nodes: str = "all"',
        "search_stages: int = 2",
        "label_feature: bool = True",
    ],
)
def test_a_field_with_a_built_in_name_does_only_what_the_plugin_does_with_it(field, tmp_path):
    fields = {"benchmark": "mine", "strategy": "naive", "epochs": 3, "best_epoch": True}
    plain = sweep.run_sequence(fields, plugins=plugin(tmp_path, FIXED_DATA))
    path = plugin(tmp_path, FIXED_DATA.replace("safe: ", f"{field}\n        safe: "))
    found = sweep.run_sequence(fields, plugins=path)
    last = found.predictions.query("trained == 3 and split == 'test'").groupby("scored")
    accuracies = [accuracy_score(rows["label"], rows["predicted"]) for _, rows in last]
    assert same(found, plain) and found.metrics["ACC"] == pytest.approx(np.mean(accuracies))
    settings = schema_of(declarations([str(path)], tmp_path)).parse(fields)
    assert not settings.benchmark.label_is_feature


def test_a_benchmark_cannot_derive_from_a_built_in_one_whose_fields_would_not_act(tmp_path):
    body = """
from cgl.benchmarks.classes.benchmark import ClassBenchmark
class Mine(ClassBenchmark):
    name = "mine"
"""
    with pytest.raises(sweep.InputError, match="derives from the built-in benchmark classes"):
        declarations([str(plugin(tmp_path, body))], tmp_path)


def molecules(count=6):
    torch.manual_seed(0)
    edges = [torch.ones(n, n).triu(1).nonzero().T for n in range(1, count + 1)]
    return [
        Data(torch.rand(n, 3), ends, torch.rand(ends.shape[1], 2), y=n % 2)
        for n, ends in enumerate(edges, 1)
    ]


def as_samples(graphs):
    split = ["train"] * len(graphs) + ["val", "test"]
    dataset = subgraph_dataset([*graphs, *graphs[:2]], np.ones(len(split), int), split, 2, "new")
    return samples_of(dataset.stages[0]["train"])


def test_a_graphs_features_are_the_sums_over_its_nodes_and_edges():
    samples = as_samples(graphs := molecules())
    for position, graph in enumerate(graphs):
        arriving = scatter(graph.edge_attr, graph.edge_index[1], dim_size=graph.num_nodes)
        whole = samples.subgraph(position, hops=0)
        np.testing.assert_allclose(whole.x, np.hstack([graph.x, arriving]), rtol=1e-5)
        assert whole.edges.tolist() == graph.edge_index.tolist()
        sums = [*global_add_pool(graph.x, None)[0], *graph.edge_attr.sum(dim=0)]
        np.testing.assert_allclose(samples.features[position], sums, rtol=1e-5)
    # In a complete graph, the means over the other nodes add up to the sum over all.
    np.testing.assert_allclose(samples[1:].neighbour_means(), samples[1:].features, rtol=1e-5)
    np.testing.assert_allclose(samples[::-1].propagated(2), samples.features[::-1], rtol=1e-5)


@pytest.mark.parametrize(
    ("cue", "strategy"),
    [("x[-1]", "no_graph"), ("x[-1]", "boosted_trees"), ("bonds[-1]", "retraining")],
)
def test_a_label_that_the_last_atom_or_bond_tells_is_learnt(cue, strategy, tmp_path):
    body = f"""
import numpy as np
from torch_geometric.data import Data
class Chains(Benchmark):
    name, classes, sample_kind = "chains", ("a", "b"), "subgraph"
    def build(self, settings, centres, seed):
        def chain(y):
            x, bonds = np.eye(2)[[0] * 4], np.eye(2)[[0] * 3]
            {cue} = np.eye(2)[y]
            return Data(x=x, edge_index=np.array([[0, 1, 2], [1, 2, 3]]), edge_attr=bonds, y=y)
        graphs, split = [chain(i % 2) for i in range(150)], np.repeat(["train", "val", "test"], 50)
        return subgraph_dataset(graphs, np.ones(150, int), split, 2, centres)
"""
    fields = {"benchmark": "chains", "strategy": strategy}
    fields |= {"epochs": 40, "lr": 0.02, "dropout": 0} if strategy == "retraining" else {}
    assert sweep.run_sequence(fields, plugins=plugin(tmp_path, body)).metrics["ACC"] == 1


def test_features_of_edges_that_cannot_be_used_are_refused():
    graphs = molecules()
    graphs[3].edge_attr = graphs[3].edge_attr[1:]
    with pytest.raises(sweep.InputError, match="graph 3 has 6 edges, and 5 rows of edge_attr"):
        as_samples(graphs)
    del graphs[3].edge_attr
    with pytest.raises(sweep.InputError, match="graph 3 has no edge_attr"):
        as_samples(graphs)
    graphs[2].y = np.array([0, 1, 0])
    with pytest.raises(sweep.InputError, match="node_dataset cannot use edge_attr"):
        node_dataset(graphs[2], [1, 1, 1], ["train", "val", "test"], 2)
