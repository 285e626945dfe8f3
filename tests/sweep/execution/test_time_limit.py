"""`--time-limit`. Apart from the last test, each trial takes one second of a made-up clock."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sweep
from sweep.config.durations import seconds_of
from sweep.execution import time_limit
from sweep.execution.time_limit import Deadline, efforts, largest_in_time
from sweep.reporting.cautions import left_out
from sweep.search.schedule import Schedule
from tests.commands import command
from tests.sweep.search.made_up import PLANNER, finish, grid_of, noisy, searched

RATES = [0.001 * 2**each for each in range(8)]
RESULT = noisy(noise=0.03)


def grid(sampler="grid"):
    axes, budget = {"strategy": ["naive", "kar"]}, None if sampler == "grid" else 8
    return grid_of(
        fixed={}, axes=axes, search={"lr": RATES}, seeds=5, sampler=sampler, budget=budget
    )


def limited(whole, seconds, stored):
    """The grid that a command with this limit ends with, and the seconds that its trials took."""
    clock = [0.0]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time_limit.time, "monotonic", lambda: clock[0])
        for name in ("_END_SECONDS", "_CELL_SECONDS", "_TRIAL_SECONDS"):
            patch.setattr(time_limit, name, 0)
        deadline = Deadline("1s", start=seconds - 1)

        def run(schedule):
            def timed(trial):
                deadline.check(schedule)
                clock[0] += 1
                return RESULT(trial)

            finish(schedule, timed, stored)

        found = largest_in_time(whole, deadline, lambda g: Schedule(g, PLANNER, dict(stored)), run)
    return found, clock[0]


@settings(max_examples=10)
@given(st.integers(4, 45), st.sampled_from(["grid", "gp"]))
def test_the_table_is_whole_fair_and_in_time_and_the_sweep_goes_on_to_the_same_end(limit, sampler):
    whole, stored = grid(sampler), {}
    cut, seconds = limited(whole, limit, stored)
    schedule = Schedule(cut, PLANNER, stored)
    assert seconds <= limit and schedule.finished
    assert len({(len(r.entry.search), len(r.entry.confirm)) for r in schedule.runs}) == 1
    assert bool(left_out(cut)) == (cut != whole)
    resumed, alone = (searched(whole, RESULT, each)[0] for each in (stored, {}))
    assert [run.entry for run in resumed.runs] == [run.entry for run in alone.runs]


def test_more_time_gives_more_effort_and_ample_time_wastes_little():
    cuts = [limited(grid(), seconds, {})[0] for seconds in (4, 12, 30, 1000)]
    steps = [efforts(grid()).index(each) for each in cuts]
    assert steps == sorted(set(steps)) and cuts[-1] == grid()
    assert limited(grid(), 1000, {})[1] <= len(searched(grid(), RESULT)[1]) + 2


def test_a_finished_sweep_is_not_cut_down_and_a_hopeless_limit_gives_no_table():
    stored = {}
    assert not Schedule(limited(grid(), 2, stored)[0], PLANNER, stored).finished
    searched(grid(), RESULT, stored)
    assert limited(grid(), 0, stored) == (grid(), 0)


def test_a_widening_that_there_is_no_time_for_is_named_and_is_not_forgotten():
    stored = {}
    searched(grid(), RESULT, stored)
    wide = grid().changed(search={"lr": [*RATES, 0.5]}, narrow={"lr": RATES})
    cut, _ = limited(wide, 1, stored)
    assert "left out the wider ranges, in" in left_out(cut) and cut.changed(effort=None) == wide
    assert Schedule(cut, PLANNER, stored).finished


def test_it_says_what_it_left_out():
    cut = next(each for each in efforts(grid()) if each.effort.settings == 4)
    said = "left out 4 of up to 8 settings, the race of the best settings and 2 of 5 seeds"
    assert said in left_out(cut)


@pytest.mark.parametrize(
    ("text", "seconds"), [("20m", 1200), ("1h30m", 5400), ("1.5 H", 5400), ("90 seconds", 90)]
)
def test_times_as_people_type_them(text, seconds):
    assert seconds_of(text) == seconds


@pytest.mark.parametrize("text", ["20", "", "0m", "-5m", "1:30", "20ms", "1,5h"])
def test_a_time_that_is_ambiguous_or_none_is_refused(text):
    with pytest.raises(sweep.InputError, match="give a time with its unit"):
        seconds_of(text)


@pytest.mark.long
def test_on_ray_a_sweep_of_hours_ends_with_a_whole_table(data, tmp_path):
    (path := tmp_path / "grid.toml").write_text(
        'seeds = 2000\n[fixed]\nstages = 3\n[axes]\nstrategy = ["naive", "kar"]\n'
        "[search]\nlr = [0.001, 0.003, 0.01, 0.03]"
    )
    options = "--data", data, "--out", (out := tmp_path / "out")
    # On a busy machine, Ray and its workers can take more than a minute to start.
    done = command("run", "--grid", path, *options, "--time-limit", "200s")
    assert done.returncode == 0, done.stderr
    assert re.search(r"left out .* of 2000 seeds", (out / "report/report.md").read_text())
    runs = sweep.load(out).runs
    assert set(runs["status"]) == {"done"} and runs.groupby("strategy").size().nunique() == 1

    for folder in (out, tmp_path / "alone"):
        done = command(
            "run", "--grid", path, "--data", data, "--out", folder, "--seeds", 3, "--widen"
        )
        assert done.returncode == 0, done.stderr
    assert sweep.load(out).summary.equals(sweep.load(tmp_path / "alone").summary)
