"""Sweeps that are unfinished, damaged, tiny or unusual."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sweep
from sweep.reporting.build import build, files
from sweep.reporting.formats.text import markdown_table
from sweep.reporting.options import Options
from sweep.reporting.publish import publish
from sweep.reporting.view import View
from sweep.storage.parquet import part_keys, part_path
from sweep.storage.reader import Run, read_folders
from tests.benchmarks.classes.graphs import small_graph
from tests.commands import content, inline, small_network
from tests.small_streams import small_stream
from tests.sweep.reporting.recompute import recompute

pytestmark = pytest.mark.slow

TWO = {"strategy": ["naive", "kar"]}


def table(folder, name, **options):
    publish([folder], Options(**options))
    return (folder / "report" / "tables" / f"{name}.md").read_text(encoding="utf-8")


def test_failed_seeds_are_shown_and_pairs_use_the_rest(store, tmp_path):
    fails = lambda trial: (trial.settings.strategy.name, trial.seed) == ("kar", 1)  # noqa: E731
    text = table(store(tmp_path, axes=TWO, seeds=3, fails=fails), "acc")
    assert len(re.findall(r"\(n = 2, 1 failed[;)]", text)) == 1
    scores = recompute(tmp_path).pivot_table("ACC", "seed", "strategy")
    pair = pd.read_csv(tmp_path / "report/comparisons.csv").iloc[0]
    assert (pair["n"], pair["mean"]) == (2, pytest.approx((scores["kar"] - scores["naive"]).mean()))


# Each cell has two settings to try and then two seeds, and the longer cell's seeds run first.
@pytest.mark.parametrize(("limit", "seeds"), [(0, 0), (1, 0), (5, 2)])
def test_an_unfinished_sweep(store, tmp_path, capsys, limit, seeds):
    text = table(
        store(tmp_path, axes=TWO, search={"lr": [0.01, 0.1]}, racing=False, limit=limit), "acc"
    )
    assert "(2 missing)" in text
    assert "not finished" in capsys.readouterr().out
    assert sweep.load(tmp_path).summary.query("metric == 'ACC'")["n"].sum() == seeds


def test_a_search_in_which_nothing_worked(store, tmp_path, capsys):
    store(tmp_path, search={"lr": [0.01, 0.1]}, fails=lambda trial: True)
    assert "(search failed)" in table(tmp_path, "acc")
    assert "not finished" not in capsys.readouterr().out


def test_one_seed_and_one_stage(store, tmp_path):
    store(tmp_path, {"stages": 1}, axes=TWO, seeds=1)
    rows = [row for row in table(tmp_path, "acc").splitlines() if row.startswith("|")]
    assert len(rows) == 2 + len(TWO["strategy"])
    assert "±" not in "".join(rows)
    text = (tmp_path / "report/tables/bwt.md").read_text(encoding="utf-8")
    assert "One seed" in text
    assert re.search(r"\(1 undefined[;)]", text)


def test_a_test_set_of_one_class(store, tmp_path):
    store(tmp_path)
    for key in set(part_keys(tmp_path, "predictions")) - {"empty"}:
        path = part_path(tmp_path, "predictions", key)
        pq.write_table(pq.read_table(path).filter(pa.compute.field("label") == 1), path)
    assert "(2 with one class)" in table(tmp_path, "roc-auc")


def test_an_old_winner_leaves_the_tables(store, tmp_path):
    store(tmp_path, search={"epochs": [1]})
    store(
        tmp_path,
        search={"epochs": [1, 200]},
        fails=lambda trial: trial.settings.training.epochs == 1,
    )
    results = sweep.load(tmp_path)
    confirmed = results.trials.query("phase == 'confirm'").set_index("trial")["epochs"]
    assert sorted(confirmed) == [1, 1, 200, 200]
    assert confirmed[results.runs["trial"]].tolist() == [200, 200]


def test_strict_has_no_leak_and_scores_the_mean_recall(store, tmp_path, capsys):
    search = {"lr": {"low": 0.001, "high": 0.1, "log": True}, "epochs": {"low": 1, "high": 9}}
    axes = {"strategy": ["naive", "kar", "retraining"]}
    store(tmp_path, {"protocol": "strict"}, axes=axes, search=search, sampler="tpe", budget=3)
    assert "No held-out account was trained on" in table(tmp_path, "leaks")
    assert "different held-out" not in " ".join(capsys.readouterr().out.split())
    audit = pd.read_csv(tmp_path / "report/leaks.csv")
    assert audit["test"].min() > 0
    leaks = ["test_trained_on", "val_trained_on", "label_is_feature"]
    assert not audit[[*leaks, "test_guided_search"]].any(axis=None)
    runs = sweep.load(tmp_path).runs.set_index("trial")
    assert runs["ACC"].tolist() == pytest.approx(
        recompute(tmp_path).loc[runs.index, "ACC"].tolist()
    )


@pytest.mark.parametrize("name", ["trials", "scores", "predictions", "samples", "manifest"])
@pytest.mark.parametrize("damage", ["cut", "flipped"])
def test_a_damaged_file_is_named_and_left_alone(store, tmp_path, name, damage):
    store(tmp_path)
    path = tmp_path / "manifest.json"
    if name != "manifest":
        path = part_path(tmp_path, name, min(set(part_keys(tmp_path, name)) - {"empty"}))
    whole = path.read_bytes()
    flipped = whole[:30] + bytes(255 - each for each in whole[30:40]) + whole[40:]
    path.write_bytes(whole[: len(whole) // 2] if damage == "cut" else flipped)
    before = content(tmp_path)
    with pytest.raises(sweep.InputError, match=f"{path.name}: is damaged"):
        publish([tmp_path], Options())
    assert content(tmp_path) == before


def test_the_command_needs_neither_ray_nor_torch_and_takes_its_options(swept, tmp_path):
    out = shutil.copytree(swept[0], tmp_path / "out")
    (out / "report" / "notes.txt").write_text("mine")
    options = ["--rows", "gnn", "--columns", "strategy", "--compare", "gnn"]
    options += ["--epsilon", "0.1,0.3", "--k", "4", "--margin", "0.05"]
    line = [sys.executable, "-X", "importtime", "-m", "sweep.report", out, *options]
    done = subprocess.run(line, capture_output=True, encoding="utf-8", check=True)
    imported = {row.split("|")[-1].strip() for row in done.stderr.splitlines()}
    assert "matplotlib" in imported
    assert not imported & {"ray", "torch", "numba"}
    report = out / "report"
    assert list(pd.read_csv(report / "tables/acc.csv"))[:3] == ["edges", "gnn", "naive mean"]
    runs, pairs = (pd.read_csv(report / f"{name}.csv") for name in ("convergence", "comparisons"))
    assert set(runs[["epsilon", "k"]].itertuples(False)) == {(0.1, 4), (0.3, 4)}
    assert set(pairs[["first", "second", "margin"]].itertuples(False)) == {("gin", "gcn", 0.05)}
    assert (report / "notes.txt").exists()
    assert not (report / "figures/stages-keep-gcn.pdf").exists()  # stale now


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rows", "stratgy"], "did you mean 'strategy'"),
        (["--rows", "lr"], "lr was searched"),
        (["--epsilon", "2"], "fractions"),
        (["--k", "0"], "whole numbers"),
        (["--out", "."], "no report"),
        (["."], "not a sweep's results folder"),
    ],
)
def test_bad_options(swept, tmp_path, options, message):
    (tmp_path / "index.html").write_text("mine")
    done = inline("report", swept[0], *options, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


ON_EACH_BENCHMARK = {
    "kar-published": (
        small_network,
        {"protocol": "paper", "epochs": None},
        {"axes": TWO | {"edges": ["keep", "drop"]}},
    ),
    "ccc-paper": (small_stream, {"benchmark": "nodes"}, {"axes": {"strategy": ["naive", "ccc"]}}),
    "memory": (
        small_graph,
        {"benchmark": "classes", "edges": "drop", "stages": None, "width": 8, "cat_steps": 2},
        {"axes": {"strategy": ["naive", "cat"], "memory_budget": [1, 2, 3]}},
    ),
}


@pytest.fixture(scope="module", params=ON_EACH_BENCHMARK)
def pruned(request, store, tmp_path_factory):
    """A sweep that calls for every section, and in whose search some trials are pruned."""
    data, fixed, options = ON_EACH_BENCHMARK[request.param]
    search = {"lr": [0.02, 0.005, 1e-6], "epochs": [8, 1]}
    options |= {"pruner": "halving", "prune_after": 1, "search": search, "references": True}
    options |= {"figures": {"sensitivity": ["lr"]}}
    where = {"edges": "keep"} if "protocol" in fixed else {}
    where |= {"memory_budget": 1} if request.param == "memory" else {}
    options |= {"tables": {"main": {"baseline": "naive", "where": where}}}
    return store(tmp_path_factory.mktemp("pruned"), fixed, data(), request.param, **options)


def with_status(run, status):
    """As it is read from a folder. A trial that did not finish has no costs and no scores."""
    if status == "missing":
        return Run(run.seed)
    unknown = [name for name in run.row if name.startswith("val_") or name.endswith("held")]
    unknown += ["train_seconds", "steps", "device", "test_digest", "stages_given_away"]
    return Run(run.seed, run.row | dict.fromkeys(unknown) | {"status": status})


@pytest.mark.parametrize(
    ("phase", "status"),
    [
        *(("search", each) for each in ("pruned", "failed", "missing")),
        *(("confirm", each) for each in ("failed", "missing")),
    ],
)
@pytest.mark.parametrize("cells", [slice(1), slice(None)], ids=["one cell", "all cells"])
def test_every_section_shows_every_status(pruned, phase, status, cells, monkeypatch):
    for module in ("drawing", "answer"):
        monkeypatch.setattr(f"sweep.reporting.figures.{module}.rendered", lambda _: (b"", b""))
    stored = read_folders([pruned])
    assert "pruned" in {run.status for run in stored.runs()}

    def changed(cell):
        if phase == "confirm":
            return replace(cell, runs=[with_status(run, status) for run in cell.runs])
        search = [(p, [with_status(run, status) for run in runs]) for p, runs in cell.search]
        return replace(cell, search=search)

    stored.cells[cells] = map(changed, stored.cells[cells])
    document = build(View.of(stored, Options()))
    report = files(document)["report.md"].decode()
    assert not re.search(r"\b(nan|None(?! of))\b", report)
    shown = {table.name: markdown_table(table, document) for table in document.tables}
    assert status in shown["chosen" if phase == "search" else "acc"]
    if phase == "search" and stored.manifest.grid_name == "kar-published":
        assert status in shown["kar-table4-acc"]
