"""Weights & Biases on clusters whose nodes know nothing of the user's login, with no route out."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import sweep
from scripts.private_cluster import ADDRESS, DASHBOARD, RAY, Node, PrivateCluster, possible
from tests.commands import line
from tests.sweep.execution import wandb_server
from tests.sweep.execution.wandb_server import KEY, PORT, URL

pytestmark = [
    pytest.mark.slow,
    pytest.mark.long,
    pytest.mark.skipif(not possible(), reason="needs the right to make namespaces"),
]

SLURM = Path(__file__).parents[3] / "scripts/slurm.sh"
GRID = "seeds = 1\n[fixed]\nstrategy = 'no_graph'\nstages = 2"


@pytest.fixture
def options(tmp_path, data):
    (grid := tmp_path / "g.toml").write_text(GRID)
    return "--grid", grid, "--data", data, "--out", tmp_path / "out", "--track", "wandb"


@pytest.fixture(scope="module")
def head():
    with PrivateCluster(Path(), head_cpus=1) as cluster:
        yield cluster.head


def served(node, folder, *command):
    """Run the command beside a server, and return its output."""
    script = sys.executable, wandb_server.__file__, folder / "requests"
    with node.start(*script, stderr=subprocess.DEVNULL) as server:
        try:
            return node.run(*command)
        finally:
            server.kill()


def assert_scores_arrived(folder):
    logged = re.findall(r'\\"val_acc\\": ?([\d.]+)', (folder / "requests").read_text())
    scores = sweep.load(folder / "out").scores.query("split == 'val'")
    expected = scores.groupby("trained")["accuracy"].mean()
    assert sorted(set(map(float, logged))) == pytest.approx(sorted(set(expected)))


def test_the_key_goes_to_the_server_that_the_driver_names(head, options, tmp_path):
    variables = f"WANDB_BASE_URL={URL}", f"WANDB_API_KEY={KEY}"
    output = served(head, tmp_path, "env", *variables, *line("run", *options, "--address", ADDRESS))
    assert "wandb failed" not in output, output
    assert_scores_arrived(tmp_path)


def test_a_key_that_the_server_refuses_is_reported(head, options, tmp_path):
    variables = f"WANDB_BASE_URL={URL}", f"WANDB_API_KEY={'x' * 40}"
    output = served(head, tmp_path, "env", *variables, *line("run", *options, "--address", ADDRESS))
    assert "Warning: wandb failed" in output, output


def test_a_submitted_job_may_set_the_mode(head, options, tmp_path):
    variables = json.dumps({"env_vars": {"WANDB_MODE": "offline"}})
    submit = RAY, "job", "submit", "--address", DASHBOARD, "--runtime-env-json", variables, "--"
    head.run(*submit, *line("run", *options))
    assert len(list(tmp_path.glob("out/wandb/wandb/offline-run-*/*.wandb"))) == 1


def test_the_slurm_script_outlasts_a_slow_start_and_finds_the_login_in_the_home(options, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    (programs / "scontrol").write_text("#!/bin/sh\necho node1\n")
    (programs / "ray").write_text(
        f"#!/bin/sh\nmkdir {tmp_path}/tried && export RAY_gcs_server_port_wait_time_s=0\n"
        f'exec {RAY} "$@"\n'
    )
    for each in programs.iterdir():
        each.chmod(0o755)
    path = os.pathsep.join([str(programs), str(Path(RAY).parent), os.environ["PATH"]])
    slurm = {"PATH": path, "SLURM_JOB_NODELIST": "node1", "SLURM_CPUS_ON_NODE": "1"}
    node = Node(home := tmp_path / "home", os.environ | slurm)
    try:
        (home / ".netrc").write_text(f"machine 127.0.0.1:{PORT}\n login user\n password {KEY}\n")
        (home / ".config/wandb").mkdir(parents=True)
        (home / ".config/wandb/settings").write_text(f"[default]\nbase_url = {URL}\n")
        Path("/tmp/ray").mkdir(exist_ok=True)
        node.run("mount", "-t", "tmpfs", "own", "/tmp/ray")
        output = served(node, tmp_path, "bash", SLURM, *options)
    finally:
        node.remove()
    assert "wandb failed" not in output, output
    assert_scores_arrived(tmp_path)


def test_a_driver_that_names_no_server_overrules_the_nodes_own(tmp_path):
    program = "from sweep.execution import trackers\n"
    program += "print(trackers._wandb_variables()['WANDB_BASE_URL'])"
    plain = {name: value for name, value in os.environ.items() if not name.startswith("WANDB_")}
    found = subprocess.check_output([sys.executable, "-c", program], env=plain | {"HOME": tmp_path})
    assert found.decode().strip() == pytest.importorskip("wandb").Settings().base_url
