"""The pruner's decisions depend on validation scores, and on nothing else."""

import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from sweep.config.grid import Grid
from sweep.search.cell_run import Planner
from sweep.search.pruning import Halving
from sweep.search.schedule import Schedule

STAGES = 10
RATES = [0.001 * (n + 1) for n in range(12)]


def grid(**options):
    values = {"seeds": 2, "axes": {"strategy": ["naive", "kar"]}, "search": {"lr": RATES}}
    return Grid.parse(values | {"pruner": "halving"} | options)


def result(trial):
    """What a worker would store of a trial whose scores follow from its settings."""
    rng = np.random.default_rng(
        [int(1e6 * trial.settings.training.lr), trial.seed, len(trial.cell) % 2]
    )
    curve = [{"ACC": each} for each in rng.random() + rng.normal(0, 0.05, STAGES)]
    if stop := trial.limits and trial.limits.stop(curve):
        return trial.row(status="pruned", validation_curve=curve[:stop])
    return trial.row(status="done", validation_curve=curve, val_acc=curve[-1]["ACC"], val_loss=1)


def play(chosen, workers=1, seed=0, stored=None, most=None):
    """Run a schedule whose trials finish in any order. Returns it, and the trials that ran."""
    stored, chance, ran, running = {} if stored is None else stored, random.Random(seed), [], []
    schedule = Schedule(chosen, Planner(lambda _: "data"), dict(stored))
    while not schedule.finished and len(ran) != most:
        while len(running) < workers and (trial := schedule.take()):
            running.append(trial)
        ran.append(row := result(running.pop(chance.randrange(len(running)))))
        stored[row["trial"]] = row
        schedule.finish(row)
    return schedule, ran


def decisions(schedule):
    return [run.entry.model_dump() for run in schedule.runs]


OPTIONS = [{}, {"sampler": "tpe", "budget": 9}, {"search_seeds": 2}]


@pytest.mark.parametrize("options", OPTIONS)
@settings(max_examples=6)
@given(st.integers(2, 9), st.integers(0, 99), st.integers(1, 15))
def test_neither_workers_nor_timing_nor_a_kill_change_a_decision(options, workers, seed, killed):
    alone, every = play(grid(**options))
    stored = {}
    _, before = play(grid(**options), workers, seed, stored, most=killed)
    resumed, after = play(grid(**options), workers, seed + 1, stored)
    assert decisions(resumed) == decisions(alone) and resumed.left == 0
    assert sorted(r["trial"] for r in before + after) == sorted(r["trial"] for r in every)
    assert 0 < sum(row["status"] == "pruned" for row in every) < len(every) - 4


@pytest.mark.parametrize("options", OPTIONS)
def test_what_an_earlier_command_stored_changes_no_decision(options):
    whole, cut = {}, {}
    plain, _ = play(grid(**options, pruner="none"), stored=whole)
    pruned, first = play(grid(**options), stored=cut)
    assert decisions(play(grid(**options), stored=whole)[0]) == decisions(pruned)
    again, ran = play(grid(**options, pruner="none"), stored=cut)
    assert decisions(again) == decisions(plain)
    assert not {r["trial"] for r in ran} & {r["trial"] for r in first if r["status"] == "done"}


def test_a_trial_that_one_cell_pruned_runs_on_for_another_that_needs_it():
    """The two cells share their trials, and here the second one prunes nothing."""
    chosen = grid(axes={"strategy": ["naive"], "ewc_lambda": [1.0, 2.0]})
    schedule = Schedule(chosen, Planner(lambda _: "data"), {})
    schedule.runs[1].pruner._first = STAGES
    while trial := schedule.take():
        schedule.finish(result(trial))
    pruned = [sum(bool(each.pruned_after) for each in run.entry.search) for run in schedule.runs]
    assert schedule.finished and pruned[0] > 0 == pruned[1]
    assert all(row["status"] == "done" for row in schedule.used.values())


@pytest.mark.parametrize(("objective", "stopped"), [("ACC", 0.4), ("FM", 0.6)])
def test_a_worked_example(objective, stopped):
    def row(score):
        return {"status": "done", "validation_curve": [{objective: score}] * 5}

    pruner = Halving(objective, first=2)
    limits = pruner.limits()
    assert [pruner.judge(row(score), limits) for score in (0.25, 0.75)] == [None, None]
    limits = pruner.limits()
    assert list(limits.least) == [2, 4]
    assert [pruner.judge(row(s), limits) for s in (stopped, 0.5, 1 - stopped)] == [2, None, None]
    assert replace(limits, least={4: 1}).stop(row(0.5)["validation_curve"][:3]) is None


@pytest.mark.slow
def test_pruned_trials_keep_no_test_score_and_reach_no_table(store, tmp_path):
    options = {"search": {"lr": [0.02, 0.03, 1e-6, 1e-5, 0.01]}, "pruner": "halving"}
    fixed = {"strategy": "naive", "epochs": 20, "features": "log"}
    results = sweep.load(store(tmp_path, fixed, **options))
    pruned = results.trials.query("status == 'pruned'")
    assert {1e-6, 1e-5} <= set(pruned["lr"]) and set(pruned["phase"]) == {"search"}
    for trial in pruned["trial"]:
        scores = pd.read_parquet(tmp_path / "scores.parquet" / f"{trial}.parquet")
        assert set(scores["split"]) == {"val"} and scores["trained"].max() == 2
    assert not set(pruned["trial"]) & {*results.runs["trial"], *results.predictions["trial"]}
    assert set(results.runs["status"]) == {"done"}
