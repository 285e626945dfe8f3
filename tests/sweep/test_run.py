"""`python -m sweep.run`, on real Ray."""

import ipaddress
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pyarrow.parquet as pq
import pytest

import sweep
from sweep.storage.parquet import part_keys, part_path
from tests.commands import command, content, inline, line

pytestmark = pytest.mark.slow
KEY = ["trial", "trained", "scored", "split", "sample"]


def again(swept, data, out, *more):
    return ["--grid", swept[0].parent / "small.toml", "--data", data, "--out", out, *more]


def predictions(folder):
    table = pd.read_parquet(folder / "predictions.parquet", columns=[*KEY, "score"])
    return table.set_index(KEY).sort_index()


def test_a_sweep_stores_its_tables_and_prints_the_report(swept):
    out, done = swept
    trials = pd.read_parquet(out / "trials.parquet")
    assert trials["phase"].value_counts().to_dict() == {"search": 32, "confirm": 24 + 6}
    assert set(trials["status"]) == {"done"}
    assert set(trials["engine"].dropna()) <= {"compiled", "torch"}
    assert all(json.loads(row.settings)["lr"] == row.lr for row in trials.itertuples())
    for name in ("scores", "predictions"):
        assert set(pd.read_parquet(out / f"{name}.parquet")["trial"]) == set(trials["trial"])
    assert set(pd.read_parquet(out / "samples.parquet")["dataset_key"]) == set(
        trials["dataset_key"]
    )
    assert done.stdout.startswith("Final average accuracy") and "Chosen" not in done.stdout
    assert "http://127.0.0.1:" in done.stderr
    before, after = done.stderr.split("PARTIAL, after ")
    lines = (before + after.partition("the final table.")[2]).splitlines()
    assert sum(" trials, " not in each for each in lines if each.strip()) < 15  # progress aside


def test_trials_that_took_training_from_others_predict_as_they_do_alone(swept, data):
    out, done = swept
    assert "was done once, which saved" in done.stderr
    trials = pd.read_parquet(out / "trials.parquet").query("phase == 'search' and lr == 0.02")
    short = trials.query("epochs == 3 and gnn == 'gin'")
    long = trials.query("epochs == 300 and gnn == 'gcn' and strategy == 'lwf'")
    assert (len(short), len(long)) == (4, 1)
    for trial in (*short["trial"], *long["trial"]):
        alone = sweep.rerun(out, trial, data).predictions.set_index(KEY[1:]).sort_index()
        assert alone["score"].tolist() == predictions(out).loc[trial]["score"].tolist()


def test_the_winner_has_the_best_validation_score(swept):
    trials, scores = (pd.read_parquet(swept[0] / f"{n}.parquet") for n in ("trials", "scores"))
    final = scores.query("split == 'val' and trained == 5").groupby("trial")["accuracy"].mean()
    trials = trials.assign(final=trials["trial"].map(final)).query("gnn != 'none'")
    for _, cell in trials.groupby(["strategy", "gnn"]):
        search = cell.query("phase == 'search'").set_index(["epochs", "lr"])["final"]
        (winner,) = set(cell.query("phase == 'confirm'").set_index(["epochs", "lr"]).index)
        assert search[winner] == pytest.approx(search.max())


def test_a_finished_sweep_starts_no_ray_and_gains_a_newer_field(swept, data, tmp_path):
    out = shutil.copytree(swept[0], tmp_path / "out")
    before = pd.read_parquet(out / "trials.parquet")
    for key in part_keys(out, "trials"):
        path = part_path(out, "trials", key)
        pq.write_table(pq.read_table(path).drop_columns("subsample"), path)
    done = inline("run", *again(swept, data, out), "--verbose")
    assert done.returncode == 0 and done.stdout.startswith(swept[1].stdout.split("\n\n")[0])
    assert all(text in done.stdout for text in ("BWT", "FM", "Chosen", "convergence"))
    assert "0 to run" in done.stderr
    assert "dashboard" not in done.stderr
    pd.testing.assert_frame_equal(pd.read_parquet(out / "trials.parquet"), before)


@pytest.mark.long
def test_one_worker_interrupted_and_continued_gives_the_same_predictions(swept, data, tmp_path):
    """While it runs, it is also checked to keep to loopback and out of the user's home."""
    out, home = tmp_path / "out", tmp_path / "home"
    home.mkdir()
    arguments = again(swept, data, out, "--workers", 1, "--set", "strategy=kar,lwf")
    arguments += ["--set", "gnn=gcn", "--set", "references=false"]
    process = psutil.Popen(
        line("run", *arguments),
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"HOME": str(home)},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        while process.poll() is None and len(part_keys(out, "trials")) < 4:
            time.sleep(0.05)
        children = process.children(recursive=True)
        ends = {end for child in children for end in _addresses(child)}
    finally:
        process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=120)[1]
    assert process.returncode == 130, errors
    assert "Traceback" not in errors
    assert ends
    assert all((getattr(end, "ipv4_mapped", None) or end).is_loopback for end in ends)
    assert not (home / ".ray").exists()
    assert not [p for p in psutil.wait_procs(children, timeout=30)[1] if p.status() != "zombie"]

    first = content(out / "predictions.parquet")
    done = command("run", *arguments)
    assert done.returncode == 0, done.stderr
    assert " 0 stored" not in done.stderr
    assert first.items() <= content(out / "predictions.parquet").items()
    found = predictions(out)
    pd.testing.assert_frame_equal(found, predictions(swept[0]).loc[found.index], check_exact=True)


def _addresses(process):
    try:
        connections = process.net_connections()
    except psutil.NoSuchProcess:
        return []
    return [ipaddress.ip_address(end.ip) for c in connections for end in (c.laddr, c.raddr) if end]


CLUSTER = """
import os, sys
from sweep.execution.cluster import connect
with connect(None):
    import ray
    print(ray.get_runtime_context().gcs_address, os.environ["RAY_AUTH_TOKEN_PATH"], flush=True)
    sys.stdin.read()
"""


@pytest.mark.long
def test_on_a_named_cluster_a_diverged_trial_leaves_a_hole(tmp_path):
    (tmp_path / "g.toml").write_text(
        "seeds = 2\n[fixed]\nepochs = 2\nstages = 2\n[axes]\nlr = [0.01, 1e30]\n"
        "engine = ['compiled', 'torch']"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], **pipes) as cluster:
        address, token = cluster.stdout.readline().split()
        secret = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": token}
        env = os.environ | secret | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        done = command("run", "--grid", "g.toml", "--address", address, cwd=tmp_path, env=env)
        assert cluster.poll() is None
    assert done.returncode == 1, done.stderr
    assert "4 of 8 trials failed" in done.stderr
    assert "(2 failed)" in done.stdout
    assert "SYNTHETIC" in done.stdout
    summary = pd.read_csv(tmp_path / "results/runs/g-synthetic/report/summary.csv")
    assert set(summary[["lr", "n", "failed"]].itertuples(False)) == {(0.01, 2, 0), (1e30, 0, 2)}
