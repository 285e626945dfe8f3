"""A local Ray whose start is too slow, or is cut short."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from tests.commands import command, line

pytestmark = [pytest.mark.slow, pytest.mark.long]

NO_TIME = {"RAY_gcs_server_port_wait_time_s": "0"}
SECOND_ATTEMPT = """
import os, psutil
from sweep.execution.cluster import connect
import ray
real = ray.init
def init(**options):
    try:
        return real(**options)
    finally:
        os.environ.pop("RAY_gcs_server_port_wait_time_s", None)
ray.init = init
with connect(None):
    print(ray.get(ray.remote(lambda: 42).remote()))
    children = psutil.Process().children()
    print(sum(each.name() == "gcs_server" and each.status() != "zombie" for each in children))
print(psutil.wait_procs(psutil.Process().children(recursive=True), timeout=30)[1])
"""


def small_sweep(data, folder):
    (folder / "g.toml").write_text("seeds = 1\n[fixed]\nepochs = 1\nstages = 2")
    return "run", "--grid", folder / "g.toml", "--data", data, "--out", folder / "out"


def test_a_second_attempt_serves_even_without_its_dashboard_and_leaves_no_process():
    env = os.environ | NO_TIME | {"RAY_DASHBOARD_STARTUP_TIMEOUT_S": "0"}
    line = [sys.executable, "-c", SECOND_ATTEMPT]
    done = subprocess.run(line, env=env, capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == ["42", "1", "[]"], done.stderr
    assert done.stderr.count("is started again") == 1
    assert "dashboard did not start" in done.stderr and "Traceback" not in done.stderr


def test_a_ray_that_never_starts_is_a_clear_error(data, tmp_path):
    done = command(*small_sweep(data, tmp_path), env=os.environ | NO_TIME)
    assert done.returncode == 2 and "Traceback" not in done.stderr, done.stderr
    assert "error: Ray did not start in 3 attempts" in done.stderr


def has_started(driver, program):
    with suppress(psutil.NoSuchProcess):
        return any(program in " ".join(each.cmdline()) for each in driver.children(recursive=True))


@pytest.mark.parametrize(
    ("program", "number"),
    [
        ("gcs_server", signal.SIGTERM),
        ("ray-dashboard", signal.SIGTERM),
        ("raylet/raylet", signal.SIGTERM),
        ("ray-dashboard", signal.SIGINT),
    ],
)
def test_a_signal_during_the_start_leaves_no_process(data, tmp_path, program, number):
    arguments = line(*small_sweep(data, tmp_path))
    driver = psutil.Popen(arguments, stderr=subprocess.PIPE, text=True)
    while not has_started(driver, program):
        assert driver.poll() is None
        time.sleep(0.01)
    started = driver.children(recursive=True)
    driver.send_signal(number)
    errors = driver.communicate(timeout=120)[1]
    assert driver.returncode == 128 + number and "Traceback" not in errors, errors
    assert not [p for p in psutil.wait_procs(started, timeout=5)[1] if p.status() != "zombie"]
