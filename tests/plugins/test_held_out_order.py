"""Where a held-out sample stands in a call tells a plug-in nothing, and `check` sees who looks."""

import numpy as np
import pytest

import sweep
from tests.benchmarks.links.streams import FIELDS, table
from tests.commands import inline
from tests.plugins.test_plugins import plugin

pytestmark = pytest.mark.slow

BY_POSITION = """
import numpy as np
class First(Strategy):
    name, sample_kinds = "first", ("pair",)
    def fixed_logits(self, samples):
        return np.column_stack([np.zeros(len(samples)), -np.arange(len(samples))])
"""
# All graphs are alike, and each class is one run of them. So only a position can tell a label.
SORTED = """
import numpy as np, torch
from torch_geometric.data import Data
Y, SPLIT = np.repeat([0, 1], 200), np.tile(["train", "val", "test", "test"], 100)
NO_EDGES = np.empty((2, 0), int)
class Graphs(Benchmark):
    name, classes, sample_kind = "graphs", ("a", "b"), "subgraph"
    def build(self, settings, centres, seed):
        graphs = [Data(x=np.ones((1, 1)), edge_index=NO_EDGES, y=y) for y in Y]
        return subgraph_dataset(graphs, np.ones(400, int), SPLIT, 2, centres)
class Nodes(Benchmark):
    name, classes = "dots", ("a", "b")
    def build(self, settings, centres, seed):
        graph = Data(x=np.ones((400, 1)), edge_index=NO_EDGES, y=Y)
        return node_dataset(graph, np.ones(400, int), SPLIT, 2)
def late(places):
    return np.eye(2)[(places >= 2 * len(places) // 3).astype(int)]
class Predicts(Strategy):
    name = "predicts"
    def predict(self, samples, state):
        return late(np.arange(len(samples)))
class Rule(Strategy):
    name = "rule"
    def fixed_logits(self, samples):
        return late(np.arange(len(samples)))
class Rows(Strategy):
    name = "rows"
    def fixed_logits(self, samples):
        return np.eye(2)[(samples.nodes >= 100).astype(int)]
class Counts(Model):
    name = "counts"
    def __init__(self, settings, features, classes):
        super().__init__(settings, features, classes)
        self.unused = torch.nn.Parameter(torch.zeros(1))
    def forward(self, x, edge_index, batch, graphs):
        return torch.eye(2)[(torch.arange(graphs) >= graphs // 2).long()] + 0 * self.unused
"""


def test_a_rule_that_scores_pairs_by_position_ranks_at_chance(tmp_path):
    fields = FIELDS | {"strategy": "first", "rivals": 9}
    data, path = sweep.Data(table(160, 2000)), plugin(tmp_path, BY_POSITION)
    chance = np.mean(1 / np.arange(1, 11))
    found = sweep.run_sequence(fields, data, plugins=path).metrics
    assert (found["MRR"], found["ROC-AUC"]) == pytest.approx((chance, 0.5), abs=0.05)


@pytest.mark.parametrize("rivals", [0, 9])
def test_no_pair_comes_twice_as_only_a_rival_could_and_each_gets_its_own_score(rivals, tmp_path):
    body = """
class Once(built_in_strategy("common_neighbours")):
    name = "once"
    def fixed_logits(self, samples):
        assert len(set(samples.ids)) == len(samples)
        return super().fixed_logits(samples)
"""
    data, path = sweep.Data(table()), plugin(tmp_path, body)
    own, built_in = (
        sweep.run_sequence(FIELDS | {"strategy": name, "rivals": rivals}, data, plugins=path).ranks
        for name in ("once", "common_neighbours")
    )
    assert len(own) > 100 and own.equals(built_in)


@pytest.mark.parametrize(
    "fields",
    [
        {"benchmark": "graphs", "strategy": "predicts"},
        {"benchmark": "graphs", "strategy": "rule"},
        {"benchmark": "graphs", "strategy": "rows"},
        {"benchmark": "graphs", "strategy": "naive", "gnn": "counts", "batch_size": 1000},
        {"benchmark": "dots", "strategy": "predicts"},
        {"benchmark": "dots", "strategy": "rule"},
    ],
    ids=str,
)
def test_the_position_of_a_sample_does_not_tell_its_class(fields, tmp_path):
    found = sweep.run_sequence(fields | {"epochs": 1}, plugins=plugin(tmp_path, SORTED))
    assert found.metrics["ACC"] == pytest.approx(0.5, abs=0.12)


def test_each_logit_comes_back_to_its_own_sample(tmp_path):
    body = """
class Same(built_in_strategy("nearest_mean")):
    name = "same"
"""
    own, built_in = (
        sweep.run_sequence({"stages": 3, "strategy": name}, plugins=plugin(tmp_path, body))
        for name in ("same", "nearest_mean")
    )
    assert own.predictions["sample"].equals(built_in.predictions["sample"])
    np.testing.assert_allclose(own.predictions["score"], built_in.predictions["score"], atol=1e-4)


def test_check_finds_a_rule_that_reads_the_order_or_the_company_of_samples(tmp_path):
    body = """
class Company(Strategy):
    name, sample_kinds = "company", ("pair",)
    def fixed_logits(self, samples):
        often = samples.of_pairs(lambda graph, sources, targets: np.bincount(targets)[targets])
        return np.column_stack([np.zeros(len(samples)), often])
class Fair(built_in_strategy("common_neighbours")):
    name = "fair"
"""
    done = inline("check", plugin(tmp_path, BY_POSITION + body))
    assert done.returncode == 1 and done.stdout.count("FAILED") == 2
    for verdict in ("FAILED first", "FAILED company", "ok     fair"):
        assert f"{verdict}: judges each held-out sample alone" in done.stdout
    assert "in another order" in done.stdout and "which other samples" in done.stdout


def test_check_finds_a_classifier_that_reads_the_rows_of_nodes(tmp_path):
    body = """
from sklearn.neighbors import KNeighborsClassifier
class Rows(Strategy):
    name, centres, sample_kinds = "rows", "all", ("node",)
    def make_estimator(self, seed):
        return KNeighborsClassifier(1)
    def estimator_inputs(self, samples):
        return samples.nodes[:, None]
class Fair(Rows):
    name = "fair"
    def estimator_inputs(self, samples):
        return samples.features
"""
    done = inline("check", plugin(tmp_path, body))
    for verdict in ("FAILED rows", "ok     fair"):
        assert f"{verdict}: reads no label from a node's row" in done.stdout
