import pytest
import torch
from hypothesis import HealthCheck, settings

from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from tests.commands import SMALL_GRID, command, small_network, write_files

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keep the tests, and the commands that they run, out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CGL_SWEEP_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def small_benchmark():
    return PhishingBenchmark(small_network())


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A folder with a small network as CSV files."""
    return write_files(small_network(), tmp_path_factory.mktemp("network"))


@pytest.fixture(scope="session")
def swept(tmp_path_factory, data):
    """A finished sweep on real Ray, and the command that ran it. Copy it before changing it."""
    home = tmp_path_factory.mktemp("swept")
    (home / "small.toml").write_text(SMALL_GRID)
    out = home / "out"
    done = command("run", "--grid", home / "small.toml", "--data", data, "--out", out)
    assert done.returncode == 0, done.stderr
    return out, done
