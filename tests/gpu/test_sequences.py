"""Every strategy, GNN and benchmark on the simulated GPU. The parts are found, not listed."""

import sys
from contextlib import suppress
from functools import cache
from itertools import count, islice, product
from pathlib import Path
from typing import Literal, get_args, get_origin

import numpy as np
import pytest
import torch

from cgl import benchmarks, gnns, strategies
from cgl.api import Fields
from cgl.common import sparse
from cgl.common.errors import InputError
from cgl.engines.objective import Objective
from cgl.engines.pytorch import TorchEngine
from cgl.learners.gnn.learner import GNNLearner
from cgl.models import edges
from cgl.plugins.loading import load_named
from cgl.settings import parse_settings, schema_of
from cgl.tasks.graph import graphed
from cgl.tasks.known import TASKS
from cgl.training import loop, saving
from cgl.training.loop import StageSequence
from scripts.benchmark import stock, trials
from scripts.benchmark.export import __file__ as EXPORT
from sweep import check, run_sequence
from sweep.checks import device_check
from sweep.checks.examples import QUICK, built_in_examples
from sweep.config.sources import build
from tests.gpu.device import simulated_gpu
from tests.gpu.rules import Slip
from tests.training.test_resuming import logits_of, through_a_file

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*torch-scatter")]

EXAMPLES = {each.name: each for each in built_in_examples(schema_of())}
BRIEF = QUICK | {"epochs": 2, "width": 8, "heads": 2, "dropout": 0.0, "engine": "torch"}
BRIEF |= {"memory_budget": 3, "ccc_epochs": 2, "pignn_epochs": 1, "batch_size": 64}


def settings_of(example, plugins=(), **fields):
    return schema_of(list(plugins)).parse(BRIEF | EXAMPLES[example].fields | fields)


def fits(example, **fields):
    with suppress(InputError):
        return settings_of(example, **fields).on_torch
    return False


def scores(dataset, settings, device, saved, stages=2):
    """With `saved`, each stage runs in a new sequence, from the file that the last one wrote.

    It stops once this many `stages` have trained. The second uses what the first has left.
    """
    found, sequence = [], StageSequence(dataset, settings, 0, device)
    trained = 0
    while trained < stages and sequence.stage < len(dataset):
        if saved and sequence.stage:
            state = through_a_file(sequence.state_dict())
            (sequence := StageSequence(dataset, settings, 0, device)).load_state_dict(state)
        result = next(sequence)
        trained += result.training.steps > 0
        found.append(logits_of(result).ravel())
    return np.concatenate(found)


def on_the_gpu(example, settings, saved=True, stages=2):
    dataset = build(EXAMPLES[example].benchmark, settings, 0)
    with simulated_gpu() as device:
        found = scores(dataset, settings, "cuda", saved, stages)
    # A strategy that predicts with a model of its own, as TPP does, may keep that on the CPU.
    assert device.operations or "predict" in settings.strategy.declared.hooks
    assert bool(device.replays) == (settings.training.engine == "graphed")
    return found


def assert_agrees(example, plugins=(), whole=False, **fields):
    settings = settings_of(example, plugins, **fields)
    stages = np.inf if whole else 2
    found, plain = on_the_gpu(example, settings, True, stages), settings.changed(engine="torch")
    expected = scores(build(EXAMPLES[example].benchmark, plain, 0), plain, "cpu", False, stages)
    np.testing.assert_array_equal(finite := np.isfinite(found), np.isfinite(expected))
    # The sums have another order, and Adam magnifies the rounding of single gradients.
    assert np.abs(found[finite] - expected[finite]).mean() < 0.01 * expected[finite].std()


@cache
def trainable(example, engine):
    return [each for each in strategies.known() if fits(example, strategy=each, engine=engine)]


def has_terms(strategy):
    return "lesson" in schema_of().parts["strategy", strategy].hooks


def models_of(benchmark):
    """The GNNs, and the models that its task has of its own."""
    task = TASKS[benchmarks.known()[benchmark].sample_kind]
    return [*gnns.taking(task.name), *(each.name for each in task.models)]


def cases(every_run):
    """Each strategy on each benchmark and engine, with every GNN and every example of its data.

    For `every_run`, the GNNs and the examples take turns instead, and `graphed` has only the
    strategies that add to the step which it records.
    """
    found, turns = [], count()
    for benchmark, engine in product(benchmarks.known(), ("torch", "graphed")):
        examples = [name for name, each in EXAMPLES.items() if each.benchmark.name == benchmark]
        pairs = list(product(models_of(benchmark), examples))
        for strategy in trainable(examples[0], engine):
            if every_run and engine == "graphed" and not has_terms(strategy):
                continue
            chosen = [pairs[next(turns) % len(pairs)]] if every_run else pairs
            found += [(example, engine, strategy, gnn) for gnn, example in chosen]
    return found


@pytest.fixture(autouse=True)
def importances_of_two_batches(monkeypatch):
    """The further ones take the same operations, and most of the time."""

    def brief(self, state, of, order, size, training=False, whole=TorchEngine.importance):
        return whole(self, state, of, order[: 2 * size], size, training)

    monkeypatch.setattr(TorchEngine, "importance", brief)


def other_choices():
    """Each value of each field of a strategy that chooses between pieces of code."""
    for strategy, kind in strategies.known().items():
        example = next((e for e in ("a stream", *EXAMPLES) if fits(e, strategy=strategy)), None)
        for name, field in getattr(kind, "Fields", Fields).model_fields.items() if example else ():
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            for value in (False, True) if field.annotation is bool else choices:
                if value != field.default and fits(example, strategy=strategy, **{name: value}):
                    yield example, strategy, name, value


@pytest.mark.parametrize(("example", "engine", "strategy", "gnn"), cases(every_run=True))
def test_no_tensor_is_on_the_wrong_device(example, engine, strategy, gnn, monkeypatch):
    monkeypatch.setattr(GNNLearner, "_warm_up", lambda *_: None)  # the other tests have it
    fields = {"engine": engine, "strategy": strategy, "gnn": gnn, "epochs": 1}
    if engine == "graphed":  # one batch, whose second step is a replay
        fields |= {"epochs": 2, "batch_size": 1024}
    assert not np.isnan(on_the_gpu(example, settings_of(example, **fields))).any()


@pytest.mark.long
@pytest.mark.parametrize(("example", "engine", "strategy", "gnn"), cases(every_run=False))
def test_a_whole_sequence_agrees_with_the_cpu(example, engine, strategy, gnn):
    # A bias before GIN's BatchNorm has no gradient but rounding, which Adam turns into whole steps
    # that add up over a long sequence. A weight decay gives it a real one. TPNet drifts by up to
    # a hundredth of the scores' spread without a decay, and by far less with one.
    decay = {"weight_decay": 0.01} if gnn in ("gin", "tpnet") else {}
    assert_agrees(example, whole=True, engine=engine, strategy=strategy, gnn=gnn, **decay)


def test_the_cases_of_every_run_leave_out_no_part():
    quick = cases(every_run=True)
    for name, benchmark in benchmarks.known().items():
        own = [each for each in quick if EXAMPLES[each[0]].benchmark.name == name]
        taking = strategies.taking(benchmark.sample_kind)
        trained = {s for s in taking if parse_settings({"benchmark": name, "strategy": s}).has_gnn}
        assert {strategy for _, _, strategy, _ in own} == trained
        assert {gnn for *_, gnn in own} == set(models_of(name))


@pytest.mark.long
@pytest.mark.parametrize(("example", "strategy", "name", "value"), list(other_choices()))
def test_each_form_of_a_strategy_agrees(example, strategy, name, value):
    assert_agrees(example, whole=True, strategy=strategy, **{name: value})


@pytest.mark.parametrize(
    ("example", "fields"),
    [
        ("a sparse stream", {"deterministic": False, "gnn": "sage", "headless": True}),
        ("a stream", {"optimiser": "sgd", "schedule": "cosine", "keep_optimiser": True}),
        ("a stream", {"optimiser": "adamw", "keep_optimiser": True, "best_epoch": True}),
        ("a graph", {"scenario": "class", "sample_above": 0, "layers": 3, "clip_norm": 0.1}),
        ("transactions", {"engine": "graphed", "gnn": "gin", "clip_norm": 0.1, "best_epoch": True}),
        ("transactions", {"engine": "graphed", "gnn": "gat", "strategy": "lwf"}),
        ("a stream of edges", {"gnn": "gatv2"}),
        ("a stream of edges", {"gnn": "history"}),
    ],
)
def test_the_engines_and_their_options_agree_with_the_cpu(example, fields):
    assert_agrees(example, **{"strategy": "naive"} | fields)


@pytest.mark.parametrize("engine", ["torch", "graphed"])
def test_dropout_follows_the_seed_of_the_trial_and_survives_saving(engine):
    settings = settings_of("transactions", strategy="naive", engine=engine, dropout=0.5)
    first, second = (on_the_gpu("transactions", settings, saved) for saved in (False, True))
    np.testing.assert_array_equal(first, second)
    assert not np.allclose(first, on_the_gpu("transactions", settings.changed(dropout=0.0)))


@pytest.mark.long
@pytest.mark.parametrize(
    "file",
    sorted((Path(__file__).parents[2] / "examples").glob("*.py")),
    ids=lambda file: file.stem,
)
def test_the_example_plug_ins_agree(file):
    declared = load_named([file.name], file.parent)
    assert declared
    for each in (each for each in declared if each.kind in ("strategy", "gnn")):
        assert_agrees("transactions", declared, **{"strategy": "naive", each.kind: each.name})


def test_the_command_checks_it(monkeypatch, capsys):
    monkeypatch.setattr(device_check, "built_in_examples", lambda _: [EXAMPLES["transactions"]])
    naive = (each for each in device_check.cases() if each.settings.strategy.name == "naive")
    on_each_engine = [*islice(naive, 2)]
    monkeypatch.setattr(device_check, "cases", lambda declared: on_each_engine)
    monkeypatch.setattr(sys, "argv", ["check", "--device", "cuda"])
    with simulated_gpu() as device:
        assert check._main() == 0
    assert "2 of 2 sequences on cuda agree" in capsys.readouterr().out and device.replays


@pytest.mark.parametrize("benchmark", ["phishing", "nodes"])
def test_both_sides_of_the_speed_benchmark_run_on_it(benchmark, data, tmp_path):
    fields = {"benchmark": benchmark, "stages": 2, "epochs": 1, "engine": "torch"}
    run_sequence(
        fields | {"strategy": "export_new", "export_folder": str(tmp_path)}, data, plugins=EXPORT
    )
    with simulated_gpu() as device:
        assert trials.timed(trials.Job(fields, str(data), device="cuda"))["steps"]
        ours = device.operations
        if benchmark == "nodes":
            stock.on_nodes(lambda stage: stock.StockGNN("gat", stage), tmp_path, 1, "cuda")
        else:
            stock.on_subgraphs("gin", tmp_path, "cuda")
    assert device.operations > ours > 0


def on_the_cpu(self, array):
    return torch.from_numpy(array)


def asking_the_host(self, values, batch):
    return (
        (values * batch.real).sum() / int(batch.real.sum())
        if batch.real is not None
        else values.mean()
    )


#: The owner of an attribute, its name, a faulty value, a trial that needs it, and the error.
PLANTED = {
    "a loss term's constants stay on the CPU": (
        (Objective, "_tensor", on_the_cpu),
        ("a stream of edges", {"strategy": "ewc", "gnn": "gcn"}),
        "mixes the GPU with a CPU tensor",
    ),
    "a new tensor names no device": (
        (
            edges.EdgeList,
            "_summed",
            lambda self, values: torch.zeros(self.size).index_add_(0, self._target, values),
        ),
        ("transactions", {"strategy": "naive"}),
        "index_add_.* mixes",
    ),
    "only the backward pass has a matrix on the CPU": (
        (
            sparse.Sparse,
            "transposed",
            property(lambda self: sparse.Sparse(self.matrix.T.tocsr(), "cpu")),
        ),
        ("a stream", {"strategy": "naive"}),
        "mixes the GPU with a CPU tensor",
    ),
    "the deterministic mode uses cuSPARSE": (
        (sparse.Sparse, "ordered_product", lambda self, dense: self.csr @ dense),
        ("a sparse stream", {"strategy": "naive"}),
        "no deterministic form",
    ),
    "a result is not fetched": (
        (torch.Tensor, "cpu", lambda self: self),
        ("a graph", {"strategy": "naive"}),
        "NumPy cannot read",
    ),
    "a captured step asks for a number": (
        (graphed.GraphedEngine, "_mean", asking_the_host),
        ("transactions", {"strategy": "naive", "engine": "graphed"}),
        "while a CUDA graph is captured",
    ),
}


@pytest.mark.parametrize("name", PLANTED)
def test_it_catches_a_planted_slip_that_a_cpu_lets_pass(name, monkeypatch):
    slip, (example, fields), message = PLANTED[name]
    monkeypatch.setattr(*slip)
    settings = settings_of(example, **fields)
    scores(build(EXAMPLES[example].benchmark, settings, 0), settings, "cpu", saved=True)
    with pytest.raises(Slip, match=message):
        on_the_gpu(example, settings)


def test_it_catches_a_state_that_is_loaded_onto_the_cpu(monkeypatch, tmp_path):
    (tmp_path / "centred.py").write_text("""
from sweep import plugin
class Centred(plugin.Strategy):
    name, centre = "centred", 0
    def batch_loss(self, batch):
        before, self.centre = self.centre, batch.embeddings.detach().mean(0)
        return (batch.embeddings - before).square().mean()
""")
    declared = load_named(["centred.py"], tmp_path)
    assert_agrees("a stream", declared, strategy="centred")
    monkeypatch.setattr(loop, "from_arrays", lambda *given: saving.from_arrays(*given[:2]))
    with pytest.raises(Slip, match="mixes the GPU with a CPU tensor"):
        assert_agrees("a stream", declared, strategy="centred")


def test_it_catches_a_replay_that_reads_the_batch_of_its_capture(monkeypatch):
    def stale(self, row):
        self._graph.replay() if self._graph else self._record(row)

    monkeypatch.setattr(graphed._Replay, "__call__", stale)
    with pytest.raises(AssertionError, match="mean"):
        assert_agrees("transactions", strategy="naive", engine="graphed", batch_size=8)
