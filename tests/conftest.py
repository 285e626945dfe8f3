import gc
import pickle

import pytest
import torch
from filelock import FileLock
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
torch.set_num_threads(1)  # each core has a process of its own


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "swept" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
    # One process compiles the kernels while another runs what needs none, so none compiles twice.
    first = (
        "test_against_pyg",
        "io/",
        "benchmarks/",
        "test_on_nodes",
        "test_memory",
        "test_ccc.",
    )
    items.sort(
        key=lambda item: next((i for i, n in enumerate(first) if n in item.nodeid), len(first))
    )
    gc.freeze()  # statsmodels collects garbage in each call, and would scan all of torch each time


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Keep the tests, and the commands that they run, out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CGL_SWEEP_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("RAY_worker_niceness", "0")  # or other tests would starve Ray's workers
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(scope="session")
def small_benchmark():
    return PhishingBenchmark(small_network())


@pytest.fixture(scope="session")
def shared(tmp_path_factory, worker_id):
    """A folder that all of pytest's processes share."""
    base = tmp_path_factory.getbasetemp()
    return base if worker_id == "master" else base.parent


@pytest.fixture(scope="session")
def data(shared):
    """A folder with a small network as CSV files."""
    with FileLock(shared / "network.lock"):
        if not (folder := shared / "network").exists():
            folder.mkdir()
            write_files(small_network(), folder)
    return folder


@pytest.fixture(scope="session")
def swept(shared, data):
    """A finished sweep on real Ray, and the command that ran it. Copy it before changing it."""
    home = shared / "swept"
    with FileLock(shared / "swept.lock"):
        if not home.exists():
            home.mkdir()
            (grid := home / "small.toml").write_text(SMALL_GRID)
            done = command("run", "--grid", grid, "--data", data, "--out", home / "out")
            (home / "done.pickle").write_bytes(pickle.dumps(done))
    done = pickle.loads((home / "done.pickle").read_bytes())
    assert done.returncode == 0, done.stderr
    return home / "out", done
