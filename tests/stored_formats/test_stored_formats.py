"""A folder that each format's first release wrote, and what that release read from it."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import sweep
from cgl.settings import parse_settings, schema_of
from cgl.settings.identity import BEHAVIOUR
from cgl.settings.memories import FORMER_SIZES
from sweep.config.grid import Grid
from sweep.config.grid_files import load_grid
from sweep.config.machines import Machines
from sweep.config.sources import Source
from sweep.execution.continuing import open_grid
from sweep.execution.runner import Runner
from sweep.reporting.cautions import warnings
from sweep.reporting.options import Options
from sweep.reporting.view import View
from sweep.storage.manifest import FORMAT, Manifest
from sweep.storage.migration import FIRST_DEFAULTS, former_ids
from sweep.storage.reader import read_folders
from tests.benchmarks.classes.graphs import small_graph
from tests.commands import content, inline, small_network
from tests.small_streams import small_stream

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
DATA = {"nodes": small_stream, "phishing": small_network, "classes": small_graph}
REPLACED = [
    "settings",
    "exam",
    "protocol",
    "memory_budget",
    *FORMER_SIZES,
]  # columns that are migrated


def copy_of(version, tmp_path):
    return shutil.copytree(HERE / str(version), tmp_path / str(version))


@pytest.fixture(params=range(1, FORMAT + 1))
def old(request, tmp_path):
    return copy_of(request.param, tmp_path)


def runner_of(grid, folder, name="grid"):
    source = Source.of("synthetic", DATA[grid.benchmark](), next(grid.cells[0].corners()))
    return Runner(name, grid, {"": source}, folder)


def as_it_began(folder, changes=None):
    plugins = [str(HERE / "fewer.py")] if folder.name == "3" else []
    name, grid, _ = open_grid(str(folder), changes or {}, plugins)
    return runner_of(grid, folder, name)


def with_the_behaviour_of(folder, monkeypatch):
    """A part whose results have changed since a folder was written would have to run again."""
    for part, version in Manifest.read(folder).behaviour.items():
        if part in BEHAVIOUR:
            monkeypatch.setitem(BEHAVIOUR, part, version)
        elif (strategy := schema_of().parts.get(("strategy", part))) and strategy.versions:
            monkeypatch.setitem(vars(strategy), "versions", [version])


def test_a_report_says_that_a_strategy_had_another_form(tmp_path):
    (fault,) = Manifest.read(copy_of(2, tmp_path)).corrected_faults().items()
    assert fault == ("twp", "was the method that is now named twp_formula")


def test_it_gives_the_same_numbers(old):
    then = pd.read_csv(HERE / f"{old.name}-summary.csv")
    now = sweep.load(old).summary
    # Intervals have come to cover the search and the shared test samples too.
    further = now[["search_error", "sample_error"]].any(axis=1) & (old.name < "6")
    then.loc[further, ["ci_low", "ci_high"]] = now.loc[further, ["ci_low", "ci_high"]]
    pd.testing.assert_frame_equal(now[then.columns], then)
    assert inline("report", old).returncode == 0


def test_each_cell_has_the_settings_that_its_trials_ran_with(old):
    """The rows hold every field of their day, and the manifest only those that the grid named."""
    for cell in read_folders([old]).cells:
        ran_with = json.loads(cell.runs[0].row["settings"])
        found = cell.settings.changed(engine=ran_with["engine"]).settled().active
        assert found == {name: (FIRST_DEFAULTS | ran_with)[name] for name in found}


@pytest.mark.parametrize("version", [1, 2, 4, 5])
def test_its_own_grid_continues_with_nothing_to_run(version, tmp_path, monkeypatch):
    old = copy_of(version, tmp_path)
    with_the_behaviour_of(old, monkeypatch)
    before, summary = pd.read_parquet(old / "trials.parquet"), sweep.load(old).summary
    for _ in range(2):  # the second time, the folder has the current format
        runner = as_it_began(old)
        assert runner.schedule().finished
        assert len(runner.run(Machines()).used) == len(before) == 8
    assert Manifest.read(old).format_version == FORMAT
    after = pd.read_parquet(old / "trials.parquet")
    assert set(after.columns) >= set(schema_of().fields)
    same = before.columns.drop(REPLACED, errors="ignore")
    pd.testing.assert_frame_equal(after[same], before[same])
    pd.testing.assert_frame_equal(sweep.load(old).summary, summary)


def test_its_first_command_goes_on_without_a_race_unless_that_is_asked_for(tmp_path, monkeypatch):
    with_the_behaviour_of(folder := copy_of(5, tmp_path), monkeypatch)
    changes = {"strategy": ["naive", "kar", "ewc"]}
    runner = runner_of(load_grid(str(HERE / "5.toml"), changes), folder)
    assert runner.schedule().left == 2 + 2  # for EWC: two settings, and two seeds
    assert sum("goes on so" in note for note in runner.manifest.notes) == 2
    changes |= {"racing": [True], "search_strengths": [True]}
    grid = runner_of(load_grid(str(HERE / "5.toml"), changes), folder).manifest.grid
    assert grid.races and "ewc_lambda" in grid.search


def test_a_raced_and_widened_folder_continues_with_nothing_to_run(tmp_path, monkeypatch):
    with_the_behaviour_of(folder := copy_of(6, tmp_path), monkeypatch)
    (stored,) = Manifest.read(folder).cells
    assert stored.narrow and max(len(each.trials) for each in stored.search) > 1
    schedule = runner_of(load_grid(str(HERE / "6.toml"), {}), folder).schedule()
    assert schedule.finished and schedule.runs[0].entry == stored


def test_the_trials_of_a_plugin_strategy_run_again(tmp_path, monkeypatch):
    folder = copy_of(3, tmp_path)
    with_the_behaviour_of(folder, monkeypatch)
    schedule = as_it_began(folder).schedule()
    assert {each.settings.strategy.name for each in iter(schedule.take, None)} == {"fewer"}


def test_a_reference_row_opens_with_no_gnn_and_no_engine_and_is_reused(tmp_path):
    folder = copy_of("4-references", tmp_path)
    before = pd.read_parquet(folder / "trials.parquet").set_index("trial")
    assert set(before["gnn"]) == {"none"} and set(before["engine"]) == {"sklearn"}
    trials = sweep.load(folder).trials.set_index("trial")
    assert trials[["gnn", "engine"]].isna().all(axis=None)
    assert trials["test_digest"].to_dict() == before["exam"].to_dict()
    cell = read_folders([folder]).cells[0]
    assert len(cell.done) == 1 and not hasattr(cell.settings, "model")
    assert as_it_began(folder).schedule().finished


def test_the_former_memory_fields_open_under_their_new_names(tmp_path):
    folder = copy_of("4-memories", tmp_path)
    then, now = pd.read_csv(HERE / "4-memories-summary.csv"), sweep.load(folder).summary
    assert now["memory_budget"].tolist() == then["memory_budget"].replace(-1, "default").tolist()
    pd.testing.assert_series_equal(now["mean"], then["mean"])
    stored = read_folders([folder])
    found = {}
    for cell in stored.cells:
        rows = [runs[0].row for _, runs in cell.search] or [cell.runs[0].row]
        found[cell.labels["strategy"], cell.labels["memory_budget"]] = [
            (row["memory_budget"], row["memory_per"]) for row in rows
        ]
        ran_with = json.loads(cell.runs[0].row["settings"])
        values = cell.settings.strategy.values.items()
        assert {each for each in values if each[0] != "gem_sampler"} <= ran_with.items()  # newer
    assert found == {
        ("gem", "default"): [(3, "stage"), (5, "stage")],
        ("continualgnn", "default"): [(9, "total")],
        ("gem", 2): [(2, "class")],
        ("continualgnn", 2): [(2, "class")],
    }
    assert inline("report", folder).returncode == 0
    assert "gem.memory_budget" in (folder / "report" / "sensitivity.csv").read_text()


def test_a_stored_plugin_that_derives_from_gem_keeps_its_budget(tmp_path):
    path = copy_of("4-memories", tmp_path) / "manifest.json"
    manifest = json.loads(path.read_text().replace('"gem"', '"mine"'))
    fields = {
        "memory_budget": {"type": "int", "default": -1, "bounds": {"ge": -1}},
        "gem_memory": {"type": "int", "default": 100, "bounds": {"ge": 1}},
    }
    plugin = {"kind": "strategy", "name": "mine", "digest": "ab", "fields": fields}
    manifest["grid"]["plugins"] = [plugin | {"memory_field": "gem_memory"}]
    path.write_text(json.dumps(manifest))
    own, _, equal, _ = read_folders([path.parent]).cells
    assert [each.flat["memory_budget"] for each in own.plan.corners()] == [3, 5, 5]
    assert equal.settings.flat["memory_budget"] == 2 and own.done and equal.done


def test_trials_with_the_former_memory_fields_are_reused(tmp_path, monkeypatch):
    folder = copy_of("4-memories", tmp_path)
    with_the_behaviour_of(folder, monkeypatch)
    assert as_it_began(folder).schedule().finished


def test_a_strategys_own_default_is_recorded_and_seen_to_move(tmp_path):
    folder = copy_of("4-memories", tmp_path)
    grid = Manifest.read(folder).grid
    assert grid.field_defaults.strategies["gem"] == {"memory_budget": 100, "memory_per": "stage"}
    moved = grid.field_defaults.model_copy(update={"strategies": {"gem": {"memory_per": "total"}}})
    assert grid.changed(field_defaults=moved).cells[0].settings({}).flat["memory_per"] == "total"


def test_further_seeds_get_the_defaults_that_it_began_with(tmp_path, monkeypatch):
    with_the_behaviour_of(folder := copy_of(4, tmp_path), monkeypatch)
    schedule = as_it_began(folder, {"seeds": [3]}).schedule()
    trials = list(iter(schedule.take, None))
    assert [(each.seed, each.settings.model.headless) for each in trials] == [(2, False)] * 2


@pytest.mark.parametrize(
    ("version", "moved"),
    [
        (1, ["protocol has moved from paper to strict"]),
        (2, ["engine has moved from torch to compiled", "auto_scale has moved from false to true"]),
        (3, ["protocol has moved from paper to strict"]),
        (4, ["headless has moved from false to true", "dropout has moved from 0.5 to 0"]),
    ],
)
def test_its_grid_file_is_refused_with_the_defaults_that_moved(version, moved, tmp_path):
    folder = copy_of(version, tmp_path)
    before = content(folder)
    with pytest.raises(sweep.InputError, match=re.escape(f"--grid {folder}")) as refusal:
        runner_of(load_grid(str(HERE / f"{version}.toml"), {}), folder)
    assert all(each in str(refusal.value) for each in moved)
    assert "label_feature" not in str(refusal.value) and "width" not in str(refusal.value)
    assert content(folder) == before


def test_naming_the_old_default_continues_it_and_is_needed_every_time(tmp_path, monkeypatch):
    folder, path = copy_of(1, tmp_path), str(HERE / "1.toml")
    with_the_behaviour_of(folder, monkeypatch)
    assert runner_of(load_grid(path, {"protocol": ["paper"]}), folder).run(Machines()).finished
    with pytest.raises(sweep.InputError, match="protocol has moved"):
        runner_of(load_grid(path, {}), folder)


def test_a_default_that_moves_later_is_seen_too(tmp_path):
    path = copy_of(FORMAT, tmp_path) / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["grid"]["field_defaults"]["values"] |= {"dropout": 0.1, "gem_margin": 3.0}
    path.write_text(json.dumps(manifest))
    with pytest.raises(sweep.InputError, match=r"then, the default of dropout has moved from 0.1"):
        runner_of(load_grid(str(HERE / f"{FORMAT}.toml"), {}), path.parent)


def test_a_revised_built_in_grid_does_not_replace_a_folders_tables(tmp_path):
    folder = copy_of(FORMAT, tmp_path)
    stored = Manifest.read(folder)
    revised = Grid.parse(stored.grid.model_dump() | {"revision": 2})
    with pytest.raises(sweep.InputError, match="has been revised"):
        runner_of(revised, folder, stored.grid_name)


def test_a_trial_of_format_4_runs_again_with_its_own_settings(tmp_path, monkeypatch):
    monkeypatch.setattr("cgl.benchmarks.classes.benchmark.load_graph", lambda _: small_graph())
    run = sweep.load(HERE / "4").runs.iloc[-1]
    with pytest.raises(sweep.InputError, match="in a release with other results"):
        sweep.rerun(HERE / "4", run["trial"])
    with_the_behaviour_of(HERE / "4", monkeypatch)
    again = sweep.rerun(HERE / "4", run["trial"])
    assert (again.trial, again.metrics["ACC"]) == (
        run["trial"],
        pytest.approx(run["ACC"], abs=0.02),
    )


def test_every_field_has_a_first_default_unless_its_strategy_is_new():
    """Without one, an old folder would be read with whatever the default has since become."""
    known = Manifest.read(HERE / "4").behaviour
    newer = [p for p in schema_of().parts.values() if p.kind == "strategy" and p.name not in known]
    lacking = schema_of().fields.keys() - FIRST_DEFAULTS.keys()
    assert lacking <= {name for part in newer for name in part.fields}, "see first_defaults.toml"


@pytest.mark.parametrize(
    ("fields", "reused"),
    [
        ({"benchmark": "classes", "strategy": "kar"}, False),
        ({"benchmark": "nodes", "strategy": "kar"}, True),
        ({"benchmark": "nodes", "strategy": "replay"}, False),
        ({"benchmark": "nodes", "strategy": "gem", "memory_budget": 5}, False),
        ({"benchmark": "nodes", "strategy": "gem"}, True),
        ({"benchmark": "nodes", "strategy": "replay", "train_nodes": "new"}, True),
        ({"benchmark": "classes", "strategy": "replay"}, True),
    ],
)
def test_a_trial_whose_result_was_corrected_is_not_reused(fields, reused):
    assert bool(former_ids("data", parse_settings(fields).settled(), 0)[1]) == reused


def test_a_result_that_was_corrected_since_carries_a_warning(tmp_path):
    path = copy_of(4, tmp_path) / "manifest.json"

    def warned():
        return [w for w in warnings(View.of(read_folders([path.parent]), Options())) if "KAR" in w]

    assert not warned()
    path.write_text(path.read_text().replace('"naive"', '"kar"'))
    assert "dropped the benchmark's class weights" in warned()[0]


def test_a_plugin_from_before_the_corrected_loss_carries_a_warning(old):
    view = View.of(read_folders([old]), Options())
    warned = any("The results of fewer may be wrong" in each for each in warnings(view))
    assert warned == (old.name == "3")
