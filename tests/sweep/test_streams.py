"""Streams through the commands, on real Ray."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics
from torch_geometric.data import Data

import sweep
from cgl.io.stream import NEVER
from tests.commands import command, content, inline
from tests.small_streams import small_stream

pytestmark = [pytest.mark.slow, pytest.mark.long]

GRID = """
seeds = 2
references = true
objective = "PM"
[fixed]
benchmark = "nodes"
epochs = 10
ccc_epochs = 2
[axes]
strategy = ["kar", "ccc"]
[search]
lr = [0.01, 0.05]
"""


def save(data, folder):
    def removal(times):
        return torch.tensor(np.where(times == NEVER, np.inf, times))

    arrays = {"x": data.x, "y": data.label, "node_time": data.lives[0]}
    arrays |= {"edge_index": data.edges[:2], "edge_time": data.edges[2]}
    lasting = {"node_removed": removal(data.lives[1]), "edge_removed": removal(data.edges[3])}
    sweep.save_stream(Data(**{k: torch.tensor(v) for k, v in arrays.items()}, **lasting), folder)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("streams")
    save(small_stream(classes=2, nodes=300), home / "two")
    save(small_stream(nodes=90, edges=200, steps=12), home / "sparse_steps")
    (home / "grid.toml").write_text(GRID)
    done = go(home, "--set", "dataset=two,sparse_steps", "--out", "out", on_ray=True)
    assert done.returncode == 0, done.stderr
    assert "Warning:" not in done.stderr
    return home


def go(home, *arguments, on_ray=False):
    return (command if on_ray else inline)("run", "--grid", "grid.toml", *arguments, cwd=home)


def test_every_number_follows_from_the_predictions(home):
    results = sweep.load(home / "out")
    assert results.trials.groupby("dataset")["stages"].max().to_dict() == {
        "sparse_steps": 12,
        "two": 4,
    }
    holes = 0
    for run in results.runs.to_dict("records"):
        rows = results.predictions.query("trial == @run['trial'] and split == 'test'")
        rows = rows.assign(right=rows["label"] == rows["predicted"])
        r, last = rows.groupby(["trained", "scored"])["right"].mean(), rows["trained"].max()
        right, wrong = (
            [set(rows["sample"][(rows["trained"] == t) & flags]) for t in range(1, last + 1)]
            for flags in (rows["right"], ~rows["right"])
        )
        final = rows[rows["trained"] == last]
        average = "binary" if run["dataset"] == "two" else "macro"
        chances = np.stack(final["probabilities"])
        expected = {
            "PM": rows.groupby("trained")["right"].mean().mean(),
            "FM": np.mean([len(a & b) / len(a) for a, b in zip(right, wrong[1:]) if a]),  # noqa: B905
            "ACC": r[last].mean(),
            "BWT": np.mean([r[last, j] - r[j, j] for j in r[last].index if j < last]),
            "Final": final["right"].mean(),
            "F1": metrics.f1_score(final["label"], final["predicted"], average=average),
            "ROC-AUC": metrics.roc_auc_score(
                final["label"], chances[:, 1] if average == "binary" else chances, multi_class="ovr"
            ),
        }
        assert {name: run[name] for name in expected} == pytest.approx(expected)
        holes += len(r[last]) < last
    assert holes


def test_the_table_has_a_pair_of_columns_for_each_dataset(home):
    table = pd.read_csv(home / "out/report/tables/pm-fm.csv")
    means = [name.removesuffix(" mean") for name in table if name.endswith(" mean")]
    assert means == ["two PM ↑", "two FM ↓", "two F1 ↑", "sparse_steps PM ↑", "sparse_steps FM ↓"]
    assert table["strategy"].tolist() == ["kar", "ccc", "majority", "no_graph"]
    runs = sweep.load(home / "out").runs.query("dataset == 'two' and strategy == 'ccc'")
    assert table["two FM ↓ mean"][1] == pytest.approx(100 * runs["FM"].mean())
    text = (home / "out/report/report.md").read_text(encoding="utf-8")
    assert "No held-out node was trained on" in text
    assert not [word for word in ("phishing", "account", "KAR paper", " nan") if word in text]


def test_moved_data_keep_their_trials_and_changed_data_are_refused(home, tmp_path):
    out = shutil.copytree(home / "out", tmp_path / "out")
    moved = shutil.copytree(home / "two", tmp_path / "moved")
    assert "0 to run" in go(home, "--data", moved, "--out", out, "--dry-run").stdout
    before = content(out)
    shutil.copytree(home / "two", tmp_path / "sparse_steps")
    done = go(home, "--data", tmp_path / "sparse_steps", "--out", out)
    assert (done.returncode, content(out)) == (2, before)
    assert "holds results of other data" in done.stderr


def test_benchmarks_are_not_pooled(home, swept):
    with pytest.raises(sweep.InputError, match="different benchmarks"):
        sweep.load(home / "out", swept[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "edges=drop"], "edges has no meaning where benchmark = nodes"),
        (["--set", "benchmark=nodes,phishing"], "benchmark takes one value"),
        (["--set", "dataset=two,out/../two"], "two datasets are called two"),
        (["--set", "dataset=two,three"], "three: no such file"),
        (["--set", "dataset=two,sparse_steps", "--set", "stages=9"], "two: the stream has 4 steps"),
        (["--grid", "quick", "--data", "two"], "this is a node stream"),
        (["--data", "."], "--set dataset="),
    ],
)
def test_refusals(home, arguments, message):
    done = go(home, *arguments, "--dry-run")
    assert done.returncode == 2
    assert message in done.stderr


def test_describe(home):
    found = json.loads(inline("describe", "--data", home / "two", "--json").stdout)
    assert (found["nodes"], found["stage_nodes_added"]) == (300, [75] * 4)
    assert inline("describe", "--set", "benchmark=nodes").stdout.startswith("SYNTHETIC data. 2,000")
