"""Measure what Ray costs a sweep. The data are SYNTHETIC.

    python scripts/benchmark_ray.py [tiny] [scaling] [sharing]

Exits with 1 if a target is missed. Run it on an idle Linux machine.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import torch
from torch_geometric.data import Data as Graph

import sweep
from sweep.storage.parquet import part_keys, part_path

TINY_TRIALS, DATASET_MB, READERS = 1100, 500, 8
#: A strategy that reads every feature, and then holds on while memory is measured.
HOLDER = """
import os, pathlib, time
from sweep import plugin
class Holder(plugin.Strategy):
    name = "holder"
    class Fields(plugin.Fields):
        holder_number: int = 0
    def select(self, stage, offered, random):
        offered._sets[0].graph.x.sum()
        pathlib.Path(__MARKS__, str(os.getpid())).touch()
        time.sleep(600)
"""
Result = list[tuple[str, bool]]


def start(folder: Path, grid: str, *options: object) -> psutil.Popen:
    """Begin a sweep in `folder`."""
    (folder / "grid.toml").write_text(grid)
    line = [sys.executable, "-m", "sweep.run", "--grid", "grid.toml", "--out", "out", *options]
    return psutil.Popen(list(map(str, line)), cwd=folder, stdout=subprocess.DEVNULL)


def finish_times(folder: Path, grid: str, workers: int, trials: int) -> tuple[np.ndarray, float]:
    """When each trial was stored, and the driver's peak gigabytes until the last."""
    driver, out, peak = start(folder, grid, "--workers", workers), folder / "out", 0.0
    while driver.poll() is None and len(part_keys(out, "trials")) <= trials:  # one part is empty
        peak = max(peak, driver.memory_info().rss / 1e9)
        time.sleep(2)
    driver.terminate()  # the report has a benchmark of its own
    driver.wait()
    keys = set(part_keys(out, "trials")) - {"empty"}
    if len(keys) != trials:
        sys.exit(f"only {len(keys)} of {trials} trials were stored")
    return np.sort([part_path(out, "trials", key).stat().st_mtime for key in keys]), peak


def tiny(folder: Path) -> Result:
    """With one worker, the time between two trials bounds all that the sweep adds to one."""
    rates = [0.001 + i / 1e6 for i in range(50)]
    grid = f"seeds = {TINY_TRIALS // 50}\n[fixed]\nstages = 1\nepochs = 1\n[axes]\nlr = {rates}"
    times, peak = finish_times(folder, grid, 1, TINY_TRIALS)
    gaps = np.diff(times)
    first, last = gaps[100:600].mean(), gaps[-500:].mean()
    return [
        (f"{gaps.mean():.3f} s a trial, its own work included (under 0.3)", gaps.mean() < 0.3),
        (f"{first:.3f} s at first, {last:.3f} s at last (within 20%)", last < 1.2 * first),
        (f"the driver peaks at {peak:.2f} GB (under 1.5)", peak < 1.5),
    ]


def scaling(folder: Path) -> Result:
    """Equal trials of a few seconds, from the second to finish until the last."""
    sweep.run_sequence({"gnn": "gin", "epochs": 1})  # compiles
    seconds = []
    for workers in (1, 2):
        (own := folder / str(workers)).mkdir()
        times, _ = finish_times(own, "seeds = 22\n[fixed]\ngnn = 'gin'\nepochs = 500", workers, 22)
        seconds.append(times[-1] - times[1])
    ratio = seconds[0] / seconds[1]
    return [(f"two workers give {ratio:.2f}× one (at least 1.8)", ratio >= 1.8)]


def sharing(folder: Path) -> Result:
    """Each worker's share of the pages that it maps, while all of them hold the dataset."""
    nodes, generator = DATASET_MB * 10**6 // (4 * 500), torch.Generator().manual_seed(0)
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
    grid += f"[axes]\nholder_number = {list(range(READERS))}"
    driver = start(folder, grid, "--workers", READERS, "--data", "stream")
    try:
        while len(pids := [int(mark.name) for mark in marks.iterdir()]) < READERS:
            with suppress(psutil.TimeoutExpired):
                sys.exit(f"the sweep ended early, with {driver.wait(1)}")
        workers = [psutil.Process(pid) for pid in pids]
        store = [m for each in workers for m in each.memory_maps() if "plasma" in m.path]
        mapped, held = (sum(getattr(m, kind) for m in store) / 1e6 for kind in ("rss", "pss"))
        own = max(each.memory_full_info().uss for each in workers) / 1e6
    finally:
        driver.terminate()
        driver.wait()
    text = f"{READERS} workers read {mapped:.0f} MB and hold {held:.0f} MB of it between them"
    return [
        (text, mapped > 0.9 * READERS * DATASET_MB and held < 1.2 * DATASET_MB),
        (f"none has more than {own:.0f} MB of its own (less than the dataset)", own < DATASET_MB),
    ]


def main() -> int:
    parts: dict[str, Callable[[Path], Result]] = {f.__name__: f for f in (tiny, scaling, sharing)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), help="default: all")
    met = True
    for name in parser.parse_args().parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            for text, ok in parts[name](Path(folder)):
                print(f"{'met' if ok else 'MISSED':6} {name}: {text}", flush=True)
                met &= ok
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
