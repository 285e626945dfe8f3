"""Plug-ins in one process: the examples, the contract, ids, and what a mistake is told."""

import json
import os
import py_compile
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import sweep
from cgl.api.samples import samples_of, sets_of
from cgl.tasks.graph.samples import Graphs
from sweep.config.grid_files import load_grid
from tests.commands import inline
from tests.engines.reference import AWKWARD, graphs_from
from tests.plugins.files import EXAMPLES, write_json_lines

pytestmark = pytest.mark.slow

SMALL = {"stages": 3, "epochs": 3}
HEAD = "from typing import Literal\nfrom sweep.plugin import *\n"


def plugin(folder, body, name="mine.py"):
    (folder / name).write_text(HEAD + body)
    return folder / name


def same(one, other):
    return one.predictions["score"].equals(other.predictions["score"])


def test_the_examples_keep_the_contract(tmp_path):
    lines = write_json_lines(tmp_path)
    done = inline("check", *sorted(EXAMPLES.glob("*.py")), "--data", lines)
    assert done.returncode == 0, done.stdout + done.stderr
    named = set(re.findall(r"(?m)^ok +(\w+):", done.stdout))
    assert len(named) == len(list(EXAMPLES.glob("*.py")))


def test_the_contract_finds_code_that_needs_dense_features(tmp_path):
    body = """
import torch
class Dense(Strategy):
    name, sample_kinds = "dense", ("node",)
    def batch_loss(self, batch):
        return 0 * torch.as_tensor(self.stage_context.offered.propagated(1)).sum()
"""
    done = inline("check", plugin(tmp_path, body))
    (failed,) = re.findall("(?m)^FAILED.*", done.stdout)
    assert done.returncode == 1 and "sparse" in failed and "mine.py, line 8" in done.stdout


def test_the_contract_finds_shared_state_and_mixed_graphs(tmp_path):
    body = """
import torch
from torch_geometric.nn import global_mean_pool
class Hoarder(Strategy):
    name, memory = "hoarder", []
    def select(self, stage, offered, random):
        self.memory.append(1)
        return offered[len(self.memory) % 7 :]
class Mixer(Model):
    name = "mixer"
    def __init__(self, settings, features, classes):
        super().__init__(settings, features, classes)
        self.linear = torch.nn.Linear(features, classes)
    def forward(self, x, edge_index, batch, graphs):
        return self.linear(global_mean_pool(x - x.mean(0), batch, graphs))
"""
    done = inline("check", plugin(tmp_path, body))
    assert done.returncode == 1
    assert "FAILED hoarder: repeats itself on the phishing" in done.stdout
    assert "FAILED mixer: judges each graph alone" in done.stdout
    assert "ok     mixer: repeats itself" in done.stdout


@pytest.mark.parametrize("benchmark", ["phishing", "nodes"])
def test_replay_of_nothing_is_naive_and_of_something_is_not(benchmark):
    def run(**fields):
        settings = SMALL | {"benchmark": benchmark} | fields
        return sweep.run_sequence(settings, plugins=[EXAMPLES / "reservoir.py"])

    naive = run(strategy="naive")
    assert same(run(strategy="reservoir", reservoir_size=0), naive)
    engine = "compiled" if benchmark == "phishing" else "torch"
    assert not same(run(strategy="reservoir", engine=engine), naive)


@given(st.lists(st.integers(0, 13), min_size=1, max_size=20))
def test_chosen_samples_keep_their_graphs(chosen):
    sets = [graphs_from(list(AWKWARD.values()), seed) for seed in (0, 1)]

    def content(graphs, i):
        one = graphs[np.array([i])]
        return one.x.tobytes(), one.edges.tobytes(), one.centre[0], one.y[0], one.weight[0]

    found = Graphs.joined(sets_of((samples_of(sets[0]) + samples_of(sets[1]))[chosen])[0])
    assert sorted(content(found, i) for i in range(len(found))) == sorted(
        content(sets[i // 7], i % 7) for i in chosen
    )


def test_a_pull_on_the_compiled_engine_equals_a_penalty_under_autograd(tmp_path):
    body = """
import numpy as np
class Pulled(Strategy):
    name = "pulled"
    def lesson(self, stage, state, samples):
        zeros = np.zeros_like(state["classify.weight"])
        return Lesson(pull=Pull({"classify.weight": zeros + 5}, {"classify.weight": zeros}))
class Penalised(Strategy):
    name = "penalised"
    def batch_loss(self, batch):
        return 5 * batch.model.classify.weight.square().sum()
"""
    settings, path = SMALL | {"dropout": 0, "features": "log"}, plugin(tmp_path, body)
    pulled, penalised, naive = (
        sweep.run_sequence(settings | {"strategy": name}, plugins=path).weights["classify.weight"]
        for name in ("pulled", "penalised", "naive")
    )
    np.testing.assert_allclose(pulled, penalised, atol=1e-4)
    assert np.abs(pulled - naive).max() > 0.01


def test_an_id_follows_the_code_and_its_helpers_but_not_their_place(tmp_path):
    body = """
class Mine(Strategy):
    name = "mine"
    def select(self, stage, offered, random):
        from parts.sizes import SIZE
        return offered[:SIZE]
"""
    (home := tmp_path / "a" / "parts").mkdir(parents=True)
    (home / "sizes.py").write_text("SIZE = 10")
    path = plugin(home.parent, body)

    def run(path, strategy="mine"):
        return sweep.run_sequence(SMALL | {"strategy": strategy}, plugins=path)

    first, naive = run(path), run(path, "naive")
    py_compile.compile(home / "sizes.py")  # as an import outside the product leaves it
    stamp = (home / "sizes.py").stat().st_mtime
    (home / "sizes.py").write_text("SIZE = 20")
    os.utime(home / "sizes.py", (stamp, stamp))  # so that bytecode passes for fresh
    second = run(path)
    assert first.trial != second.trial
    assert not same(first, second)
    assert run(shutil.copytree(home.parent, tmp_path / "b") / "mine.py").trial == second.trial
    assert naive.trial == run([], "naive").trial


def test_a_reader_gives_what_the_built_in_one_does_and_its_field_changes_the_data(data, tmp_path):
    lines, path = write_json_lines(tmp_path), EXAMPLES / "json_lines.py"
    labels = pd.read_csv(data / "labels.csv").query("label == 1")["address"].tolist()
    plain = sweep.run_sequence(SMALL, sweep.Data(data / "transactions.csv", labels))
    whole, cut = (
        sweep.run_sequence(SMALL | {"reader": "jsonl", "least_eth": least}, lines, plugins=path)
        for least in (0, 0.05)
    )
    assert same(plain, whole)
    assert not same(whole, cut)
    done = inline("describe", "--plugin", path, "--data", lines, "--set", "reader=jsonl", "--json")
    assert json.loads(done.stdout)["positives"] == len(labels)


def test_a_module_is_found_beside_the_grid_and_its_fields_are_checked(tmp_path):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab" / "sizes.py").write_text("SIZE = 3")
    body = """
from .sizes import SIZE
class Mine(Strategy):
    name = "mine"
    class Fields(Fields):
        size: int = Field(SIZE, ge=1)
        way: Literal["a", "b"] = "a"
"""
    plugin(tmp_path / "lab", body)
    (grid := tmp_path / "g.toml").write_text(
        "plugins = ['lab.mine']\n[axes]\nstrategy = ['mine', 'kar']\n[search]\nway = ['a', 'b']"
    )
    mine, kar = load_grid(str(grid), {}).cells
    assert (mine.space, kar.space, next(mine.corners()).flat["size"]) == (
        {"way": ["a", "b"]},
        {},
        3,
    )
    for change, message in {
        "size": "greater than or equal to 1",
        "way": "choose from a, b",
    }.items():
        with pytest.raises(sweep.InputError, match=message):
            load_grid(str(grid), {change: ["0"]})


MINE = "class Mine(Strategy):\n    name = 'mine'\n"
OWN = MINE + "    class Fields(Fields):\n        "


@pytest.mark.parametrize(
    ("name", "body", "message"),
    [
        ("mine.py", "x = (", "mine.py, line 3: '(' was never closed"),
        ("mine.py", "\n1 / 0", "mine.py, line 4: ZeroDivisionError"),
        ("mine.py", "import absent_library", "No module named 'absent_library'"),
        ("mine.py", "class Mine(Strategy): pass", "defines no Strategy"),
        ("mine.py", MINE.replace("'mine'", "'seed'"), "the name seed is taken"),
        ("mine.py", MINE + "    centres = 'old'", "centres: Input should be"),
        ("mine.py", OWN + "gnn: float = 1", "the field gnn is taken"),
        ("mine.py", OWN + "sizes: list = []", "must be a bool, int"),
        ("mine.py", OWN + "size: int", "needs a plain default"),
        ("mine.py", OWN + "size: int = Field(0, ge=1)", "greater than or equal to 1"),
        ("random.py", MINE, "has the name of another module"),
    ],
)
def test_mistakes_are_named(tmp_path, name, body, message):
    with pytest.raises(sweep.InputError, match=re.escape(message)):
        load_grid("quick", {}, [str(plugin(tmp_path, body, name))])


def test_a_plugin_cannot_read_a_field_that_its_id_leaves_out(tmp_path):
    path = plugin(tmp_path, MINE + "    def kept(self): return self.settings.gem_margin")
    with pytest.raises(AttributeError, match="declare a field of its own"):
        sweep.run_sequence(SMALL | {"strategy": "mine"}, plugins=path)


def test_a_stored_trial_reruns_exactly_and_only_on_its_own_data(swept, data, tmp_path):
    results = sweep.load(swept[0])
    for _, run in results.runs.query("strategy in ('lwf', 'no_graph')").iloc[[0, -1]].iterrows():
        path = Path(tmp_path, f"{run['trial']}.pt")
        again = sweep.rerun(swept[0], run["trial"], data, weights=path)
        stored = results.predictions.query("trial == @run.trial")
        assert again.predictions["score"].tolist() == stored["score"].tolist()
        assert again.metrics["ACC"] == run["ACC"]
        assert ("classify.weight" in torch.load(path)) == (run["strategy"] == "lwf")
    with pytest.raises(sweep.InputError, match="other data"):
        sweep.rerun(swept[0], run["trial"])


def test_an_earlier_plugins_neighbour_does_not_take_a_name(tmp_path):
    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
        plugin(tmp_path / folder, MINE, "neighbour.py")
    load_grid("quick", {}, [str(plugin(tmp_path / "first", MINE))])
    grid = load_grid("quick", {}, [str(tmp_path / "second" / "neighbour.py")])
    assert [each.name for each in grid.plugins] == ["mine"]
