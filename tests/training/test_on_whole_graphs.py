"""Tasks, new classes and edge features on small graphs, through whole sequences."""

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data

import sweep
from cgl.benchmarks.graphs.benchmark import GraphBenchmark
from cgl.common.errors import InputError
from cgl.io.collections.synthetic import synthetic_collection
from cgl.settings import parse_settings
from cgl.tasks.graph.building import subgraph_dataset
from cgl.training.loop import StageSequence, run_sequence
from tests.benchmarks.graphs.examples import collection

pytestmark = pytest.mark.slow

DATA = synthetic_collection(graphs=240, classes=4, tasks=3)
FULL = collection(*(np.arange(64) >> bit & 1 for bit in range(3)))
FIELDS = {"benchmark": "graphs", "gnn": "gcn", "width": 16, "epochs": 3, "lr": 0.01}


def prepared(data=DATA, **fields):
    settings = parse_settings(FIELDS | fields)
    return GraphBenchmark(data).build(settings.benchmark.fields, "new", 0), settings


def run(data=DATA, **fields):
    return run_sequence(*prepared(data, **fields), seed=0)


def final_accuracy(outcome, stage):
    rows = outcome.predictions.query("trained == trained.max() and scored == @stage")
    return (rows["label"] == rows["predicted"]).mean()


@pytest.mark.parametrize("scenario", ["class", "task", "labels"])
@pytest.mark.parametrize("strategy", ["lwf", "gem_by_epoch", "multi_task"])
def test_the_engines_agree(scenario, strategy):
    first, second = (
        run(scenario=scenario, strategy=strategy, engine=each) for each in ("compiled", "torch")
    )
    np.testing.assert_allclose(first.scores, second.scores, atol=2e-3)


def test_a_class_that_has_not_arrived_is_never_predicted():
    first = run(scenario="class", strategy="naive").predictions.query("trained == 1")
    assert set(first["predicted"]) == set(first["label"])


@pytest.mark.parametrize("engine", ["compiled", "torch"])
def test_a_task_leaves_the_outputs_of_other_tasks_alone(engine):
    first, second = StageSequence(*prepared(scenario="task", strategy="naive", engine=engine), 0)
    old, new = (each.state["classify.weight"] for each in (first, second))
    first_task, second_task = slice(-4, -2), slice(-2, None)
    assert old[first_task].any() and np.array_equal(old[first_task], new[first_task])
    assert new[second_task].any() and not old[second_task].any()


def test_multi_task_has_the_loss_of_all_labels_in_one_pass():
    """In one batch the two losses differ by a factor, which Adam ignores."""
    fields = {"scenario": "labels", "batch_size": 1000, "epochs": 10}
    merged, apart = (run(strategy=each, **fields) for each in ("multi_task", "cumulative"))
    np.testing.assert_allclose(merged.scores, apart.scores, atol=1e-2)
    assert np.abs(merged.scores - apart.scores).mean() < 5e-4
    assert merged.samples_held < apart.samples_held / 2


def test_gem_by_epoch_is_gem_where_an_epoch_is_one_step_and_keeps_an_old_task():
    whole = {"scenario": "task", "batch_size": 1000}
    assert run(strategy="gem", **whole).scores.equals(run(strategy="gem_by_epoch", **whole).scores)
    fields = {"scenario": "labels", "batch_size": 16, "epochs": 30}
    by_epoch, by_step, naive = (run(strategy=s, **fields) for s in ("gem_by_epoch", "gem", "naive"))
    assert not by_epoch.scores.equals(by_step.scores)
    assert final_accuracy(by_epoch, 1) > final_accuracy(naive, 1) + 0.05


def test_a_whole_importance_is_the_squared_gradient_in_training_mode():
    dataset, settings = prepared(scenario="class", strategy="ewc", importance="whole", gnn="gin")
    sequence = StageSequence(dataset, settings, 0)
    state, graphs = next(sequence).state, dataset.offered(1, settings.scope)
    owner = torch.tensor(np.repeat(np.arange(len(graphs)), np.diff(graphs.node_ptr)))
    x, edges, edge_x, y, weight = map(
        torch.tensor, (graphs.x, graphs.edges, graphs.edge_x, graphs.y, graphs.weight)
    )
    with sequence._learner.backend.engines.models.loaded(state, training=True) as model:
        logits = model(x, edges, owner, len(graphs), edge_attr=edge_x)
        loss = (cross_entropy(logits, y, reduction="none") * weight).mean()
        (slope,) = torch.autograd.grad(loss, model.conv1.lin.weight)
    found = sequence._learner.strategy.pull.stiffness["conv1.lin.weight"]
    expected = settings.flat["ewc_lambda"] * slope.square().numpy()
    np.testing.assert_allclose(found, expected, atol=1e-3 * expected.max())


def alternating(count=120):
    """A ring of four nodes. The classes differ only in which kind of edge joins which nodes.

    Every node has one edge of either kind, so their sums at the nodes are the same in both classes.
    """
    ends = np.array([[0, 1, 2, 3, 0, 2, 1, 3], [1, 0, 3, 2, 2, 0, 3, 1]])
    x, kinds = torch.eye(2)[[0, 0, 1, 1]], np.repeat([0, 1], 4)
    graphs = [
        Data(x, torch.tensor(ends), torch.eye(2)[kinds ^ label], y=torch.tensor(label))
        for label in np.arange(count) % 2
    ]
    split = np.resize(["train", "train", "val", "val", "test", "test"], count)
    return subgraph_dataset(graphs, np.ones(count, int), split, 2, "new")


@pytest.mark.parametrize(("gnn", "reads"), [("gin", True), ("gatv2", True), ("gcn", False)])
def test_a_gnn_that_reads_edge_features_learns_what_only_they_tell(gnn, reads):
    settings = parse_settings(FIELDS | {"gnn": gnn, "strategy": "naive", "epochs": 60})
    assert settings.reads_edge_features == reads
    assert final_accuracy(run_sequence(alternating(), settings, 0), 1) == (1 if reads else 0.5)


PLUGINS = """
import torch
from torch_geometric.nn import GINEConv, global_mean_pool
from sweep import plugin

class Encoder(plugin.Model):
    name = "encoder"

    def __init__(self, settings, features, classes, edge_features):
        super().__init__(settings, features, classes)
        self.conv = GINEConv(torch.nn.Linear(features, classes), edge_dim=edge_features)

    def forward(self, x, edge_index, edge_attr):
        assert edge_attr.shape == (edge_index.shape[1], 3)
        return self.conv(x, edge_index, edge_attr)

class Whole(Encoder):
    name = "whole"

    def forward(self, x, edge_index, batch, graphs, edge_attr):
        return global_mean_pool(super().forward(x, edge_index, edge_attr), batch, graphs)
"""


@pytest.mark.parametrize(("gnn", "strategy"), [("encoder", "twp"), ("whole", "lwf")])
def test_a_plug_in_gets_the_edge_features_and_no_unseen_class(tmp_path, gnn, strategy):
    (path := tmp_path / "edge_models.py").write_text(PLUGINS)
    fields = FIELDS | {"gnn": gnn, "strategy": strategy, "scenario": "class", "epochs": 1}
    first = sweep.run_sequence(fields, plugins=path).predictions.query("trained == 1")
    assert set(first["predicted"]) <= set(first["label"])


def test_the_residual_gcn_is_refused_on_nodes():
    with pytest.raises(InputError, match="gcn_residual takes samples of the kind subgraph"):
        parse_settings({"benchmark": "nodes", "gnn": "gcn_residual"})


def strategy_after_all_stages(**fields):
    """And what it trained on last. All graphs have a label in every column."""
    sequence = StageSequence(
        *prepared(FULL, epochs=1, engine="torch", **fields), 0, open_ended=True
    )
    last = [*sequence][-1].training
    return sequence._learner.strategy, last.samples


@pytest.mark.parametrize("strategy", ["replay", "gem", "derpp_stage_end", "ssm", "pignn"])
def test_a_memory_takes_an_old_graph_with_a_new_label(strategy):
    fields = {"scenario": "labels", "memory_budget": 5, "memory_per": "class"}
    found, _ = strategy_after_all_stages(strategy=strategy, **fields)
    assert np.bincount(found.memory.labels).tolist() == [5] * 6


def test_pignn_replays_a_graph_that_is_offered_with_another_label():
    fields = {"scenario": "labels", "memory_budget": 5, "memory_per": "class_and_stage"}
    found, trained = strategy_after_all_stages(strategy="pignn", **fields)
    assert len(trained) == len(found.stage_context.offered) + 2 * 20  # in L, and in L_memory


def test_ssm_keeps_the_features_of_the_edges():
    by_ssm, by_replay = (
        run(scenario="class", strategy=each, gnn="gin", engine="torch", epochs=1, memory_budget=5)
        for each in ("ssm_per_sample", "replay")
    )
    np.testing.assert_allclose(by_ssm.scores, by_replay.scores, atol=1e-6)


def test_a_memory_of_all_graphs_is_counted_once():
    fields = {"scenario": "labels", "strategy": "replay", "engine": "torch", "epochs": 1}
    beside, alone = (run(FULL, replay_in_memory=each, **fields) for each in (False, True))
    assert (alone.nodes_held, alone.bytes_held) == (beside.nodes_held, beside.bytes_held)
