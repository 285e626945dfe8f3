"""Whole sweeps, and what Ray costs them, on Linux. The data are SYNTHETIC."""

import math
import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import torch
from torch_geometric.data import Data as Graph

import sweep
from scripts.benchmark.timing import ROOT, Measured, at_least, at_most, medians
from sweep.storage.parquet import part_keys, part_path

TINY_TRIALS, RATES, DATASET_MB, READERS = 10_000, 50, 500, 8
#: A strategy that reads every feature, and then holds on while memory is measured.
HOLDER = """
import os, pathlib, time
from sweep import plugin
class Holder(plugin.Strategy):
    name = "holder"
    class Fields(plugin.Fields):
        holder_number: int = 0
    def select(self, stage, offered, random):
        self.stage_context.step.graph.x.sum()
        pathlib.Path(__MARKS__, str(os.getpid())).touch()
        time.sleep(600)
"""


def _start(
    folder: Path, grid: str, *options: object, checkout: Path = ROOT
) -> subprocess.Popen[bytes]:
    """Begin a sweep in `folder`."""
    (folder / "grid.toml").write_text(grid)
    line = [sys.executable, "-m", "sweep.run", "--grid", "grid.toml", "--out", "out", *options]
    env = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    return subprocess.Popen(list(map(str, line)), cwd=folder, env=env, stdout=subprocess.DEVNULL)


def _paced(grid: str, count: int, trials: int, checkout: Path = ROOT) -> Measured:
    """The seconds between two stored trials, and the driver's peak gigabytes until the last."""
    with tempfile.TemporaryDirectory() as folder:
        driver = _start(Path(folder), grid, "--workers", count, checkout=checkout)
        out, peak = Path(folder, "out"), 0.0
        while driver.poll() is None and len(part_keys(out, "trials")) <= trials:  # one is empty
            peak = max(peak, psutil.Process(driver.pid).memory_info().rss / 1e9)
            time.sleep(max(2, trials / 1000))  # listing the folder takes longer as it fills
        driver.terminate()  # the report has a benchmark of its own
        driver.wait()
        keys = set(part_keys(out, "trials")) - {"empty"}
        if len(keys) != trials:
            sys.exit(f"only {len(keys)} of {trials} trials were stored")
        times = np.sort([part_path(out, "trials", key).stat().st_mtime for key in keys])
    gaps = np.diff(times[1:])  # from the second, by when both workers have started
    _, early, *_, late = np.array_split(gaps, 10) if len(gaps) >= 10 else [gaps] * 3
    return {"gap": gaps.mean(), "slowdown": late.mean() / early.mean(), "gigabytes": peak}


def overhead(options: Namespace) -> Iterator[str]:
    """Tiny trials on one worker, where the time between two bounds all that a sweep adds."""
    rates = [0.001 + i / 1e6 for i in range(RATES)]
    seeds = math.ceil(options.scale * TINY_TRIALS / RATES)
    grid = f"seeds = {seeds}\n[fixed]\nstages = {options.stages}\nepochs = 1\nprotocol = 'paper'\n"
    grid += f"[axes]\nlr = {rates}"
    checkouts = filter(None, [ROOT, options.against])
    ways = {each: partial(_paced, grid, 1, seeds * RATES, each) for each in checkouts}
    found, *others = medians(ways, options.rounds).values()
    yield f"{seeds * RATES:,} trials with stages = {options.stages}"
    yield f"A trial, its own work included: {at_most(1000 * found['gap'], 300, ' ms')}"
    yield f"The last tenth against the second: {at_most(found['slowdown'], 1.1, '×')}"
    yield f"The driver's peak: {at_most(found['gigabytes'], 1.5, ' GB')}"
    for other in others:
        ratio = other["gap"] / found["gap"]
        yield f"The other checkout: {1000 * other['gap']:.0f} ms, which is {ratio:.1f}× as long"


def quick(options: Namespace) -> Iterator[str]:
    """The grid `quick` for the first time, from the command to its end, compiling included.

    We set out to halve two waits of the release 0.2.0, which `--against` names: for the first
    trial, and for the report.
    """
    checkouts = {"ours": ROOT, "against": options.against}
    ways = {name: partial(_first_run, each) for name, each in checkouts.items() if each}
    found = medians(ways, options.rounds)
    for name, each in found.items():
        yield (
            f"{name}, {each['trials']:.0f} trials: {each['seconds']:.1f} s. The first trial is "
            f"stored at {each['first trial']:.1f} s and the last at {each['last trial']:.1f} s, "
            f"the first table is shown at {each['table']:.1f} s, and the report takes "
            f"{each['report']:.1f} s"
        )
    for wait in ("first trial", "report") if options.against else ():
        ratio = found["against"][wait] / found["ours"][wait]
        yield f"The wait for the {wait} is shorter by {at_least(ratio, 2)}"


def _first_run(checkout: Path) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        env = os.environ | {"PYTHONPATH": str(checkout.resolve()), "PYTHONUNBUFFERED": "1"}
        env["NUMBA_CACHE_DIR"] = str(Path(folder, "kernels"))
        line = [sys.executable, "-m", "sweep.run", "--grid", "quick", "--out", "out"]
        start = time.time()
        with subprocess.Popen(
            line, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as command:
            printed = [(time.time() - start, each) for each in command.stdout or ()]
        seconds, out = time.time() - start, Path(folder, "out")
        if command.returncode:
            sys.exit(b"".join(each for _, each in printed).decode())
        keys = set(part_keys(out, "trials")) - {"empty"}
        stored = [part_path(out, "trials", key).stat().st_mtime - start for key in keys]
    return {
        "seconds": seconds,
        "table": next(moment for moment, each in printed if each.startswith(b"----")),
        "trials": len(stored),
        "first trial": min(stored),
        "last trial": max(stored),
        "report": seconds - max(stored),
    }


def workers(options: Namespace) -> Iterator[str]:
    """Two workers against one, on equal trials of a few seconds."""
    sweep.run_sequence({"gnn": "gin", "epochs": 1})  # compiles
    seeds = max(4, round(options.scale * 22))
    grid = f"seeds = {seeds}\n[fixed]\ngnn = 'gin'\nepochs = 500"
    ways = {count: partial(_paced, grid, count, seeds) for count in (1, 2)}
    one, two = medians(ways, options.rounds).values()
    yield f"Two workers against one: {at_least(one['gap'] / two['gap'], 1.8)}"


def sharing(options: Namespace) -> Iterator[str]:
    """How many copies of one dataset several workers hold."""
    size, readers = options.scale * DATASET_MB, max(2, round(options.scale * READERS))
    found = medians({readers: partial(_held, size, readers)}, options.rounds)[readers]
    yield f"{readers} workers read a dataset {at_least(found['mapped'] / size, 0.9 * readers)}"
    yield f"They hold it {at_most(found['held'] / size, 1.2, '×')} between them"
    yield f"The most that one has of its own: {at_most(found['own'], DATASET_MB, ' MB')}"


def _held(megabytes: float, readers: int) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        return _shares(Path(folder), round(megabytes * 10**6 / (4 * 500)), readers)


def _shares(folder: Path, nodes: int, readers: int) -> Measured:
    """The workers' shares of the pages that they map, while all of them hold the dataset."""
    generator = torch.Generator().manual_seed(0)
    graph = Graph(
        x=torch.rand(nodes, 500, generator=generator),
        edge_index=torch.randint(nodes, (2, 1000), generator=generator),
        y=torch.arange(nodes) % 2,
        node_time=torch.zeros(nodes),
    )
    sweep.save_stream(graph, folder / "stream")
    (marks := folder / "marks").mkdir()
    (folder / "holder.py").write_text(HOLDER.replace("__MARKS__", repr(str(marks))))
    grid = "seeds = 1\nplugins = ['holder.py']\n[fixed]\nbenchmark = 'nodes'\nstrategy = 'holder'\n"
    grid += f"[axes]\nholder_number = {list(range(readers))}"
    driver = _start(folder, grid, "--workers", readers, "--data", "stream")
    try:
        while len(pids := [int(mark.name) for mark in marks.iterdir()]) < readers:
            with suppress(subprocess.TimeoutExpired):
                sys.exit(f"the sweep ended early, with {driver.wait(1)}")
        processes = [psutil.Process(pid) for pid in pids]
        store = [m for each in processes for m in each.memory_maps() if "plasma" in m.path]
        mapped, held = (sum(getattr(m, kind) for m in store) / 1e6 for kind in ("rss", "pss"))
        own = max(each.memory_full_info().uss for each in processes) / 1e6
    finally:
        driver.terminate()
        driver.wait()
    return {"mapped": mapped, "held": held, "own": own}
