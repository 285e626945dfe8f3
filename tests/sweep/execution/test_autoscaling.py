"""A head with no CPU under Ray's own autoscaler, which starts its nodes as local processes."""

import subprocess
import sys

import pytest

import sweep
from scripts.private_cluster import ADDRESS, AutoscalingCluster, possible
from tests.commands import line

pytestmark = [
    pytest.mark.slow,
    pytest.mark.long,
    pytest.mark.skipif(not possible(), reason="needs the right to make namespaces"),
]

#: A trial goes on only once two nodes have had one, so the sweep must ask for the second too.
MEETING = """
import pathlib, time
import ray
from sweep import plugin
class Meeting(plugin.Strategy):
    name = "meeting"
    def select(self, stage, offered, random):
        nodes = pathlib.Path({folder!r})
        (nodes / ray.get_runtime_context().get_node_id()).touch()
        while len(list(nodes.iterdir())) < 2:
            time.sleep(0.1)
        return offered
"""
GRID = "plugins = 'meeting.py'\nseeds = 5\n[fixed]\nstrategy = 'meeting'\nepochs = 1\nstages = 2"
AWAIT_NO_CPU = f"""
import time, ray
ray.init("{ADDRESS}")
while "CPU" in ray.cluster_resources():
    time.sleep(1)
"""


@pytest.mark.parametrize("version", [1, 2])
def test_a_sweep_gets_nodes_up_to_the_limit_and_lets_them_go(version, tmp_path, data):
    (nodes := tmp_path / "nodes").mkdir()
    (tmp_path / "meeting.py").write_text(MEETING.format(folder=str(nodes)))
    (tmp_path / "g.toml").write_text(GRID)
    options = "--grid", tmp_path / "g.toml", "--data", data, "--out", tmp_path / "out"
    with AutoscalingCluster(version, most_nodes=2) as cluster:
        command = line("run", *options, "--address", ADDRESS, "--set", "engine=torch")
        driver = cluster.head.start(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        output = driver.communicate(timeout=400)[0]
        assert driver.returncode == 0, output
        assert cluster.head.start(sys.executable, "-c", AWAIT_NO_CPU).wait(timeout=200) == 0
    assert sweep.load(tmp_path / "out").trials["status"].tolist() == ["done"] * 5
    assert len(list(nodes.iterdir())) == 2
    assert output.count("Waiting for Ray's autoscaler") == 1, output
