"""`sweep.report` on a sweep of the grid `kar-published`, and on one with ten times the trials.

To save hours of training, the stored trials are copies of a few one-epoch trials on the data: their
size is real, and their scores mean nothing.
"""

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

from cgl.data.request import Data
from cgl.data.transactions.files import load_network
from cgl.data.transactions.network import TransactionNetwork
from scripts.benchmark.timing import Measured, at_most, medians
from sweep.config.grid_files import load_grid
from sweep.config.sources import Source
from sweep.execution.run_trial import run_trial
from sweep.execution.runner import Runner
from sweep.storage.trial import Record, Trial
from sweep.storage.writer import open_store

TARGETS, GROWTH = {"seconds": 14, "gigabytes": 2}, 10
SEEDS = (5, 131)  # with the 432 trials of the search, these make 672 and 6,720


def _fill(folder: Path, network: TransactionNetwork, seeds: int) -> int:
    """Store a whole sweep of copies. Returns the number of trials."""
    grid = load_grid("kar-published", {"seeds": [str(seeds)]})
    source = Source.of("copies", network, next(grid.cells[0].corners()))
    runner, benchmark = Runner("paper", grid, {"": source}, folder), source.benchmark
    originals: dict[tuple[object, ...], tuple[Record, pd.DataFrame]] = {}
    datasets = set()
    with open_store(folder, runner.manifest) as store:
        schedule = runner.schedule()
        for trial in iter(schedule.take, None):
            centres = trial.settings.strategy.declared.centres
            if (key := (centres, trial.settings.flat["edges"], trial.seed % 3)) not in originals:
                short = trial.settings.changed(epochs=1, gnn="gcn")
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
    return len(schedule.used)


def report(options: Namespace) -> Iterator[str]:
    """Making the report of a large sweep."""
    network = load_network(Data(options.data, options.labels))
    with tempfile.TemporaryDirectory() as home:
        ways = {}
        for seeds in (math.ceil(options.scale * each) for each in SEEDS):
            folder = Path(home, str(seeds))
            ways[_fill(folder, network, seeds)] = partial(_reporting, folder)
        (few, small), (many, large) = medians(ways, options.rounds).items()
    for name, target in TARGETS.items():
        growth = at_most(large[name] / small[name], GROWTH, "×")
        cost = at_most(small[name], target, f" {name}")
        yield f"{few:,} trials: {cost}; {many:,} trials: {growth} that"


def _reporting(folder: Path) -> Measured:
    start = time.perf_counter()
    line = [sys.executable, "-m", "sweep.report", str(folder)]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as command:
        _, status, usage = os.wait4(command.pid, 0)
    if status:
        sys.exit("the report failed")
    return {"seconds": time.perf_counter() - start, "gigabytes": usage.ru_maxrss * 1024 / 1e9}
