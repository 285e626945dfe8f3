"""Reading and stage building, on a SYNTHETIC network of the KAR paper's size and on a tenth."""

import json
import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import get_args

from cgl.api.strategy import Centres
from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.io.request import Data
from cgl.io.transactions.files import load_network
from cgl.io.transactions.network import TransactionNetwork
from cgl.settings import parse_settings
from scripts import make_network
from scripts.benchmark.timing import ROOT, Measured, at_least, at_most, medians, own_process
from sweep.execution.memory import peak_gigabytes

TARGETS = {"first seed, s": 36, "further seed, s": 5, "cached start, s": 5, "peak, GB": 4}
_PROTOCOLS = {
    "strict": {},
    "future": {"protocol": "future"},
    "future, first 3 transactions": {"protocol": "future", "observe": "3 transactions"},
}
GROWTH, PICKLE_GIGABYTES, LEAST_SCALE, SPEED_UP = 10, 20, 0.3, 2
_PAPER = {"protocol": "paper", "component": "largest"}
#: All of a second command, up to where it would start Ray.
_START = """
import sys
from sweep import Data
from sweep.config.grid_files import load_grid
from sweep.config.sources import open_sources
from sweep.execution.runner import Runner
grid = load_grid("kar-published", {})
Runner("paper", grid, open_sources(grid, Data(sys.argv[1])), None).schedule()
"""
#: What `_building` and `_START` do, in the names of release 4cf9f9b.
_BUILDING_OF_THE_RELEASE = """
import json, sys, time
from scripts.benchmark_scale import *
start = time.perf_counter()
benchmark = PhishingBenchmark(load_network(Data(sys.argv[1])))
settings = [Settings.parse({"component": "largest", "edges": each}) for each in ("keep", "drop")]
datasets = [benchmark.build(each, kind, 0) for each in settings for kind in get_args(Centres)]
print("The fingerprint, against:", benchmark.network.fingerprint, file=sys.stderr)
print(json.dumps({"first seed, s": time.perf_counter() - start, "peak, GB": peak_gigabytes()}))
"""
_START_OF_THE_RELEASE = _START.replace("kar-published", "paper")


def scale(options: Namespace) -> Iterator[str]:
    """From the files of a large SYNTHETIC network to its stage datasets."""
    if options.scale < LEAST_SCALE:
        sys.exit(f"--scale: below {LEAST_SCALE}, a tenth has too few phishing accounts")
    ways: dict[object, Callable[[], Measured]] = {}
    for share in (options.scale / 10, options.scale):
        folder = options.folder / f"{'pickle' if options.pickle else 'parquet'}-{share:g}"
        if not folder.exists():
            with own_process() as process:
                process.submit(make_network.write, folder, share, options.pickle).result()
        path = (folder / "MulDiGraph.pkl" if options.pickle else folder).absolute()
        ways[share] = partial(_measured, path, not options.against)
    if options.against:
        ways["against"] = partial(_of_the_release, path, options.against)
    tenth, whole, *others = medians(ways, options.rounds).values()
    targets = {"peak, GB": PICKLE_GIGABYTES} if options.pickle else TARGETS
    for name, value in whole.items():
        text = f"{value:.2f}"
        if name in targets:
            growth = at_most(value / tenth[name], GROWTH, "×")
            text = f"{at_most(value, targets[name], '')}, growth {growth}"
        yield f"SYNTHETIC network, {name}: a tenth {tenth[name]:.2f}, the whole {text}"
    for name, value in (others[0] if others else {}).items():
        ratio = at_least(value / whole[name], SPEED_UP) if name.endswith(", s") else ""
        yield f"SYNTHETIC network, {name}: against {value:.2f}, ours {whole[name]:.2f} {ratio}"


def _of_the_release(path: Path, checkout: Path) -> Measured:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CGL_SWEEP_CACHE"] = cache
        line = [sys.executable, "-c", _BUILDING_OF_THE_RELEASE, str(path)]
        found = json.loads(subprocess.check_output(line, cwd=checkout))
        return found | _cached_start(_START_OF_THE_RELEASE, path, checkout)


def _cached_start(code: str, path: Path, checkout: Path) -> Measured:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", code, path], cwd=checkout, check=True)
    return {"cached start, s": time.perf_counter() - start}


def _measured(path: Path, protocols: bool) -> Measured:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CGL_SWEEP_CACHE"] = cache
        with own_process() as process:
            found = process.submit(_building, path, protocols).result()
        return found | _cached_start(_START, path, ROOT)


def _building(path: Path, protocols: bool) -> Measured:
    """The six datasets that the grid `kar-published` needs for a seed, and then for another."""
    times = [time.perf_counter()]
    benchmark = PhishingBenchmark(load_network(Data(path)))
    read = time.perf_counter() - times[0]
    settings = [parse_settings(_PAPER | {"edges": each}) for each in ("keep", "drop")]
    for seed in range(2):
        datasets = [
            benchmark.build(each.benchmark.fields, centres, seed)
            for each in settings
            for centres in get_args(Centres)
        ]
        times.append(time.perf_counter())
    del datasets  # they were held together, as in a sweep
    peak = peak_gigabytes()
    print(f"The fingerprint of {path.name}:", benchmark.network.fingerprint, file=sys.stderr)
    return (_protocols(benchmark.network) if protocols else {}) | {
        "reading, s": read,
        "first seed, s": times[1] - times[0],
        "further seed, s": times[2] - times[1],
        "peak, GB": peak,
    }


def _protocols(network: TransactionNetwork) -> Measured:
    """The CPU time of one dataset under each protocol, with nothing shared between them."""
    found = {}
    for name, fields in _PROTOCOLS.items():
        start = time.process_time()
        PhishingBenchmark(network).build(parse_settings(fields).benchmark.fields, "reappearing", 0)
        found[f"one dataset under {name}, CPU s"] = time.process_time() - start
    return found
