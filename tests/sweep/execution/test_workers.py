"""Workers that fail whatever they are given, and trials that never end.

The real Ray here claims two GPUs. Torch finds none behind them, and a plug-in injects the faults.
"""

import os
import subprocess
import sys

import pytest
import torch

import sweep
from cgl.common.errors import InputError
from sweep.config.grid import Grid
from sweep.config.machines import Machines, Slots
from sweep.execution import progress
from sweep.execution.health import Health
from sweep.search.cell_run import Planner
from sweep.search.schedule import Schedule
from tests.commands import command

CLUSTER = """
import os, sys
from sweep.execution.cluster import connect
with connect(None, gpus=2):
    import ray
    print(ray.get_runtime_context().gcs_address, os.environ["RAY_AUTH_TOKEN_PATH"], flush=True)
    sys.stdin.read()
"""
FAULTY = """
import ctypes, os, pathlib, time
import torch
from sweep import plugin
class Poisoned(plugin.Strategy):
    name = "poisoned"
    def select(self, stage, offered, random):
        errors = pathlib.Path(os.environ["MARKS"], "errors")
        if os.environ.get("CUDA_VISIBLE_DEVICES") == "0":
            with errors.open("a") as file:
                print(os.getpid(), file=file)
            raise torch.AcceleratorError("CUDA error: uncorrectable ECC error encountered")
        while len(errors.read_text().split()) < 3:  # or the sweep might end before the third
            time.sleep(0.1)
        return offered
class Endless(plugin.Strategy):
    name = "endless"
    def select(self, stage, offered, random):
        ctypes.PyDLL(None).sleep(600)  # holds the GIL
"""
#: Run in each worker, it makes a claimed GPU count as usable, and lets the CPU do its work.
PRETENDING = """
def setup():
    import torch
    from sweep.execution import run_trial, worker
    worker.why_unusable, torch.cuda.get_device_name = str, str
    worker.stages_of = lambda trial, data, _, *more: run_trial.stages_of(trial, data, "cpu", *more)
"""
HOOK = '{"runtime_env": {"worker_process_setup_hook": "pretending.setup"}}'
GRID = "plugins = 'faulty.py'\n[fixed]\nepochs = 1\nstages = 2\nengine = 'torch'"


@pytest.fixture(scope="module")
def run(tmp_path_factory, data):
    if torch.cuda.is_available():
        pytest.skip("needs a machine with no GPU")
    home = tmp_path_factory.mktemp("workers")
    (home / "faulty.py").write_text(FAULTY)
    (home / "g.toml").write_text(GRID)
    (home / "errors").touch()
    (home / "hooks").mkdir()
    (home / "hooks/pretending.py").write_text(PRETENDING)
    env = os.environ | {"MARKS": str(home), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    env["PYTHONPATH"] = str(home / "hooks")
    env.pop("CUDA_VISIBLE_DEVICES", None)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], env=env, **pipes) as cluster:
        address, token = cluster.stdout.readline().split()
        env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": token}

        def run(out, *arguments, usable=False):
            common = "--grid", "g.toml", "--data", data, "--address", address, "--out", home / out
            own = env | ({"RAY_JOB_CONFIG_JSON_ENV_VAR": HOOK} if usable else {})
            return command("run", *common, *arguments, cwd=home, env=own), home / out

        yield run


@pytest.mark.slow
@pytest.mark.long
def test_a_sweep_with_one_poisoned_worker_finishes_with_every_trial_done(run):
    choice = "--set", "strategy=poisoned", "--seeds", 12, "--workers", 2
    done, out = run("poisoned", *choice, "--trial-timeout", 600, usable=True)
    assert done.returncode == 0, done.stderr
    assert sweep.load(out).trials["status"].tolist() == ["done"] * 12
    processes = (out.parent / "errors").read_text().split()
    assert len(processes) == len(set(processes)) == 3
    (taken_out,) = [each for each in done.stderr.splitlines() if "gets no more trials" in each]
    assert "Warning: GPU 0 of" in taken_out
    assert taken_out.endswith("CUDA error: uncorrectable ECC error encountered")


@pytest.mark.slow
@pytest.mark.long
def test_gpus_only_stops_with_the_cause_and_runs_nothing_on_a_cpu(run):
    done, out = run("only", "--gpus-only", "--seeds", 3)
    assert done.returncode == 2, done.stderr
    message = done.stderr.partition("error: ")[2]
    assert "--gpus-only: 0 GPUs are usable, since these were taken out" in message
    assert all(each in message for each in ("GPU 0 of", "GPU 1 of", "install"))
    assert sweep.load(out).trials.empty


@pytest.mark.slow
@pytest.mark.long
def test_a_trial_that_is_meant_for_a_gpu_never_falls_back_to_a_cpu(run):
    done, out = run("unusable", "--seeds", 3)
    assert done.returncode == 2 and "With --gpus-per-trial 0" in done.stderr, done.stderr
    assert sweep.load(out).trials.empty
    for choice in (["--gpus-per-trial", 0, "--seeds", 1], ["--seeds", 2]):  # the folder remembers
        done, _ = run("unusable", *choice)
        assert done.returncode == 0, done.stderr
    assert sweep.load(out).trials["device"].tolist() == ["cpu"] * 2


@pytest.mark.slow
@pytest.mark.long
def test_a_trial_that_never_ends_is_stopped_and_the_next_one_runs(run):
    choice = "--set", "strategy=endless", "--seeds", 2, "--gpus-per-trial", 0, "--workers", 1
    done, out = run("endless", *choice, "--trial-timeout", 3)
    assert done.returncode == 1, done.stderr
    assert "endless, gcn, keep, seed 1: it ran for more than the 3 s of --trial" in done.stderr
    assert sweep.load(out).trials["status"].tolist() == ["failed"] * 2


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), float("inf")])
def test_a_time_limit_that_is_none_is_refused(seconds):
    with pytest.raises(InputError, match="--trial-timeout"):
        Machines(trial_timeout=seconds)


def test_only_errors_in_a_row_take_a_device_out():
    health = Health()
    for _ in range(5):
        for device in ("a", "a", "b"):
            health.failed(device, "broken")
        health.succeeded("a")
    assert list(health.out) == ["b"]


def two_cells():
    grid = Grid.parse({"seeds": 4, "axes": {"strategy": ["naive", "retraining"]}})
    return Schedule(grid, Planner(lambda _: "data"), {})


def test_after_a_device_error_other_cells_go_first():
    schedule = two_cells()
    first = schedule.take()
    schedule.put_back(first, postpone=True)
    order = [each.settings.strategy.name for each in iter(schedule.take, None)]
    assert (first.settings.strategy.name, order) == (
        "retraining",
        ["naive"] * 4 + ["retraining"] * 4,
    )


def test_the_cores_of_gpus_that_are_taken_out_run_other_trials():
    assert Machines(gpus_per_trial=0.25).slots(8, 2, blocked=Slots(0, 4)) == (4, 4)


@pytest.mark.parametrize(
    ("usual", "running", "named"),
    [(None, 59, False), (None, 200, True), (1, 200, True), (100, 200, False), (100, 600, True)],
)
def test_the_progress_line_names_a_slow_trial(monkeypatch, capsys, usual, running, named):
    schedule, clock = two_cells(), [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
    bar, first, second = progress.Progress(schedule, "ACC"), schedule.take(), schedule.take()
    if usual:
        row = first.row(status="done", val_acc=0.5)
        bar.update(schedule.finish(row), first, usual, row)
    clock[0] = running
    bar.watch([(second, running, 1)])
    bar.close()
    assert (f"slow: {second.name} (" in capsys.readouterr().err) == named


@pytest.mark.parametrize(("search", "expected"), [({}, "70.0"), ({"lr": [0.1, 0.2]}, "80.0")])
def test_the_best_validation_score_is_a_mean_over_seeds(capsys, search, expected):
    grid = Grid.parse({"seeds": 2, "search_seeds": 2, "search": search})
    schedule = Schedule(grid, Planner(lambda _: "data"), {})
    bar = progress.Progress(schedule, "ACC")
    for trial in iter(schedule.take, None):
        scores = {0.005: (0.9, 0.5), 0.1: (0.99, 0.4), 0.2: (0.85, 0.75)}[
            trial.settings.training.lr
        ]
        row = trial.row(status="done", val_acc=scores[trial.seed % 2], val_loss=0)
        bar.update(schedule.finish(row), trial, 1, row)
    bar.close()
    assert capsys.readouterr().err.rpartition("best val ACC ")[2].startswith(expected)


@pytest.mark.parametrize(("cpus", "gpus", "slots"), [(16, 0, 4), (7, 0, 1), (3, 0, 0), (4, 1, 1)])
def test_a_trial_with_several_cpus_takes_as_many_from_the_others(cpus, gpus, slots):
    assert Machines(cpus_per_trial=4).slots(cpus, gpus).cpu == slots


@pytest.mark.long
def test_a_sweep_with_two_cpus_for_each_trial_runs_and_one_with_too_many_is_refused(tmp_path):
    (tmp_path / "g.toml").write_text("seeds = 2\n[fixed]\nbenchmark = 'nodes'\nepochs = 1")
    line = "run", "--grid", "g.toml", "--cpus-per-trial"
    refused = command(*line, "256", "--out", "none", cwd=tmp_path)
    assert refused.returncode == 2 and "no node has so many CPUs" in refused.stderr
    assert command(*line, "2", "--workers", "1", "--out", "out", cwd=tmp_path).returncode == 0
    assert list(sweep.load(tmp_path / "out").runs["status"]) == ["done"] * 2


def test_the_first_table_comes_once_and_says_what_it_lacks(capsys):
    axes = {"strategy": ["naive", "ewc", "lwf", "kar"], "gnn": ["gcn", "gin"]}
    grid = Grid.parse({"seeds": 3, "racing": False, "axes": axes, "search": {"lr": [0.1, 0.2]}})
    schedule = Schedule(grid, Planner(lambda _: "data"), {})
    bar, scores = progress.Progress(schedule, "ACC", synthetic=True), []
    for number, trial in enumerate(iter(schedule.take, None), 1):
        row = trial.row(status="done", val_acc=number / 100, val_loss=0)
        bar.update(schedule.finish(row), trial, 1, row)
        scores.append((trial.cell, f"{number}.0"))
    bar.close()
    printed = capsys.readouterr()
    _, table = printed.err.split("PARTIAL, after 4 of 40 trials: validation ACC")
    title, _, _, *rows, note, caution = table.partition("\n\n")[0].splitlines()
    assert "SYNTHETIC" in title and not printed.out
    assert {row.split()[0]: row.split()[2] for row in rows} == dict(scores[:4])
    assert sum(5 - int(row.split()[1]) for row in rows) == 4
    assert note.startswith(f"It shows {len(rows)} of 8 cells") and "no test scores" in caution
