"""What `python -m sweep.status` says of a sweep that has not finished."""

import pytest

from cgl.settings import schema_of
from sweep.config.grid import Grid
from sweep.search.cell_run import Planner
from sweep.search.schedule import Schedule
from sweep.storage.manifest import FILE, Manifest
from tests.commands import inline

pytestmark = pytest.mark.slow


def test_trials_that_cells_share_are_counted_once(swept, tmp_path):
    """Retraining trains on all nodes, whatever `train_nodes` says."""
    axes = {"strategy": ["naive", "retraining"], "train_nodes": ["new", "touched", "all"]}
    options = {"fixed": {"benchmark": "nodes"}, "axes": axes, "search": {"epochs": [1, 2, 3]}}
    manifest = Manifest.read(swept[0])
    manifest.grid = Grid.parse(
        options | {"seeds": 2, "field_defaults": schema_of().defaults("nodes")}
    )
    manifest.cells = [
        run.entry for run in Schedule(manifest.grid, Planner(lambda _: "data"), {}).runs
    ]
    (tmp_path / FILE).write_text(manifest.model_dump_json())
    assert len(manifest.cells) == 6
    assert f"0 running, {(3 + 1) * (3 + 3 + 2)} left." in inline("status", tmp_path).stdout
