"""Time `sweep.report` on a sweep of the `paper` grid's size, and on one with ten times the trials.

    python scripts/benchmark_report.py [--data PATH] [--labels FILE]

To save hours of training, the stored trials are copies of a few one-epoch trials on the data: their
size is real, and their scores mean nothing. Exits with 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from cgl.data.request import Data
from cgl.data.transactions.files import load_network
from cgl.data.transactions.network import TransactionNetwork
from sweep.config.grid_files import load_grid
from sweep.config.sources import Source
from sweep.execution.run_trial import run_trial
from sweep.execution.runner import Runner
from sweep.storage.trial import Record, Trial
from sweep.storage.writer import open_store

SECONDS, MEGABYTES, GROWTH = 14, 2000, 10
SEEDS = (5, 131)  # with the 432 trials of the search, these make 672 and 6,720


def fill(folder: Path, network: TransactionNetwork, seeds: int) -> int:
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


def report(folder: Path) -> tuple[float, float]:
    """The seconds and the peak megabytes of the command."""
    start = time.perf_counter()
    line = [sys.executable, "-m", "sweep.report", str(folder)]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as command:
        _, status, usage = os.wait4(command.pid, 0)
    if status:
        sys.exit("the report failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--labels", type=Path)
    args = parser.parse_args()
    network = load_network(Data(args.data, args.labels))
    costs = []
    for seeds in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            trials = fill(Path(folder), network, seeds)
            costs.append(report(Path(folder)))
        print("{:,} trials: {:.0f} s, {:.0f} MB".format(trials, *costs[-1]), flush=True)
    (seconds, memory), (more_seconds, more_memory) = costs
    growth = max(more_seconds / seconds, more_memory / memory)
    met = seconds < SECONDS and memory < MEGABYTES and growth <= GROWTH
    print(f"{'Meets' if met else 'MISSES'}: {SECONDS} s, {MEGABYTES} MB, growth under {GROWTH}×")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
