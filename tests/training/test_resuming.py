"""A sequence that stops after any stage and goes on elsewhere gives the same predictions."""

import io
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from cgl import benchmarks, strategies
from cgl.common.errors import InputError
from cgl.plugins.loading import load_named
from cgl.settings import schema_of
from cgl.training.loop import StageSequence
from cgl.training.saving import from_arrays, to_arrays
from tests import small_streams as small
from tests.plugins.test_plugins import plugin

QUICK = {"epochs": 2, "width": 8, "engine": "torch", "importance_nodes": 3, "memory_budget": 3}
QUICK |= {"cat_steps": 2, "cat_width": 8, "ccc_epochs": 2, "ccc_width": 4, "pignn_epochs": 1}


@cache
def example(name):
    kind = benchmarks.known()[name]
    data, fields = next(iter(kind.small_examples().values()))
    return kind(data), fields


@cache
def dataset_of(name, centres):
    benchmark, fields = example(name)
    settings = schema_of().parse(benchmark.defaults() | fields | {"benchmark": name})
    return benchmark.build(settings.benchmark.fields, centres, 0)


def sequence(benchmark, plugins=(), **fields):
    source, own = example(benchmark)
    values = source.defaults() | own | QUICK | fields | {"benchmark": benchmark}
    settings = schema_of(plugins).parse(values)
    return StageSequence(dataset_of(benchmark, settings.strategy.declared.centres), settings, 1)


def through_a_file(state):
    np.savez(file := io.BytesIO(), **state)
    file.seek(0)
    return dict(np.load(file, allow_pickle=False))


def logits_of(result):
    if not result.evaluations:  # its samples are ranked
        return np.array([score for each in result.ranks for score in each["score"]])
    return np.vstack([each.logits for each in result.evaluations])


def assert_resumes(make):
    """Each stage runs in a new sequence, which has nothing but the file that the last one wrote."""
    state = None
    for expected in make():
        resumed = make()
        if state:
            resumed.load_state_dict(state)
        result = next(resumed)
        assert result.stage == expected.stage
        np.testing.assert_array_equal(logits_of(result), logits_of(expected))
        assert result.training.footprint == expected.training.footprint
        assert result.ahead == expected.ahead
        state = through_a_file(resumed.state_dict())
    assert result.stage > 2


def pairs():
    for name, benchmark in benchmarks.known().items():
        for strategy in strategies.taking(benchmark.sample_kind):
            yield name, strategy


@pytest.mark.parametrize(("benchmark", "strategy"), list(pairs()))
def test_every_strategy_resumes_on_every_benchmark(benchmark, strategy):
    assert_resumes(lambda: sequence(benchmark, strategy=strategy))


@pytest.mark.parametrize("engine", ["torch", pytest.param("compiled", marks=pytest.mark.slow)])
@pytest.mark.parametrize("strategy", ["kar", "replay", "gem", "lwf"])
def test_a_gnn_resumes_on_links(strategy, engine):
    assert_resumes(lambda: sequence("links", strategy=strategy, gnn="gcn", engine=engine))


@pytest.mark.parametrize("optimiser", ["adam", "sgd"])
def test_a_kept_optimiser_resumes(optimiser):
    assert_resumes(
        lambda: sequence("nodes", strategy="naive", keep_optimiser=True, optimiser=optimiser)
    )


def test_the_comparison_notices_a_state_that_is_lost(monkeypatch):
    monkeypatch.setattr(strategies.known()["ewc"], "load_state_dict", lambda self, state: None)
    with pytest.raises(AssertionError):
        assert_resumes(lambda: sequence("nodes", strategy="ewc"))


@pytest.mark.slow
def test_another_process_goes_on(tmp_path):
    whole = sequence("nodes", strategy="derpp")
    next(whole)
    np.savez(tmp_path / "state.npz", **whole.state_dict())
    program = """
import sys, numpy as np
from tests.training.test_resuming import logits_of, sequence
rest = sequence("nodes", strategy="derpp")
rest.load_state_dict(dict(np.load(sys.argv[1] + "/state.npz")))
np.save(sys.argv[1] + "/logits.npy", logits_of([*rest][-1]))
"""
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "logits.npy"), logits_of([*whole][-1]))


def test_a_plug_in_resumes_with_its_own_modules_and_objects(tmp_path):
    body = """
from pathlib import Path

import numpy as np, torch
class Tally:
    count = 0
class Mine(Strategy):
    name = "mine"
    def __init__(self, settings):
        super().__init__(settings)
        self.head = torch.nn.Sequential(torch.nn.Linear(8, 3), torch.nn.Tanh())
        self.tally, self.noise = Tally(), np.random.default_rng(3)
    def batch_loss(self, batch):
        self.tally.count += 1
        target = self.tally.count * self.noise.random()
        return (self.head(batch.embeddings) - target).square().mean()
"""
    declared = load_named([str(plugin(tmp_path, body))], tmp_path)
    assert_resumes(lambda: sequence("nodes", declared, strategy="mine"))


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        ("def remember(self, *_): self.rule = lambda: 0", r"strategy\.rule holds a function"),
        ("def prepare_model(self, stage, model): pass", "also defines restore_model"),
    ],
)
def test_a_state_that_cannot_be_saved_says_why(tmp_path, hook, message):
    path = plugin(tmp_path, f"class Mine(Strategy):\n    name = 'mine'\n    {hook}\n")
    running = sequence("nodes", load_named([str(path)], tmp_path), strategy="mine")
    next(running)
    with pytest.raises(InputError, match=message):
        running.state_dict()


def test_the_state_of_other_settings_is_refused():
    running = sequence("nodes", strategy="naive")
    next(running)
    with pytest.raises(InputError, match="other settings"):
        sequence("nodes", strategy="naive", lr=0.1).load_state_dict(running.state_dict())


def test_a_reference_row_goes_on_from_the_state_of_its_earlier_version():
    def trees(rounds=3):
        fields = {"strategy": "boosted_trees", "trees_rounds": rounds}
        return StageSequence(small.build(), small.settings(**fields), 0)

    next(running := trees())
    state = from_arrays(running.state_dict())
    del state["learner"]["sample_weight"]
    of_version_1 = to_arrays(state | {"key": "8a1c31c0c6e87ad9"})
    (resumed := trees()).load_state_dict(of_version_1)
    np.testing.assert_array_equal(logits_of(next(resumed)), logits_of(next(running)))
    with pytest.raises(InputError, match="other settings"):
        trees(rounds=4).load_state_dict(of_version_1)


def test_an_estimator_goes_on_with_the_weights_of_its_samples(tmp_path):
    body = """
class Mine(built_in_strategy("nearest_mean")):
    name = "mine"
    def select(self, stage, offered, random):
        return offered.weighted(random.random(len(offered)) ** 8)
"""
    declared = load_named([str(plugin(tmp_path, body))], tmp_path)
    assert_resumes(lambda: sequence("nodes", declared, strategy="mine"))


@pytest.mark.parametrize(
    ("module", "name"), [("subprocess", "Popen"), ("cgl.common.sparse", "Tensor")]
)
def test_a_saved_state_can_name_no_foreign_class(module, name):
    tree = f'[0, "object", "{module}", "{name}", [1, "dict"]]'
    with pytest.raises(ValueError, match=module):
        from_arrays({"tree": np.frombuffer(tree.encode(), np.uint8)})


def test_a_saved_state_is_a_copy_and_keeps_what_is_shared():
    shared = np.arange(3)
    saved = to_arrays({"one": shared, "other": [shared], 5: (np.float32(0.5), {"a"})})
    shared += 1
    loaded = from_arrays(saved)
    assert loaded["one"] is loaded["other"][0]
    assert loaded["one"].tolist() == [0, 1, 2]
    assert loaded[5] == (0.5, {"a"})


def test_a_memory_of_nodes_that_the_first_format_saved_goes_on_as_it_did():
    """The release 0.2.0 saved this state after two stages of synthetic data, and then went on."""
    kept = Path(__file__).parents[1] / "stored_formats/models-1/synthetic-nodes-state"
    settings = small.settings(strategy="replay", memory_budget=3, engine="torch", dropout=0)
    sequence = StageSequence(small.build(), settings, 0)
    sequence.load_state_dict(dict(np.load(kept.with_suffix(".npz"))))
    results, expected = [*sequence], np.loadtxt(kept.with_suffix(".csv"), delimiter=",")
    assert [each.stage for each in results] == [3, 4]
    np.testing.assert_allclose(results[-1].evaluations[0].logits[:12], expected, atol=1e-4)
