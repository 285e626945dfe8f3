"""Both engines on pairs, against stock PyG layers and against each other."""

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from cgl.api import Lesson
from cgl.learners.gnn.engines import Engines
from cgl.learners.gnn.models import build_model
from cgl.tasks.dataset import Scope
from tests.benchmarks.links.streams import build, run, table
from tests.commands import inline
from tests.plugins.test_plugins import plugin

pytestmark = pytest.mark.slow


def stock_logits(model, parts):
    found = []
    for part in parts:
        graph = torch.tensor(part.graph.x), torch.tensor(part.graph.edge_index())
        h = model.encode(*graph).output
        u, v = h[part.sources], h[part.targets]
        found.append(model.classify(model.pair(torch.cat([u, v, u * v], dim=1)).relu()))
    return torch.cat(found)


@pytest.mark.parametrize("engine", ["torch", "compiled"])
@pytest.mark.parametrize(("gnn", "width"), [("gcn", 8), ("gat", 5), ("gin", 8), ("sage", 40)])
def test_training_and_scoring_equal_a_stock_loop(engine, gnn, width):
    fields = {"gnn": gnn, "width": width, "heads": 2, "negatives_per_target": 30}
    dataset, settings = build(table(), engine=engine, lr=0.01, **fields)
    parts = [dataset.offered(stage, Scope("new")) for stage in (2, 3, 4)]
    y = torch.tensor(np.concatenate([each.y for each in parts])).long()
    engines = Engines(settings.settled(), dataset.features, 2)
    state = engines.initial_state(0)
    model = build_model(settings, dataset.features, 2)
    model.load_state_dict({name: torch.tensor(each) for name, each in state.items()})
    model.classify.meet(y)
    adam = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(3):
        adam.zero_grad()
        cross_entropy(stock_logits(model, parts), y).backward()
        adam.step()
    own = engines.of(parts)
    trained = own.train(state, Lesson(), np.tile(np.arange(len(y)), (3, 1)), seed=0)
    assert len(y) > 2**11 and np.abs(trained["pair.weight"] - state["pair.weight"]).max() > 0.01
    np.testing.assert_allclose(own.logits(trained), stock_logits(model, parts).detach(), atol=2e-3)


@pytest.mark.parametrize(
    ("strategy", "fields"),
    [
        ("ewc", {"ewc_lambda": 1e4}),
        ("mas", {"importance": "batch", "mas_lambda": 1e4}),
        ("twp", {"twp_lambda_topology": 1e3}),
        ("lwf", {}),
        ("derpp_stage_end", {"memory_budget": 20}),
    ],
)
def test_a_strategy_gives_one_result_on_both_engines_and_not_naives(strategy, fields):
    common = {"gnn": "gcn", "lr": 0.02, "stages": 4}
    compiled, plain = (
        run(table(), strategy=strategy, engine=engine, **fields, **common).ranks["score"]
        for engine in ("compiled", "torch")
    )
    naive = run(table(), strategy="naive", engine="compiled", **common).ranks["score"]
    assert np.abs(compiled - plain).max() < 0.05 * np.abs(compiled - naive).max()


@pytest.mark.parametrize("strategy", ["retraining", "gem"])
def test_adding_up_the_gradient_by_stage_changes_nothing(strategy, monkeypatch):
    fields = {"gnn": "gcn", "engine": "compiled", "strategy": strategy, "lr": 0.02}
    whole = run(table(), **fields).ranks["score"]
    monkeypatch.setattr("cgl.tasks.link.compiled._TRAINED_AT_ONCE", 0)
    np.testing.assert_allclose(run(table(), **fields).ranks["score"], whole, atol=1e-4)


def test_check_compares_the_engines_for_a_strategy_that_takes_pairs_alone(tmp_path):
    path = plugin(tmp_path, "class Mine(Strategy):\n    name, sample_kinds = 'mine', ('pair',)")
    done = inline("check", path)
    assert done.returncode == 0 and "on the compiled and the torch engine" in done.stdout
