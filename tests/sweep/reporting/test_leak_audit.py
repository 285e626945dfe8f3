"""The leak audit of a user's benchmark, against the stored samples."""

import pytest

import sweep
from cgl.benchmarks.base import Files
from sweep.config.grid_files import declarations
from sweep.reporting.options import Options
from sweep.reporting.sections.leaks import leak_audit
from sweep.reporting.view import View
from sweep.storage.reader import read_folders
from tests.plugins.test_own_benchmarks import FIXED_DATA
from tests.plugins.test_plugins import plugin

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("safe", [True, False])
def test_it_says_how_many_test_samples_guided_the_search(safe, store, tmp_path):
    declared = declarations([str(plugin(tmp_path, FIXED_DATA))], tmp_path)
    fixed = {"benchmark": "mine", "strategy": "naive", "stages": None, "safe": safe}
    folder = store(tmp_path / "out", fixed, Files([]), plugins=declared, search={"lr": [0.1, 0.2]})
    results = sweep.load(folder)
    rows = results.predictions.merge(results.trials[["trial", "phase"]])
    guides = rows.query("phase == 'search' and split == 'val'")["sample"]
    tested = rows.query("phase == 'confirm' and split == 'test'").drop_duplicates(
        ["trial", "sample"]
    )
    count = tested["sample"].isin(guides).sum()
    audit = leak_audit(View.of(read_folders([folder]), Options()))
    assert audit.sheets["leaks"]["test_guided_search"].sum() == count and (count == 0) == safe
    finding = f"LEAK: over all runs, {count} of the {len(tested)} test samples guided the search"
    assert (finding in audit.tables[0].caption) == (not safe)
