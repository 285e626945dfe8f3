"""`sweep.report` on a sweep of the grid `kar-published`, and on one with ten times the trials.

To save hours of training, the stored trials are copies of a few one-epoch trials on the data: their
size is real, and their scores mean nothing. With `--against`, the smaller sweep is timed beside the
same one of release 4cf9f9b, which stores it in its own format.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from cgl.io.request import Data
from cgl.io.transactions.files import load_network
from cgl.io.transactions.network import TransactionNetwork
from scripts.benchmark.timing import ROOT, Measured, at_least, at_most, medians
from sweep.config.grid_files import load_grid
from sweep.config.sources import Source
from sweep.execution.run_trial import run_trial
from sweep.storage.parquet import part_keys
from sweep.storage.trial import Record, Trial
from sweep.storage.writer import open_store

TARGETS, GROWTH, SPEED_UP = {"seconds": 14, "gigabytes": 2}, 10, 4
SEEDS = (5, 131)  # with the 432 trials of the search, these make 672 and 6,720
_FILL_OF_THE_RELEASE = """
import json, sys
from scripts.benchmark_report import Data, Path, fill, load_network
folder, data, labels, seeds = json.loads(sys.argv[1])
fill(Path(folder), load_network(Data(data, labels)), seeds)
"""


def _fill(folder: Path, network: TransactionNetwork, seeds: int) -> None:
    """Store a whole sweep of copies."""
    from sweep.execution.runner import Runner  # a GPU's benchmarks do without Optuna

    grid = load_grid("kar-published", {"seeds": [seeds], "racing": [False]})
    source = Source.of("copies", network, next(grid.cells[0].corners()))
    runner, benchmark = Runner("paper", grid, {"": source}, folder), source.benchmark
    originals: dict[tuple[object, ...], tuple[Record, pd.DataFrame]] = {}
    datasets = set()
    with open_store(folder, runner.manifest) as store:
        schedule = runner.schedule()
        for trial in iter(schedule.take, None):
            centres = trial.settings.strategy.declared.centres
            if (key := (centres, trial.settings.flat["edges"], trial.seed % 3)) not in originals:
                short = trial.settings.changed(epochs=1, gnn="gcn", engine="torch")
                dataset = benchmark.build(short.benchmark.fields, centres, trial.seed)
                record = run_trial(Trial.plan("", trial.phase, short, trial.seed), dataset, "cpu")
                originals[key] = record, dataset.members()
            record, members = originals[key]
            if trial.dataset_key not in datasets:
                datasets.add(trial.dataset_key)
                store.add_samples(trial.dataset_key, members)
            store.add(Record(row := record.row | trial.row(), record.tables))
            schedule.finish(row)
        runner.manifest.cells = [run.entry for run in schedule.runs]
        store.write_manifest(runner.manifest)


def report(options: Namespace) -> Iterator[str]:
    """Making the report of a large sweep."""
    few, many = (math.ceil(options.scale * each) for each in SEEDS)
    other = (options.against, few) if options.against else (None, many)
    with tempfile.TemporaryDirectory() as scratch:
        home = (options.keep or Path(scratch)).absolute()
        sweeps = [(_stored(home, options, *each), each[0] or ROOT) for each in ((None, few), other)]
        ways = {i: partial(_reporting, *each) for i, each in enumerate(sweeps)}
        first, second = medians(ways, options.rounds).values()
        trials = [f"{len(part_keys(folder, 'trials')) - 1:,} trials" for folder, _ in sweeps]
    if options.against:
        ratio = at_least(second["seconds"] / first["seconds"], SPEED_UP)
        for name, count, found in zip(("ours", "against"), trials, (first, second), strict=True):
            yield f"{name}, {count}: " + ", ".join(f"{v:.2f} {k}" for k, v in found.items())
        yield f"a report of {trials[0]}: {ratio}"
        return
    for name, target in TARGETS.items():
        growth = at_most(second[name] / first[name], GROWTH, "×")
        yield f"{trials[0]}: {at_most(first[name], target, f' {name}')}; {trials[1]}: {growth} that"


def _stored(home: Path, options: Namespace, checkout: Path | None, seeds: int) -> Path:
    """The folder of a sweep that this checkout, or the other, has stored."""
    folder = home / f"{'against' if checkout else 'ours'}-{seeds}"
    if folder.exists():
        return folder
    if checkout:
        paths = [each and str(Path(each).absolute()) for each in (options.data, options.labels)]
        arguments = json.dumps([str(folder), *paths, seeds])
        line = [sys.executable, "-c", _FILL_OF_THE_RELEASE, arguments]
        subprocess.run(line, cwd=checkout, check=True)
    else:
        _fill(folder, load_network(Data(options.data, options.labels)), seeds)
    return folder


def _reporting(folder: Path, checkout: Path) -> Measured:
    """The memory is that of the largest process. The CPU time is that of all."""
    start = time.perf_counter()
    line = [sys.executable, "-m", "sweep.report", str(folder)]
    with subprocess.Popen(line, cwd=checkout, stdout=subprocess.DEVNULL) as command:
        _, status, usage = os.wait4(command.pid, 0)
    if status:
        sys.exit("the report failed")
    return {
        "seconds": time.perf_counter() - start,
        "CPU seconds": usage.ru_utime + usage.ru_stime,
        "gigabytes": usage.ru_maxrss * 1024 / 1e9,
    }
