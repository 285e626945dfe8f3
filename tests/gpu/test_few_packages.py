"""The device check and the GPU's benchmarks need no package that only sweeps and files need."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ABSENT = ("duckdb", "optuna", "platformdirs", "pylatexenc", "pypdfium2", "python_calamine", "ray")
#: Each of them once on each example, and what the benchmark's own processes call.
BRIEFLY = """
import sys
from scripts.benchmark import __main__, contest, training, trials
from sweep import check
from sweep.checks import device_check, examples

def cases(declared):
    schema = device_check.schema_of()
    for each in examples.built_in_examples(schema):
        fields = each.fields | {"strategy": "naive", "engine": "torch", "epochs": 1}
        yield device_check.Case(schema.parse(fields | {"deterministic": False}), each)

device_check.cases, sys.argv[1:] = cases, ["--device", "cpu"]
assert check._main() == 0
brief = {"engine": "torch", "epochs": 1, "stages": 2}
trials.timed(training.NODES.but(**brief))
contest._export(training.PHISHING.but(**brief, strategy="export_new", export_folder="."))
"""


def python(*arguments, folder):
    """The packages are absent from the processes that it starts too."""
    code = f"import sys\nsys.modules.update(dict.fromkeys({ABSENT}))\n"
    (folder / "sitecustomize.py").write_text(code)
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (folder, ROOT)))}
    del variables["CGL_SWEEP_CACHE"]
    line = [sys.executable, *arguments]
    return subprocess.run(line, env=variables, cwd=folder, capture_output=True, encoding="utf-8")


def test_they_are_absent(tmp_path):
    assert "ModuleNotFoundError" in python("-c", "import optuna", folder=tmp_path).stderr


@pytest.mark.slow
def test_the_check_and_the_timed_trials_run_without_them(tmp_path):
    done = python("-c", BRIEFLY, folder=tmp_path)
    assert done.returncode == 0 and "sequences on cpu agree" in done.stdout, done.stderr


@pytest.mark.long
@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("steps --gnn gcn --engine graphed --epochs 1", "kar, gcn, graphed: a step takes"),
        ("streams --gnn gcn", "SYNTHETIC stream, gcn:"),
        ("packed --processes 1 --epochs 1", "1 at a time:"),
    ],
)
def test_a_benchmark_runs_without_them(command, printed, tmp_path):
    options = *command.split(), "--rounds", "1", "--device", "cpu"
    done = python("-m", "scripts.benchmark", *options, folder=tmp_path)
    assert printed in done.stdout and "Traceback" not in done.stderr, done.stderr
