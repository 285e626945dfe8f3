"""Each thing that docs/plugins.md says a strategy, a model or a benchmark can do, it can."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest

import cgl
import sweep
import sweep.plugin
from cgl import benchmarks, strategies
from cgl.settings import parse_settings, schema_of
from cgl.training.loop import StageSequence
from sweep.config.grid_files import load_grid
from tests import small_streams as small
from tests.plugins.files import EXAMPLES
from tests.plugins.test_plugins import plugin, same
from tests.strategies.constructed import a_cue_reverses, accuracies

pytestmark = pytest.mark.slow

# Pairs cannot be remade from subgraphs, and take no further inputs.
EACH_BENCHMARK = pytest.mark.parametrize("benchmark", ["classes", "nodes", "phishing"])
SIZES = {
    "phishing": {"stages": 3, "features": "log"},
    "nodes": {"stages": 3},
    "classes": {"classes_per_stage": 6, "headless": False},
    "graphs": {"scenario": "task", "classes_per_stage": 4, "batch_size": 256},
    "links": {"stages": 4, "rivals": 5},
}


def run(benchmark, path=(), **fields):
    settings = {"benchmark": benchmark, "epochs": 3, "width": 8} | SIZES[benchmark] | fields
    if settings.get("gnn") == "jumping_sage":  # a plug-in's model always has a head
        settings.pop("headless", None)
    return sweep.run_sequence(settings, plugins=path)


@pytest.mark.parametrize("benchmark", ["phishing", "nodes"])
@pytest.mark.parametrize(
    ("name", "fields"), [("agem", {}), ("dark_replay", {"dark_alpha": 1, "dark_per_stage": 100})]
)
def test_the_example_strategies_forget_less_than_naive(benchmark, name, fields):
    training = {"epochs": 40, "lr": 0.01, "dropout": 0, "plugins": [EXAMPLES / f"{name}.py"]}
    training |= {"batch_size": 200} if benchmark == "phishing" else {}
    own, naive = (
        accuracies(a_cue_reverses(benchmark), strategy=each, **training, **fields)
        for each in (name, "naive")
    )
    assert own[-1, 0] > naive[-1, 0] + 0.4 and own[-1, -1] > 0.7


def test_a_trial_says_which_engine_it_got_and_why():
    dark, agem = (
        run("phishing", EXAMPLES / f"{n}.py", strategy=n) for n in ("dark_replay", "agem")
    )
    assert (dark.engine, agem.engine) == ("compiled", "torch")
    assert "agem turns gradients" in agem.engine_reason


@pytest.mark.parametrize(
    ("benchmark", "strategy"),
    [
        (name, strategy.name)
        for name, benchmark in benchmarks.known().items()
        for strategy in strategies.known().values()
        if strategy.name in strategies.taking(benchmark.sample_kind)
        if "gnn" not in parse_settings({"benchmark": name, "strategy": strategy.name}).idle_fields()
    ],
)
def test_a_pyg_encoder_runs_with_every_strategy(benchmark, strategy):
    quick = {"importance": "batch", "cat_steps": 3, "memory_budget": 3, "ccc_epochs": 2}
    quick = {n: v for n, v in quick.items() if n in schema_of().parts["strategy", strategy].fields}
    path = EXAMPLES / "jumping_sage.py"
    found = run(benchmark, path, gnn="jumping_sage", strategy=strategy, epochs=2, **quick)
    assert np.abs(found.weights["classify.weight"]).max() > 0
    assert "encoder.sage.convs.1.lin_l.weight" in found.weights
    assert 0 < next(iter(found.metrics.values())) <= 1


@EACH_BENCHMARK
@pytest.mark.parametrize("layers", [1, 3])
def test_layers_is_the_number_of_convolutions(benchmark, layers):
    names = run(benchmark, layers=layers, strategy="naive").weights
    assert {n.split(".")[0] for n in names} == {
        "classify",
        *(f"conv{i + 1}" for i in range(layers)),
    }


def test_a_benchmark_of_ones_own_shows_forgetting_and_its_field_acts():
    def acc(**fields):
        settings = {"benchmark": "rotating", "epochs": 40, "lr": 0.02} | fields
        return sweep.run_sequence(settings, plugins=EXAMPLES / "rotating.py").metrics["ACC"]

    assert acc(strategy="naive", rotating_degrees=0) > 0.9
    assert acc(strategy="retraining") > acc(strategy="naive") + 0.1


def test_a_benchmark_of_subgraphs_reaches_the_compiled_engine(tmp_path):
    body = """
import numpy as np
from torch_geometric.data import Data
class Stars(Benchmark):
    name, classes, sample_kind = "stars", ("small", "large", "huge"), "subgraph"
    def build(self, settings, centres, seed):
        def star(y):
            leaves = np.arange(1, 2 + 3 * y)
            return Data(x=np.ones((len(leaves) + 1, 2)), edge_index=np.stack([leaves, 0 * leaves]), y=y)
        graphs, split = [star(i % 3) for i in range(90)], np.tile(np.repeat(["train", "val", "test"], 15), 2)
        return subgraph_dataset(graphs, 1 + np.arange(90) // 45, split, 3, centres)
"""  # noqa: E501
    fields = {"benchmark": "stars", "strategy": "retraining", "epochs": 50, "gnn": "gin"}
    found = sweep.run_sequence(fields | {"dropout": 0}, plugins=plugin(tmp_path, body))
    assert (found.engine, found.metrics["ACC"]) == ("compiled", 1)


@EACH_BENCHMARK
def test_a_subclass_changes_one_part_of_a_built_in_strategy(benchmark, tmp_path):
    body = """
class Same(built_in_strategy("lwf")):
    name = "same"
class Untaught(built_in_strategy("lwf")):
    name = "untaught"
    def lesson(self, stage, state, samples):
        return Lesson()
"""
    path = plugin(tmp_path, body)
    lwf, whole, ablated = (
        run(benchmark, path, strategy=name, lwf_lambda=5) for name in ("lwf", "same", "untaught")
    )
    naive = run(benchmark, strategy="naive")
    assert same(whole, lwf) and same(ablated, naive) and not same(lwf, naive)


@EACH_BENCHMARK
def test_a_sample_remade_from_its_subgraph_has_the_same_logits(benchmark, tmp_path):
    body = """
import numpy as np
class Remade(Strategy):
    name = "remade"
    def remember(self, state, samples, order):
        some = samples[order[:5]]
        graphs = [some.subgraph(i, hops=3) for i in range(len(some))]
        made = self.stage_context.make_samples(graphs, some.labels, some.ids)
        np.testing.assert_array_equal(made.features, some.features)
        np.testing.assert_allclose(made.embeddings(state), some.embeddings(state), atol=1e-4)
        np.testing.assert_allclose(made.logits(state), some.logits(state), atol=1e-4)
        raise DivergedError(f"compared {len(made)}")
"""
    with pytest.raises(sweep.DivergedError, match="compared 5"):
        run(benchmark, plugin(tmp_path, body), strategy="remade")


@EACH_BENCHMARK
def test_a_torch_loss_sees_the_batch_its_samples_and_an_earlier_model(benchmark, tmp_path):
    """Distillation written by hand gives what the term `SoftTargets` does."""
    body = """
import numpy as np, torch
class ByHand(Strategy):
    name = "by_hand"
    def select(self, stage, offered, random):
        self.chosen = offered
        return offered
    def batch_loss(self, batch):
        assert batch.labels.tolist() == self.chosen.labels[batch.rows.numpy()].tolist()
        assert batch.embeddings.shape == (len(batch.rows), 8)
        if self.stage_context.stage == 1:
            return 0.0
        old = batch.earlier().logits
        known = old[0].isfinite()
        teacher = (old[:, known] / 2).softmax(1)
        return 3 * torch.nn.functional.cross_entropy(batch.logits[:, known] / 2, teacher)
"""
    path, fields = plugin(tmp_path, body), {"dropout": 0, "engine": "torch"}
    own = run(benchmark, path, strategy="by_hand", **fields)
    lwf = run(benchmark, strategy="lwf", lwf_lambda=3, **fields)
    np.testing.assert_allclose(own.predictions["score"], lwf.predictions["score"], atol=1e-4)


@EACH_BENCHMARK
def test_a_model_can_be_frozen_grown_and_given_further_inputs(benchmark, tmp_path):
    body = """
import numpy as np
class Growing(Strategy):
    name = "growing"
    def prepare_model(self, stage, model):
        if stage == 2:
            self.before = self.stage_context.state["conv1.lin.weight"]
            model.conv1.requires_grad_(False)
            model.add_column(self.stage_context.new_model(width=3))
    def remember(self, state, samples, order):
        if self.stage_context.stage == 2:
            assert np.array_equal(state["conv1.lin.weight"], self.before)
    def extra_input_width(self):
        return 2
    def extra_inputs(self, samples):
        assert (samples.labels == -1).all()
        return samples.features[:, :2]
"""
    weights = run(benchmark, plugin(tmp_path, body), strategy="growing").weights
    assert weights["classify.weight"].shape[1] == 8 + 2
    assert np.abs(weights["classify.weight"][:, 8:]).max() > 0
    assert weights["columns.0.classify.weight"].shape[1] == 3
    assert np.abs(weights["columns.0.classify.weight"]).max() > 0


def test_a_plugin_keeps_a_name_that_a_later_built_in_field_has(tmp_path):
    body = """
class Mine(Strategy):
    name = "mine"
    class Fields(Fields):
        layers: str = "few"
    def select(self, stage, offered, random):
        return offered[: {"few": 4, "many": 9}[self.settings.layers]]
"""
    path = plugin(tmp_path, body)
    few, many = (run("phishing", path, strategy="mine", layers=each) for each in ("few", "many"))
    assert few.trial != many.trial and not same(few, many)
    assert few.engine == "compiled"
    assert run("phishing", path, strategy="naive").trial == run("phishing", strategy="naive").trial
    assert load_grid("quick", {"strategy": ["mine"]}, [str(path)]).cells


def test_the_loop_trains_no_stage_before_it_is_asked_to():
    dataset, settings = small.build(), small.settings(strategy="naive")
    stages = StageSequence(dataset, settings, 0)
    assert next(stages).stage == 1
    dataset.steps[2:] = [None] * (small.STEPS - 2)
    assert next(stages).stage == 2


def test_the_examples_import_public_names_alone():
    for path in EXAMPLES.glob("*.py"):
        for line in re.findall(r"(?m)^(?:from|import) (?:cgl|sweep).*", path.read_text()):
            assert re.match(r"from sweep(\.plugin)? import", line), path


def test_no_module_outside_the_benchmarks_compares_a_benchmarks_name():
    root, found = Path(cgl.__file__).parents[1], []
    for path in [*root.glob("cgl/**/*.py"), *root.glob("sweep/**/*.py")]:
        # A migration says what one benchmark was like in an earlier format.
        if "benchmarks" not in path.relative_to(root).parts and path.name != "migration.py":
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Compare):
                    words = {getattr(each, "value", None) for each in ast.walk(node)}
                    found += [(path.name, node.lineno)] * bool(words & set(benchmarks.known()))
    assert found == []
