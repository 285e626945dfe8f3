"""A head and two worker nodes that share neither a network namespace nor the user's files."""

import json
import shutil
import subprocess
import sys
import time

import optuna
import pandas as pd
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import sweep
from scripts.private_cluster import ADDRESS, DASHBOARD, RAY, PrivateCluster, possible
from sweep.storage.parquet import part_keys
from tests.commands import line
from tests.plugins.files import EXAMPLES, write_json_lines

pytestmark = [
    pytest.mark.slow,
    pytest.mark.long,
    pytest.mark.skipif(not possible(), reason="needs the right to make namespaces"),
]

GRID = """
plugins = ["reservoir.py", "chebyshev.py", "json_lines.py", "broken.py"]
seeds = 3
racing = false
[fixed]
reader = "jsonl"
stages = 3
epochs = 10
[axes]
strategy = ["reservoir", "broken"]
gnn = ["gcn", "cheb"]
[search]
reservoir_size = [5, 50]
least_eth = [0, 0.05]
"""
BROKEN = """from sweep import plugin
class Broken(plugin.Strategy):
    name = "broken"
    def kept(self):
        return 1 / 0
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("user") / "home")
    (folder / "grid.toml").write_text(GRID)
    (folder / "broken.py").write_text(BROKEN)
    write_json_lines(folder)
    return folder


@pytest.fixture(scope="module")
def cluster(home):
    with PrivateCluster(home, *["--num-cpus=1 --num-gpus=0"] * 2) as running:
        yield running


def arguments(home):
    return ["--grid", home / "grid.toml", "--data", home / "transfers.jsonl", "--out", home / "out"]


@pytest.fixture(scope="module")
def swept(home, cluster):
    """Submitted as a job. One node is lost halfway, and comes back."""
    submit = RAY, "job", "submit", "--address", DASHBOARD, "--"
    command = line("run", *arguments(home))
    job = cluster.head.start(*submit, *command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    while job.poll() is None and len(part_keys(home / "out", "trials")) < 4:
        time.sleep(0.05)
    cluster.workers[0].crash()
    cluster.start_worker(0)
    return job.communicate(timeout=300)[0]


def test_only_the_broken_plugin_fails_and_its_line_is_named(home, cluster, swept):
    assert "grid.toml" in cluster.head.run("ls", home)
    assert not cluster.workers[1].run("ls", home)
    assert "4 of 18 trials failed" in swept, swept
    trials = sweep.load(home / "out").trials
    assert set(trials.query("strategy == 'reservoir'")["status"]) == {"done"}
    errors = set(trials.query("strategy == 'broken'")["error"])
    assert errors == {"broken.py, line 5: ZeroDivisionError: division by zero"}


def test_results_say_where_they_ran_and_equal_a_run_in_this_process(home, swept):
    results = sweep.load(home / "out")
    trials = results.trials.query("status == 'done'")
    assert set(trials["reservoir_size"]) == {5, 50}
    assert trials["processor"].notna().all()
    assert trials["host"].str.contains("10.77.0.3").any()
    assert set(zip(trials["gnn"], trials["engine"], strict=True)) == {
        ("gcn", "compiled"),
        ("cheb", "torch"),
    }
    plugins = [home / name for name in ("reservoir.py", "chebyshev.py", "json_lines.py")]
    for trial in trials.query("device == 'cpu'").groupby(["gnn", "host"])["trial"].first():
        again = sweep.rerun(home / "out", trial, home / "transfers.jsonl", plugins=plugins)
        stored = results.predictions[results.predictions["trial"] == trial]
        assert again.predictions["score"].tolist() == stored["score"].tolist()


def test_optuna_opens_the_studies(home, swept):
    storage = JournalStorage(JournalFileBackend(str(home / "out" / "optuna.log")))
    cell = json.loads((home / "out" / "manifest.json").read_text())["cells"][0]
    study = optuna.load_study(study_name="strategy=reservoir gnn=gcn edges=keep", storage=storage)
    scores = pd.read_parquet(home / "out" / "trials.parquet").set_index("trial")["val_acc"]
    assert [(each.params, pytest.approx(each.value)) for each in study.trials] == [
        (each["point"], scores[each["trials"][0]]) for each in cell["search"]
    ]


def test_a_report_needs_neither_the_plugins_nor_torch(home, swept, tmp_path):
    out = shutil.copytree(home / "out", tmp_path / "out")
    code = "import sys, sweep; print(len(sweep.load(sys.argv[1]).runs), 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, out], text=True) == "12 False\n"


def test_a_request_that_cannot_be_met_is_explained(home, cluster, swept):
    command = line("run", "--grid", "quick", "--address", ADDRESS, "--gpus-per-trial", 0.5)
    with pytest.raises(RuntimeError, match=r"0 GPUs are usable, and Ray's autoscaler can add none"):
        cluster.head.run(*command)
    assert not cluster.head.run("ls")
