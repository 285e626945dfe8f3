"""Time reading and stage building on a SYNTHETIC network of the KAR paper's size, and a tenth.

    python scripts/benchmark_scale.py FOLDER [--pickle]

The networks are made in FOLDER, once (1 GB; 2.5 GB with the pickle). Each measurement has a process
of its own. Exits with 1 if a target is missed. Run it on an idle machine.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from tabulate import tabulate

from cgl.benchmarks.phishing.benchmark import PhishingBenchmark
from cgl.benchmarks.phishing.selection import Centres
from cgl.data.request import Data
from cgl.data.transactions.files import load_network
from cgl.settings import parse_settings
from sweep.execution.memory import peak_gigabytes

TARGETS = {"first seed, s": 36, "peak GB": 4, "further seed, s": 5, "cached start, s": 5}
GROWTH = 10
_START = """
import sys
from sweep import Data
from sweep.config.grid_files import load_grid
from sweep.config.sources import open_sources
from sweep.execution.runner import Runner
grid = load_grid("kar-published", {})
Runner("paper", grid, open_sources(grid, Data(sys.argv[1])), None).schedule()
"""


def reading(path: Path) -> dict[str, Any]:
    """With an empty cache, filling it included."""
    start = time.perf_counter()
    network = load_network(Data(path))
    seconds = time.perf_counter() - start
    return {
        "reading, s": seconds,
        "peak GB": peak_gigabytes(),
        "fingerprint": network.fingerprint[:8],
    }


def building(path: Path) -> dict[str, Any]:
    """From the files to the six datasets that the grid `paper` needs for a seed; then two more."""
    times = [time.perf_counter()]
    benchmark = PhishingBenchmark(load_network(Data(path)))
    read = time.perf_counter() - times[0]
    for seed in range(3):
        kept = [
            benchmark.build(
                parse_settings(
                    {"protocol": "paper", "component": "largest", "edges": edges}
                ).benchmark.fields,
                centres,
                seed,
            )
            for edges in ("keep", "drop")
            for centres in get_args(Centres)
        ]
        times.append(time.perf_counter())
    largest = max(max(s["train"].node_ptr[1:] - s["train"].node_ptr[:-1]) for s in kept[2].stages)
    return benchmark.network.counts() | {
        "largest sample": int(largest),
        "fingerprint": benchmark.network.fingerprint[:8],
        "reading, s": read,
        "first seed, s": times[1] - times[0],
        "further seed, s": max(times[2] - times[1], times[3] - times[2]),
        "peak GB": peak_gigabytes(),
    }


def cached_start(path: Path) -> float:
    """The whole of a second command, up to where it would start Ray."""
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", _START, path], check=True)
    return time.perf_counter() - start


def made(folder: Path, *options: str) -> Path:
    """The folder, with the network in it."""
    if not folder.exists():
        script = Path(__file__).with_name("make_network.py")
        subprocess.run([sys.executable, script, folder, *options], check=True)
    return folder


def alone(measure: Callable[[Path], dict[str, Any]], path: Path) -> dict[str, Any]:
    """Measure in a new process."""
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        return fresh.apply(measure, [path])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pickle", action="store_true", help="time MulDiGraph.pkl instead")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CGL_SWEEP_CACHE"] = cache
        if args.pickle:
            result = alone(reading, made(args.folder / "pickle", "--pickle") / "MulDiGraph.pkl")
            print("SYNTHETIC data", tabulate(result.items()), sep="\n")
            return int(result["peak GB"] > 20)
        tenth, whole = (
            alone(building, path := made(args.folder / name, "--scale", scale))
            | {"cached start, s": cached_start(path)}
            for name, scale in (("tenth", "0.1"), ("whole", "1"))
        )
    rows, met = [], True
    for name, value in whole.items():
        rows.append(
            [name, *(f"{v:.2f}" if isinstance(v, float) else v for v in (tenth[name], value))]
        )
        if name in TARGETS:
            growth = value / tenth[name]
            for text, ok in (
                (TARGETS[name], value < TARGETS[name]),
                (f"{growth:.1f}×", growth <= GROWTH),
            ):
                rows[-1].append(f"{text} ({'met' if ok else 'MISSED'})")
                met &= ok
    headers = ["SYNTHETIC data", "a tenth", "whole", "target", f"growth, at most {GROWTH}×"]
    print(tabulate(rows, headers, disable_numparse=True))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
