"""Signals, dying workers, a full disk and a sweep that can only fail, on a local Ray."""

import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pandas as pd
import psutil
import pyarrow.parquet as pq
import pytest

import sweep
from sweep.config.machines import Machines
from sweep.storage.parquet import part_keys
from sweep.storage.trial import Record
from sweep.storage.writer import Store
from tests.commands import content, inline, line

MORTAL = """
import os, pathlib, time
from sweep import plugin
class Mortal(plugin.Strategy):
    name = "mortal"
    def select(self, stage, offered, random):
        if not (mark := pathlib.Path(os.environ["MARKS"], "died")).exists():
            mark.touch()
            os.kill(os.getpid(), 9)
        return offered
class Slow(plugin.Strategy):
    name = "slow"
    def select(self, stage, offered, random):
        if stage == 2:
            time.sleep(600)
        return offered
"""
GRID = "seeds = 2\nplugins = 'mortal.py'\n[fixed]\nepochs = 2\nstages = 2\n"


def titles(process):
    for child in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            yield " ".join(child.cmdline())


@pytest.mark.slow
@pytest.mark.long
def test_a_killed_worker_is_replaced_and_sigterm_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("MARKS", str(tmp_path))
    (tmp_path / "mortal.py").write_text(MORTAL)
    (tmp_path / "g.toml").write_text(GRID + "[axes]\nstrategy = ['mortal', 'slow']")
    arguments = line("run", "--grid", "g.toml", "--out", "out", "--workers", 2)
    process = psutil.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    deadline = time.monotonic() + 200
    try:
        while sum("slow/keep" in each and "stage 2/2" in each for each in titles(process)) < 2:
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.2)
        children = process.children(recursive=True)
    finally:
        process.terminate()
        errors = process.communicate(timeout=120)[1]
    assert process.returncode == 128 + signal.SIGTERM, errors
    assert "4 trials: 2 stored, 2 to run" in errors
    assert "Traceback" not in errors
    assert len(children) > 3
    assert not [p for p in psutil.wait_procs(children, timeout=30)[1] if p.status() != "zombie"]
    assert (tmp_path / "died").exists()
    assert sweep.load(tmp_path / "out").runs["status"].tolist() == ["done"] * 2 + ["missing"] * 2


TWICE = """
import sweep
changes = {"stages": 2, "epochs": 2, "gnn": "gcn", "edges": "keep", "references": False}
changes |= {"strategy": ["kar", "naive"], "seeds": 40}
for out, lr in ("hopeless", 1e30), ("hopeless", 0.01):
    runs = sweep.run_sweep("quick", out=out, changes=changes | {"lr": lr}, workers=1).runs
    print("RESULT", dict(runs["status"].value_counts().items()))
    changes["seeds"] = 1
"""


@pytest.mark.slow
@pytest.mark.long
def test_a_sweep_that_only_fails_stops_early_and_python_can_run_another(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", TWICE], cwd=tmp_path, capture_output=True, text=True
    )
    results = [each for each in done.stdout.splitlines() if each.startswith("RESULT")]
    assert results == ["RESULT {'missing': 70, 'failed': 10}", "RESULT {'done': 2}"], done.stderr


def test_a_write_that_fails_halfway_changes_nothing(swept, tmp_path):
    out = shutil.copytree(swept[0], tmp_path / "out")
    before, row = content(out), pq.read_table(out / "trials.parquet").to_pylist()[0]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=row["trial"]):
            Store(out).add(Record(row))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert content(out) == before


def test_half_written_files_do_no_harm(swept, data, tmp_path):
    out = shutil.copytree(swept[0], tmp_path / "out")
    key = part_keys(out, "trials")[0]
    for name in (
        f"trials.parquet/.{key}.parquet",
        ".manifest.json",
        "optuna.log",
        "optuna.log.lock",
    ):
        (out / name).write_text('{"half')
    grid = swept[0].parent / "small.toml"
    done = inline("run", "--grid", grid, "--data", data, "--out", out, "--dry-run")
    assert done.stdout.endswith(" 0 to run\n")
    assert len(sweep.load(out).trials) == len(pd.read_parquet(out / "trials.parquet")) == 62


@pytest.mark.parametrize(
    ("share", "cpus", "gpus", "slots"),
    [(None, 16, 1, (15, 1)), (0.1, 16, 1, (6, 10)), (0.3, 4, 2, (1, 6)), (0, 4, 2, (4, 0))],
)
def test_gpus_never_leave_the_cores_idle(share, cpus, gpus, slots):
    assert Machines(gpus_per_trial=share).slots(cpus, gpus) == slots
