"""The search, fed made-up validation scores."""

import math
import random
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sweep.config.grid import Grid
from sweep.config.machines import placed
from sweep.search.cell_run import Planner
from sweep.search.families import epochs_to_train
from sweep.search.schedule import Schedule

RANGES = {"lr": {"low": 1e-4, "high": 0.1, "log": True}, "epochs": {"low": 1, "high": 50}}
LISTS = {"lr": [0.001, 0.01, 0.1], "epochs": [1, 2]}


def peak_at_one_hundredth(trial):
    lr, epochs = trial.settings.flat["lr"], trial.settings.flat["epochs"]
    return trial.row(status="done", val_acc=-abs(math.log10(lr) + 2), val_loss=1 / epochs)


def play(options, result=peak_at_one_hundredth, order=0, stored=None):
    """Finish the trials in a random order. Returns the cells' entries and the trials that ran."""
    grid = Grid.parse({"seeds": 2, "axes": {"strategy": ["naive", "kar"]}} | options)
    schedule, rng = Schedule(grid, Planner(lambda _: "data"), stored or {}), random.Random(order)
    running, ran = [], {}
    while not schedule.finished:
        running += iter(schedule.take, None)
        trial = running.pop(rng.randrange(len(running)))
        assert trial.id not in ran
        ran[trial.id] = result(trial)
        schedule.finish(ran[trial.id])
    assert schedule.left == 0
    return [run.entry for run in schedule.runs], ran


def test_the_best_wins_ties_go_to_the_lower_loss_and_seeds_are_fresh():
    entries, ran = play({"search": LISTS, "search_seeds": 2, "racing": False})
    assert [entry.chosen for entry in entries] == [{"lr": 0.01, "epochs": 2}] * 2
    seeds = {(row["phase"], row["seed"]) for row in ran.values()}
    assert seeds == {("search", 10_000), ("search", 10_001), ("confirm", 0), ("confirm", 1)}
    assert len(ran) == 2 * (6 * 2 + 2)


def test_fm_is_minimised():
    lower_with_lr = lambda t: t.row(status="done", val_fm=t.settings.training.lr, val_loss=0)  # noqa: E731
    entries, _ = play({"search": LISTS, "objective": "FM"}, lower_with_lr)
    assert entries[0].chosen["lr"] == 0.001


@settings(max_examples=5)
@given(st.integers(1, 1000), st.sampled_from(["gp", "tpe", "random"]))
def test_the_order_of_finishing_changes_nothing(order, sampler):
    options = {"search": RANGES, "sampler": sampler, "budget": 8}
    assert play(options, order=order)[0] == play(options)[0]


@pytest.mark.parametrize("sampler", ["gp", "tpe", "random"])
def test_a_larger_budget_runs_only_what_is_new(sampler):
    options = {"search": RANGES, "sampler": sampler}
    _, stored = play(options | {"budget": 7})
    entries, ran = play(options | {"budget": 10}, stored=stored)
    assert entries == play(options | {"budget": 10})[0]
    assert sum(row["seed"] == 10_000 for row in ran.values()) == 2 * 3


def test_tpe_never_spends_its_budget_on_a_repeat():
    entries, _ = play({"search": LISTS, "sampler": "tpe", "budget": 50})
    assert len({repr(each.point) for each in entries[0].search}) == len(entries[0].search) == 6


def test_in_a_race_too_a_tie_goes_to_the_lower_loss():
    def result(trial):
        lr, epochs = trial.settings.training.lr, trial.settings.training.epochs
        return trial.row(status="done", val_acc=0.5, val_loss=abs(lr - 0.01) + 1 / epochs)

    entries, _ = play({"search": LISTS}, result)
    assert [entry.chosen for entry in entries] == [{"lr": 0.01, "epochs": 2}] * 2


def test_a_failed_setting_cannot_win_and_a_failed_search_confirms_nothing():
    def result(trial):
        fails = trial.settings.strategy.name == "kar" or trial.settings.training.lr == 0.01
        return trial.failure("diverged").row if fails else peak_at_one_hundredth(trial)

    (naive, kar), _ = play({"search": LISTS}, result)
    assert naive.chosen["lr"] != 0.01
    assert (kar.chosen, kar.confirm) == (None, [])


def schedule_of(stored=None, **options):
    return Schedule(Grid.parse({"seeds": 2} | options), Planner(lambda _: "data"), stored or {})


def test_long_trials_start_first():
    axes = {"strategy": ["naive", "retraining"], "gnn": ["gcn", "gatv2"], "epochs": [1, 500]}
    schedule, order = schedule_of(axes=axes), []
    for trial in iter(schedule.take, None):
        order.append(trial.settings)
        schedule.finish(peak_at_one_hundredth(trial))
    ends = [(s.strategy.name, s.model.gnn, s.training.epochs) for s in (order[0], order[-1])]
    assert ends == [("retraining", "gatv2", 500), ("naive", "gcn", 1)]


def test_a_dataset_is_needed_until_its_last_trial_ends():
    schedule = schedule_of(axes={"strategy": ["naive", "ewc", "kar"]}, search=LISTS, racing=False)
    steps = []
    for trial in iter(schedule.take, None):
        schedule.finish(peak_at_one_hundredth(trial))
        steps.append((trial.dataset_key, {k for k, _ in steps if schedule.needs(k)}))
    keys = [key for key, _ in steps]
    for step, (_, needed) in enumerate(steps):
        assert needed == set(keys[:step]) & set(keys[step + 1 :])


@pytest.mark.parametrize(
    ("gpu_use", "engines", "on_gpus"),
    [
        ("none", ("compiled", "torch"), set()),
        ("torch", ("compiled", "torch"), {"derpp"}),
        ("all", ("torch", "torch"), {"naive", "derpp"}),
    ],
)
@given(st.randoms())
def test_which_worker_is_free_decides_no_engine_and_no_device(gpu_use, engines, on_gpus, chance):
    grid = Grid.parse({"seeds": 3, "axes": {"strategy": ["naive", "derpp"]}, "references": True})
    schedule = Schedule(grid, Planner(lambda _: "data", partial(placed, gpu_use=gpu_use)), {})
    assert schedule.devices_needed == (True, bool(on_gpus))
    found = set()
    while not schedule.finished:
        if trial := schedule.take(gpu := chance.random() < 0.5) or schedule.take(gpu := not gpu):
            found.add((trial.settings.strategy.name, trial.settings.engine, gpu))
            schedule.finish(peak_at_one_hundredth(trial))
    rows = zip(["naive", "derpp", "majority", "no_graph"], [*engines, None, None], strict=True)
    assert found == {(name, engine, name in on_gpus) for name, engine in rows}


def test_a_result_from_one_kind_of_device_does_not_serve_on_the_other():
    options = {"fixed": {"engine": "torch"}}
    _, stored = play(options)
    grid = Grid.parse({"seeds": 2, "axes": {"strategy": ["naive", "kar"]}} | options)
    for gpu_use, left in {"none": 0, "torch": 4}.items():
        planner = Planner(lambda _: "data", partial(placed, gpu_use=gpu_use))
        assert Schedule(grid, planner, stored).left == left


@pytest.mark.parametrize("broken", [{"retraining"}, {"retraining", "naive", "kar", "ewc"}])
def test_only_a_sweep_in_which_every_cell_fails_is_hopeless(broken):
    axes = {"strategy": ["retraining", "naive", "kar", "ewc"]}
    schedule = schedule_of(axes=axes, seeds=30, references=True)
    for trial in iter(schedule.take, None):
        fails = trial.settings.strategy.name in broken
        schedule.finish(trial.failure("broken").row if fails else peak_at_one_hundredth(trial))
        if schedule.hopeless:
            break
    assert (schedule.finished, schedule.failures) == (
        (True, 30) if len(broken) == 1 else (False, 10)
    )


@pytest.mark.parametrize("sampler", [{"sampler": "grid"}, {"sampler": "tpe", "budget": 6}])
def test_cells_that_share_all_their_trials_are_counted_once(sampler):
    """Retraining trains on all nodes, whatever `train_nodes` says."""
    axes = {"strategy": ["naive", "retraining"], "train_nodes": ["new", "touched", "all"]}
    options = {"fixed": {"benchmark": "nodes"}, "axes": axes, "search": LISTS, "seeds": 2}
    schedule = Schedule(
        Grid.parse(options | sampler | {"racing": False}), Planner(lambda _: "data"), {}
    )
    counts = [schedule.left]
    for trial in iter(schedule.take, None):
        schedule.finish(peak_at_one_hundredth(trial))
        counts.append(schedule.left)
    assert len(schedule.runs) == 6
    assert counts == list(range((3 + 1) * (6 + 2), -1, -1))


def described(trial):
    settings = trial.settings
    return settings.strategy.name, settings.training.lr, settings.training.epochs


def test_no_two_workers_train_alike_while_there_is_other_work_and_none_stays_idle():
    search = {"lr": [0.01, 0.1], "epochs": [100, 300]}
    schedule = schedule_of(axes={"strategy": ["naive", "retraining"]}, search=search)
    running = list(iter(schedule.take, None))
    assert [(name, epochs) for name, _, epochs in map(described, running)] == [
        each
        for each in [("retraining", 300), ("naive", 300), ("naive", 100), ("retraining", 100)]
        for _ in search["lr"]
    ]
    assert running[0].family.epochs == {100, 300}
    assert running[0].family.name != running[1].family.name


def test_a_trial_that_let_others_go_first_has_its_turn_when_the_longer_one_ends():
    axes = {"lr": [0.01, 0.1], "epochs": [100, 300], "strategy": ["retraining"]}
    schedule = schedule_of(axes=axes | {"gnn": ["gcn", "gatv2"]}, seeds=1)
    taken = [schedule.take() for _ in range(4)]
    assert {trial.settings.training.epochs for trial in taken} == {300}
    schedule.put_back(taken[1])
    assert schedule.take().id == taken[1].id
    schedule.finish(peak_at_one_hundredth(taken[1]))
    assert schedule.take().family.name == taken[1].family.name


def test_training_is_needed_until_no_trial_can_use_it():
    schedule = schedule_of(axes={"strategy": ["naive", "ewc", "kar"]}, search=LISTS)
    families, released = set(), set()
    for trial in iter(schedule.take, None):
        assert trial.family.name not in released
        families.add(trial.family.name)
        schedule.finish(peak_at_one_hundredth(trial))
        released |= {each for each in families if not schedule.families.needs(each)}
    assert released == families


@pytest.mark.parametrize(
    ("fixed", "epochs"),
    [
        ({"strategy": "naive"}, 3 * (1 + 2)),
        ({"strategy": "retraining"}, 3 * 2),
        ({"strategy": "retraining", "schedule": "cosine"}, 3 * (1 + 2)),
    ],
)
def test_an_estimate_leaves_out_the_trials_that_longer_ones_cover(fixed, epochs):
    assert sum(epochs_to_train(iter(schedule_of(fixed=fixed, search=LISTS).take, None))) == epochs


def test_trials_that_can_share_nothing_are_not_asked_to():
    schedule = schedule_of(search=RANGES, sampler="tpe", budget=8)
    for trial in iter(schedule.take, None):
        assert trial.family is None
        schedule.finish(peak_at_one_hundredth(trial))
