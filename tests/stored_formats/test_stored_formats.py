"""A folder that each format's first release wrote, and what that release read from it."""

import shutil
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import sweep
from cgl.settings import Settings
from cgl.settings.identity import BEHAVIOUR
from sweep.config.grid_files import load_grid
from sweep.config.machines import Machines
from sweep.config.sources import Source
from sweep.execution.runner import Runner
from sweep.reporting.cautions import warnings
from sweep.reporting.options import Options
from sweep.reporting.view import View
from sweep.storage.manifest import FORMAT, Manifest
from sweep.storage.reader import read_folders
from tests.benchmarks.classes.graphs import small_graph
from tests.commands import inline, small_network
from tests.small_streams import small_stream

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, FORMAT + 1))
def old(request, tmp_path):
    return shutil.copytree(HERE / str(request.param), tmp_path / str(request.param))


def test_it_gives_the_same_numbers(old):
    then = pd.read_csv(HERE / f"{old.name}-summary.csv")
    pd.testing.assert_frame_equal(sweep.load(old).summary[then.columns], then)
    assert inline("report", old).returncode == 0


def test_its_sweep_continues_with_nothing_to_run(old, monkeypatch):
    """Given the behaviour of its day: a part whose results have changed since must run again."""
    for part, version in Manifest.read(old).behaviour.items():
        if part in BEHAVIOUR:
            monkeypatch.setitem(BEHAVIOUR, part, version)
    before = pd.read_parquet(old / "trials.parquet")
    grid = load_grid(str(HERE / f"{old.name}.toml"), {})
    data = {"nodes": small_stream, "phishing": small_network, "classes": small_graph}[
        grid.benchmark
    ]()
    source = Source.of("synthetic", data, next(grid.cells[0].corners()))
    runner = Runner("grid", grid, {"": source}, old)
    assert runner.schedule().finished
    assert len(runner.run(Machines()).used) == len(before) == 8
    after = pd.read_parquet(old / "trials.parquet")
    assert set(after.columns) >= set(Settings.model_fields)
    pd.testing.assert_frame_equal(after[before.columns], before)


def test_no_default_has_changed(old):
    """A folder reads a field that it lacks as its default, so that default is as good as stored."""
    row = pd.read_parquet(old / "trials.parquet").iloc[0].to_dict()
    then = tomllib.loads((HERE / "later-defaults.toml").read_text(encoding="utf-8")) | row
    named = {"stages", "strategy", "epochs", "engine", "dataset"}
    named |= {"edges", "width", "memory_budget"} if old.name == "4" else set()  # as its grid does
    defaults = Settings.parse({"benchmark": then["benchmark"]}).model_dump(exclude=named)
    # A strategy that is newer than all folders needs no entry, so that adding one touches one file.
    known = Manifest.read(HERE / str(FORMAT)).behaviour
    newer = [
        p for (of, n), p in Settings.declared_parts.items() if of == "strategy" and n not in known
    ]
    for name in {name for part in newer for name in part.fields} - then.keys():
        del defaults[name]
    assert not defaults.keys() - then.keys(), "add each new field to later-defaults.toml"
    assert defaults == {name: then[name] for name in defaults}


def test_a_plugin_from_before_the_corrected_loss_carries_a_warning(old):
    view = View.of(read_folders([old]), Options())
    warned = any("The results of fewer may be wrong" in each for each in warnings(view))
    assert warned == (old.name == "3")
