"""Variants as the methods of a table, beside reference rows and with what each one holds."""

import json
import shutil

import pandas as pd
import pytest

import sweep
from sweep.config.grid import Grid
from sweep.reporting.options import Options
from sweep.reporting.publish import publish
from sweep.reporting.sections.quality import main_results
from sweep.reporting.view import View
from sweep.storage.reader import read_folders
from tests.benchmarks.classes.graphs import small_graph

pytestmark = pytest.mark.slow

FIXED = {"benchmark": "classes", "stages": None, "engine": "torch", "width": 8, "memory_budget": 2}
VARIANTS = {
    "plain": {"strategy": "replay"},
    "slow": {"strategy": "replay", "lr": 0.001},
    "wide": {"strategy": "ssm_per_sample"},
    "all": {"strategy": "joint"},
}
ROWS = [*VARIANTS, "majority", "nearest_mean"]


@pytest.fixture(scope="module")
def folder(store, tmp_path_factory):
    options = {"variants": VARIANTS, "search": {"lr": [0.01, 0.1]}, "references": True}
    found = store(tmp_path_factory.mktemp("variants"), FIXED, small_graph(), **options)
    publish([found], Options())
    return found


def sheet(folder, name):
    return pd.read_csv(folder / "report" / f"{name}.csv")


def test_the_main_table_has_one_full_row_for_each_variant_and_reference(folder):
    table, runs = sheet(folder, "tables/acc").set_index("variant"), sweep.load(folder).runs
    assert table.index.tolist() == ROWS
    (mean,) = table.filter(like="mean").columns
    assert table[mean].to_dict() == pytest.approx(dict(100 * runs.groupby("variant")["ACC"].mean()))


def test_no_column_of_memory_stands_beside_methods_that_go_across(folder):
    view = View.of(read_folders([folder]), Options(columns=["variant"]))
    table = main_results(view).tables[0]
    assert len(table.rows[0]) >= len(ROWS)
    assert not [name for name in table.data if "held" in name] and "Held" not in table.caption


def test_several_processes_make_the_same_files_as_one(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("sweep.storage.parallel._cores", lambda: 2)
    monkeypatch.setattr("sweep.storage.reader._TRIALS_FOR_A_PROCESS", 1)
    monkeypatch.setattr("sweep.reporting.build._CELLS_FOR_A_PROCESS", 1)
    publish([folder], Options(), tmp_path)
    one, several = (
        {path.relative_to(home): path.read_bytes() for path in home.rglob("*.*")}
        for home in (folder / "report", tmp_path)
    )
    assert len(one) > 50 and one == several


def test_the_main_table_shows_what_each_row_holds(folder):
    table = sheet(folder, "tables/acc").set_index("variant")
    trials = pd.read_parquet(folder / "trials.parquet").query("phase == 'confirm'")
    held = trials.groupby("strategy")[["nodes_held", "bytes_held"]].mean()
    assert table.loc["plain", "Nodes held"] == 2 * 4  # the last stage begins with four classes
    assert table.loc["wide", "Nodes held"] == held.loc["ssm_per_sample", "nodes_held"] > 2 * 4
    assert table.loc["wide", "MB held"] == pytest.approx(
        held.loc["ssm_per_sample", "bytes_held"] / 1e6
    )


def test_variants_are_compared_with_each_other_and_with_the_references(folder):
    pairs = sheet(folder, "comparisons").query("metric == 'ACC'")
    assert len(pairs) == 6 + 4 * 2 and (pairs["n"] == 2).all()
    assert (sheet(folder, "effects").query("metric == 'ACC'")["n"] == 2).tolist() == [True] * 3
    assert sheet(folder, "tables/transfer")["Intransigence ↓ mean"].notna().all()


def test_a_variant_that_fixes_a_searched_field_does_not_search_it(folder):
    assert sheet(folder, "tables/chosen")["variant"].tolist() == ["plain", "wide", "all"]
    text = (folder / "report" / "report.md").read_text(encoding="utf-8")
    assert "The variant slow fixed lr at 0.001." in text
    assert "budget was 2 samples of each class (Replay and SSM (per sample))" in text


def test_a_folder_that_lists_a_reference_under_each_variant_keeps_it(folder, tmp_path):
    older = shutil.copytree(folder, tmp_path / "older")
    manifest = json.loads((older / "manifest.json").read_text())
    for cell in manifest["cells"][len(VARIANTS) :]:
        cell["labels"]["variant"] = "plain"
    (older / "manifest.json").write_text(json.dumps(manifest))
    pd.testing.assert_frame_equal(sweep.load(older).summary, sweep.load(folder).summary)


def test_variants_that_shape_the_data_differently_get_a_reference_each():
    variants = {
        "a": {"strategy": "replay", "edges": "drop"},
        "b": {"strategy": "ssm", "edges": "drop"},
        "c": {"strategy": "ssm", "edges": "keep"},
    }
    grid = Grid.parse({"fixed": {"benchmark": "classes"}, "variants": variants, "references": True})
    majorities = [c.labels for c in grid.cells if c.labels["strategy"] == "majority"]
    assert [(each["variant"], each["edges"]) for each in majorities] == [
        ("majority (a)", "drop"),
        ("majority (c)", "keep"),
    ]
