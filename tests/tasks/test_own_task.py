"""A task that the package does not know trains, is searched, and is reported on."""

from pathlib import Path

import pytest

import sweep
from cgl.benchmarks.base import Files
from cgl.common.errors import InputError
from sweep.config.grid_files import declarations
from sweep.reporting.options import Options
from sweep.reporting.publish import publish
from tests.sweep.conftest import store  # noqa: F401

PLUGIN = str(Path(__file__).with_name("regression.py"))
FIELDS = {"benchmark": "sums", "epochs": 100, "lr": 0.02, "dropout": 0}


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
def test_a_search_and_a_report_use_its_metric(store, tmp_path):  # noqa: F811
    options = {"axes": {"strategy": ["naive", "retraining"]}, "search": {"lr": [1e-5, 0.02]}}
    fixed, plugins = FIELDS | {"stages": None, "epochs": 30}, declarations([PLUGIN], Path())
    store(tmp_path, fixed, Files([]), plugins=plugins, racing=False, **options)
    publish([tmp_path], Options())
    results = sweep.load(tmp_path)
    assert set(results.trials.query("phase == 'confirm'")["lr"]) == {0.02}
    mean = results.runs.groupby("strategy")["R2"].mean()["retraining"]
    assert f"{100 * mean:.1f} ±" in (tmp_path / "report/tables/r2.md").read_text("utf-8")
