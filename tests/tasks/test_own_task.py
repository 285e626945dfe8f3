"""A task that the package does not know trains, is searched, and is reported on."""

from pathlib import Path

import pytest

import sweep
from cgl.common.errors import InputError
from tests.commands import command

PLUGIN = str(Path(__file__).with_name("regression.py"))
FIELDS = {"benchmark": "sums", "epochs": 100, "lr": 0.02, "dropout": 0}
GRID = """
seeds = 2
racing = false
[fixed]
benchmark = "sums"
epochs = 30
dropout = 0
[axes]
strategy = ["naive", "retraining"]
[search]
lr = [1e-5, 0.02]
"""


def run(**fields):
    return sweep.run_sequence(FIELDS | fields, plugins=PLUGIN)


def test_it_learns_and_the_strategies_forget_as_they_should():
    naive, retraining = (run(strategy=name) for name in ("naive", "retraining"))
    assert set(naive.metrics) == {"R2", "R2-BWT"} and naive.engine == "torch"
    assert retraining.metrics["R2"] > 0.9 and naive.metrics["R2-BWT"] < -0.3
    ewc = run(strategy="ewc", ewc_lambda=100)
    assert ewc.metrics["R2-BWT"] > naive.metrics["R2-BWT"] + 0.1


def test_it_has_no_kernels_and_says_so():
    with pytest.raises(InputError, match="compiled does not serve numbers"):
        run(strategy="naive", engine="compiled")


@pytest.mark.slow
@pytest.mark.long
def test_a_sweep_on_ray_searches_and_reports_by_its_metric(tmp_path):
    (tmp_path / "grid.toml").write_text(GRID)
    done = command("run", "--grid", "grid.toml", "--plugin", PLUGIN, "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    results = sweep.load(tmp_path := tmp_path / "out")
    assert set(results.trials.query("phase == 'confirm'")["lr"]) == {0.02}
    mean = results.runs.groupby("strategy")["R2"].mean()["retraining"]
    assert f"{100 * mean:.1f} ±" in (tmp_path / "report/tables/r2.md").read_text("utf-8")
