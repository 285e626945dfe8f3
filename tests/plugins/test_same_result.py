"""A plug-in's result depends on nothing that its id leaves out."""

import numpy as np
import pytest

import sweep
from cgl.learners import reuse
from cgl.settings import identity, schema_of
from sweep.config.grid_files import declarations
from sweep.storage.migration import former_ids
from tests.plugins.files import EXAMPLES
from tests.plugins.test_api import run
from tests.plugins.test_plugins import plugin, same

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "work",
    [
        "samples.train(state, Lesson(), np.arange(len(samples))[None], 0)['classify.bias'][:1]",
        "torch.rand(1).numpy()",
    ],
    ids=["runs the model", "draws from torch"],
)
def test_reused_gives_no_trial_the_result_of_another(work, tmp_path, monkeypatch):
    body = f"""
import numpy as np, torch
def work(samples, state):
    return {work}
class Mine(Strategy):
    name = "mine"
    def predict(self, samples, state):
        context = self.stage_context
        found = context.reused(work, context.offered, context.state) + torch.rand(1).numpy()
        return samples.logits(state) * (1 + found)
"""
    path, fields = plugin(tmp_path, body), {"strategy": "mine", "stages": 1}
    alone = run("phishing", path, lr=0.1, **fields)
    monkeypatch.setattr(reuse, "_kept", reuse.KeptResults(reuse.MOST_BYTES))
    run("phishing", path, lr=0.001, **fields)
    assert same(run("phishing", path, lr=0.1, **fields), alone)


@pytest.mark.parametrize("benchmark", ["phishing", "nodes", "links"])
def test_a_hook_draws_the_same_numbers_from_torch_on_each_engine(benchmark, tmp_path):
    body = """
import torch
class Mine(Strategy):
    name, draws = "mine", ()
    def select(self, stage, offered, random):
        self.draws += (torch.rand(1).item(),)
        return offered
    def remember(self, state, samples, order):
        samples.embeddings(state), samples.importance(state, "loss", order)
        self.draws += (torch.rand(1).item(),)
        if self.stage_context.stage == 2:
            raise DivergedError(self.draws)
"""
    draws = []
    for engine in ("compiled", "torch"):
        with pytest.raises(sweep.DivergedError, match=r"stage 2: \(0\.\d+") as error:
            run(benchmark, plugin(tmp_path, body), strategy="mine", gnn="gcn", engine=engine)
        draws.append(str(error.value))
    assert draws[0] == draws[1]


def ids(settings):
    return np.array([identity.trial_id("data", settings, 0), former_ids("data", settings, 0)[1]])


@pytest.mark.parametrize("engine", ["compiled", "graphed", "torch"])
def test_a_change_of_the_torch_engine_gives_another_id_on_each_engine(engine, monkeypatch):
    settings = schema_of().parse({"strategy": "twp", "engine": engine}).settled()
    before = ids(settings)
    monkeypatch.setitem(identity.BEHAVIOUR, "torch", identity.BEHAVIOUR["torch"] + 1)
    assert (ids(settings) != before).all()


@pytest.mark.parametrize(
    ("field", "name"),
    [("strategy", "reservoir"), ("gnn", "jumping_sage"), ("benchmark", "rotating")],
)
def test_a_change_of_how_plugins_are_run_repeats_their_trials_alone(field, name, monkeypatch):
    schema = schema_of(declarations([f"{name}.py"], EXAMPLES))
    own, built_in = (schema.parse(each).settled() for each in ({field: name}, {}))
    now, versions = (ids(own), ids(built_in)), identity.behaviour(schema)
    assert now[0][1] == ""
    monkeypatch.setitem(identity.BEHAVIOUR, "plug-ins", 1)
    assert ids(own)[0] != now[0][0] and (ids(built_in) == now[1]).all()
    changed = {key for key, each in identity.behaviour(schema).items() if each != versions[key]}
    assert changed == {"plug-ins", f"benchmark {name}" if field == "benchmark" else name}
