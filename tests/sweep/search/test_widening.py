"""Winners at the edge of a range, flat searches, and going on in wider ranges."""

import pandas as pd
import pytest

import sweep
from cgl.settings import schema_of
from sweep.config.space import Range, edge_of, holds, widened
from sweep.execution.continuing import continued
from sweep.reporting.options import Options
from sweep.reporting.publish import publish
from sweep.search.widening import widened_grid
from sweep.storage.manifest import Manifest
from tests.sweep.search.made_up import grid_of, noisy, peak, searched

FIELDS = schema_of().fields
RANGE = Range(low=0.001, high=1.0, log=True)


@pytest.mark.parametrize(
    ("field", "choices", "value", "end", "wider"),
    [
        ("lr", [0.01, 0.001, 0.1], 0.001, "low", [0.01, 0.001, 0.1, 0.0001]),
        ("epochs", [100, 300, 500], 500, "high", [100, 300, 500, 833]),
        ("epochs", [100, 300, 500], 300, None, None),
        ("epochs", [1, 2], 1, None, None),  # the field has no smaller value
        ("weight_decay", [0.0, 0.001], 0.0, None, None),
        ("weight_decay", [0.0, 0.001], 0.001, "high", [0, 0.001, 0.002]),
        ("dropout", [0.3, 0.6], 0.6, "high", [0.3, 0.6, 0.8]),  # halfway to its bound
        ("gnn", ["gcn", "gin"], "gin", None, None),
        ("lr", RANGE, 0.0015, "low", Range(low=0.0001, high=1.0, log=True)),
        ("lr", RANGE, 0.003, None, None),
    ],
)
def test_edges_and_what_widening_makes_of_them(field, choices, value, end, wider):
    assert edge_of(choices, value, FIELDS[field]) == end
    assert not end or widened(choices, {end}, FIELDS[field]) == wider


@pytest.mark.parametrize(
    ("truth", "note", "wider"),
    [
        (peak, "", {}),
        (lambda lr: peak(lr, at=1e-4), "lowest lr", {"lr": [1e-3, 0.01, 0.1, 1e-4]}),
        (lambda lr: peak(lr, slope=0.001), "flat", {"lr": [1e-3, 0.01, 0.1, 1e-4, 1]}),
    ],
)
def test_only_the_ranges_in_doubt_are_widened(truth, note, wider):
    schedule, _ = searched(grid := grid_of(search={"lr": [0.001, 0.01, 0.1]}), noisy(truth))
    assert [check.note for _, check in schedule.range_checks()] == [note]
    assert widened_grid(grid, schedule.range_checks()).search == grid.search | wider


@pytest.mark.parametrize("sampler", ["grid", "gp", "tpe", "random"])
def test_a_wider_search_keeps_its_trials_and_finds_what_lay_outside(sampler):
    keys = {"search": {"lr": RANGE}, "sampler": sampler, "budget": 16}
    keys = {"search": {"lr": [0.001, 0.01, 0.1]}} if sampler == "grid" else keys
    grid, result, stored = grid_of(**keys), noisy(lambda lr: peak(lr, at=1e-4)), {}
    narrow, _ = searched(grid, result, stored)
    before, kept = narrow.runs[0].entry, set(stored)
    wide, ran = searched(widened_grid(grid, narrow.range_checks()), result, stored)
    after = wide.runs[0].entry
    assert (after.narrow.chosen, after.narrow.confirm) == (before.chosen, before.confirm)
    assert kept <= wide.used.keys() and kept.isdisjoint(row["trial"] for row in ran)
    assert after.chosen["lr"] < 0.001 and not holds(
        grid.search, after.search[len(before.search)].point
    )
    assert wide.left == 0 and len(after.search) == wide.grid.tries(wide.grid.cells[0])


@pytest.mark.slow
def test_a_table_has_both_results_and_the_folder_stays_widened(store, tmp_path):
    fixed = {"strategy": "naive", "epochs": 10, "features": "log"}
    narrow = {"lr": [1e-6, 1e-5]}
    first = sweep.load(store(tmp_path, fixed, search=narrow))
    publish([tmp_path], Options())
    assert "--widen widens those ranges" in (tmp_path / "report/report.md").read_text()
    assert pd.read_csv(tmp_path / "report/tables/chosen.csv")["Ranges"].notna().all()

    store(tmp_path, fixed, search={"lr": [1e-6, 1e-5, 0.02]}, narrow=narrow)
    publish([tmp_path], Options())
    (row,) = pd.read_csv(tmp_path / "report/tables/widened.csv").to_dict("records")
    means = [100 * each.runs["ACC"].mean() for each in (first, sweep.load(tmp_path))]
    assert [row["Narrow ACC ↑ mean"], row["Wide ACC ↑ mean"]] == pytest.approx(means)
    assert row["Wide setting"] == "lr = 0.02" and row["Change mean"] > 10

    stored = Manifest.read(tmp_path)
    again = stored.grid.changed(search=narrow, narrow={})
    assert continued(tmp_path, stored, "grid", again).search == stored.grid.search
    other = stored.grid.changed(search={"lr": [0.1, 0.2]}, narrow={})
    assert not continued(tmp_path, stored, "grid", other).narrow
