"""The race and the sampler `gp`, fed made-up validation scores."""

from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from sweep.config.space import Range, holds
from sweep.search import score_model
from sweep.search.score_model import ScoreModel
from tests.sweep.search.made_up import entry_of, grid_of, noisy, peak, searched

RATES = [float(f"{each:.2g}") for each in np.geomspace(1e-4, 1, 9)]
RANGE = {"lr": {"low": 1e-5, "high": 1.0, "log": True}}
#: The rates that 05a1cb7 tried in that range, with the scores of `noisy()`.
RELEASED = [
    0.00554712,
    0.0376658,
    0.0103233,
    0.00530171,
    0.00131303,
    1.26378e-05,
    0.747829,
    1.27012e-05,
]


def seeds_of(entry):
    return {each.point["lr"]: len(each.trials) for each in entry.search}


def test_with_its_variances_fixed_the_model_is_scikit_learns(monkeypatch):
    fixed = {"_SMOOTH": 0.7, "_OWN_SHARE": 1e-12, "_NOISE": 0.2, "_SEED": 1e-12, "_LENGTH": 0.4}
    for name, value in fixed.items():
        monkeypatch.setattr(score_model, name, (value, value))
    random = np.random.default_rng(0)
    places, seeds = random.random((9, 2)), [1, 3, 1, 2, 1, 1]
    points = [{"a": a, "b": b} for a, b in places]
    scores = [random.normal(0.8, 0.1, count).tolist() for count in seeds]
    model = ScoreModel(dict.fromkeys("ab", Range(low=0.0, high=1.0)), points[:6], seeds)
    kernel = ConstantKernel(1) + ConstantKernel(0.7) * Matern(0.4, nu=2.5)
    stock = GaussianProcessRegressor(kernel, alpha=0.2, optimizer=None, normalize_y=True)
    stock.fit(np.repeat(places[:6], seeds, axis=0), np.concatenate(scores))
    mean, covariance = stock.predict(places, return_cov=True)
    np.testing.assert_allclose(model.posterior(scores).mean, mean[:6], atol=1e-9)
    np.testing.assert_allclose(model.posterior(scores).covariance, covariance[:6, :6], atol=1e-9)
    expected = mean[6:], covariance.diagonal()[6:]
    np.testing.assert_allclose(model.predicted(points[6:], scores), expected, atol=1e-9)


@pytest.mark.parametrize("truth", [lambda lr: 0.9, lambda lr: peak(lr, slope=0.001)])
def test_no_seed_is_spent_where_the_choice_cannot_matter(truth):
    entry = entry_of(grid_of(search={"lr": RATES}), noisy(truth))
    assert set(seeds_of(entry).values()) == {1}


def test_no_seed_is_spent_where_the_winner_is_clear():
    entry = entry_of(grid_of(search={"lr": RATES}), noisy(lambda lr: peak(lr, at=1)))
    assert entry.chosen == {"lr": 1} and set(seeds_of(entry).values()) == {1}


def test_where_seeds_differ_the_race_chooses_better_and_spends_most_on_the_best():
    regrets = {}
    for racing in (False, True):
        grid = grid_of(search={"lr": RATES}, racing=racing)
        entries = [entry_of(grid, noisy(noise=0.04, draw=draw)) for draw in range(30)]
        regrets[racing] = fmean(0.9 - peak(each.chosen["lr"]) for each in entries)
    assert regrets[True] < 0.7 * regrets[False]
    further = {lr: fmean(seeds_of(each)[lr] - 1 for each in entries) for lr in RATES}
    assert max(further, key=further.get) == 0.01
    assert max(further[RATES[0]], further[RATES[-1]]) < further[0.01] / 2


@settings(max_examples=8)
@given(st.integers(1, 99), st.sampled_from(["grid", "gp", "tpe"]), st.integers(1, 2))
def test_neither_timing_nor_a_restart_nor_more_seeds_change_a_race(draw, sampler, search_seeds):
    keys = {"search": {"lr": RATES, "epochs": [10, 300]}, "search_seeds": search_seeds}
    grid = grid_of(**keys, sampler=sampler, budget=None if sampler == "grid" else 8)
    result, stored = noisy(noise=0.1, draw=draw), {}
    whole, ran = searched(grid, result, stored)
    entry = whole.runs[0].entry
    assert entry_of(grid, result, order=draw) == entry
    half = dict(list(stored.items())[: len(stored) * draw // 100])
    assert entry_of(grid, result, stored=half, order=draw + 1) == entry
    _, more = searched(grid.changed(seeds=5), result, stored)
    assert [(row["phase"], row["epochs"]) for row in more] == [
        ("confirm", entry.chosen["epochs"])
    ] * 3

    first = [row["epochs"] for row in ran if 0 <= row["seed"] - 10_000 < search_seeds]
    raced = [row["epochs"] for row in ran if row["seed"] - 10_000 >= search_seeds]
    assert 0 < sum(raced) <= (sum(first) + 3 * fmean(first)) / 2
    assert len(ran) <= grid.trials(grid.cells[0]) and whole.left == 0


def test_a_setting_that_fails_on_a_further_seed_cannot_win():
    sound, grid = noisy(noise=0.05, draw=1), grid_of(search={"lr": RATES})
    winner = (entry := entry_of(grid, sound)).chosen["lr"]
    assert seeds_of(entry)[winner] > 1

    def result(trial):
        fails = trial.settings.training.lr == winner and trial.seed > 10_000
        return trial.failure("diverged").row if fails else sound(trial)

    assert entry_of(grid, result).chosen["lr"] != winner


def test_the_race_minimises_an_objective_that_is_better_low():
    def result(trial):
        row = noisy(noise=0.002)(trial)
        return row | {"val_fm": 1 - row["val_acc"], "val_acc": 0}

    assert entry_of(grid_of(search={"lr": RATES}, objective="FM"), result).chosen == {"lr": 0.01}


def test_gp_comes_nearer_to_a_peak_than_chance_does():
    def regret(sampler):
        grid = grid_of(search=RANGE, sampler=sampler, budget=10, racing=False)
        peaks = np.geomspace(3e-5, 0.5, 7)
        chosen = [entry_of(grid, noisy(lambda lr, at=at: peak(lr, at))).chosen for at in peaks]
        return fmean(0.9 - peak(each["lr"], at) for each, at in zip(chosen, peaks, strict=True))

    assert regret("gp") < regret("random") / 3


@pytest.mark.parametrize("result", [noisy(), lambda trial: trial.failure("diverged").row])
def test_gp_tries_each_point_of_a_small_space_once(result):
    space = {"lr": [0.1, 0.001, 0.01], "epochs": {"low": 1, "high": 2}, "best_epoch": [False, True]}
    grid = grid_of(search=space, budget=50)
    points = [each.point for each in entry_of(grid, result).search]
    assert grid.sampler == "gp" and len(set(map(repr, points))) == len(points) == 12
    assert all(holds(grid.cells[0].space, each) for each in points)


def test_tpe_draws_what_it_drew_in_the_release_so_that_stored_searches_replay():
    grid = grid_of(search=RANGE, sampler="tpe", budget=8, racing=False)
    rates = [each.point["lr"] for each in entry_of(grid, noisy()).search]
    assert rates == pytest.approx(RELEASED, rel=1e-5)
