"""Estimate a sweep's time and memory from a few epochs of each kind of trial."""

import itertools
import math
import pickle
import statistics
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

from cgl.common.phrases import printable
from cgl.settings import Settings
from cgl.settings.identity import dataset_key
from sweep.config.sources import Source
from sweep.execution.memory import peak_gigabytes
from sweep.execution.run_trial import run_trial
from sweep.search.cell_run import CellRun
from sweep.search.cost import epoch_cost, usual_epochs
from sweep.search.families import epochs_to_train
from sweep.search.schedule import Schedule
from sweep.storage.trial import Trial

_PROBE_SECONDS = 6  # after this, compiling apart, the other kinds are scaled from those probed
_CLEAR_SECONDS = 0.03  # a difference in training time that stands out from the noise
# Round figures for a local Ray on a small machine.
_START_SECONDS, _TRIAL_SECONDS, _REPORT_SECONDS = 15, 0.05, 0.05
_RAY_GB, _WORKER_GB = 1.0, 0.4


class Estimate(NamedTuple):
    """The time and memory that the missing trials will take."""

    seconds: float
    gigabytes: float
    by_method: dict[tuple[str, str], float]  # the seconds of one core, by strategy and GNN


class _Pace(NamedTuple):
    fixed: float  # seconds
    per_epoch: float


class _Probed(NamedTuple):
    pace: _Pace
    settings: Settings


def estimate(schedule: Schedule, sources: dict[str, Source], workers: int) -> Estimate:
    """Estimate for this many workers, each on a core like this machine's. Stores nothing."""
    runs = schedule.unfinished
    driver, sizes, paces, spent = peak_gigabytes(), {}, {}, 0.0
    for run in _probes(runs):
        if spent < _PROBE_SECONDS:
            kind = _kind(run.first)
            settings = run.first
            dataset = sources[settings.benchmark.dataset].dataset(settings, 0)
            sizes[kind[0]] = len(pickle.dumps(dataset)) / 1e9
            with suppress(Exception):  # the sweep will record it; the others give a guess
                pace, seconds_taken = _pace(settings, dataset, usual_epochs(run.cell))
                paces[kind], spent = _Probed(pace, settings), spent + seconds_taken

    def seconds(run: CellRun) -> list[float]:
        pace = _guess(run.first, paces)
        epochs: list[float] = [*epochs_to_train(job.trial for job in run.waiting.values())]
        epochs += [usual_epochs(run.cell)] * run.unplanned
        return [_TRIAL_SECONDS + pace.fixed + pace.per_epoch * each for each in epochs]

    lengths: list[float] = []
    by_method: dict[tuple[str, str], float] = defaultdict(float)
    for run in runs:
        lengths += (own := seconds(run))
        gnn = str(run.cell.labels["gnn"]) if run.first.has_gnn else "no GNN"
        by_method[run.first.strategy.name, gnn] += sum(own)
    workers = min(workers, len(lengths))
    report = _REPORT_SECONDS * (len(schedule.used) + schedule.left)
    keys = {job.trial.dataset_key for run in runs for job in run.waiting.values()}
    keys = keys.union(*(run.datasets_to_come() for run in runs))
    # A worker's share of the peak is unknown, but the datasets and their making are not in it.
    worker = _WORKER_GB + min(peak_gigabytes() - driver, _WORKER_GB + 20 * max(sizes.values()))
    return Estimate(
        _START_SECONDS + max(sum(lengths) / workers, *lengths) + report,
        _RAY_GB
        + peak_gigabytes()
        + workers * worker
        + len(keys) * statistics.fmean(sizes.values()),
        dict(by_method),
    )


def cost_table(by_method: dict[tuple[str, str], float]) -> str:
    """Strategies down and GNNs across."""
    strategies, gnns = (list(dict.fromkeys(names)) for names in zip(*by_method, strict=True))
    shown = {method: f"{math.ceil(seconds):,}" for method, seconds in by_method.items()}
    rows = [[printable(name), *(shown.get((name, gnn), "") for gnn in gnns)] for name in strategies]
    headers, sides = ["strategy", *map(printable, gnns)], ["left", *["right"] * len(gnns)]
    table = tabulate(rows, headers, disable_numparse=True, colalign=sides)
    return f"Estimated seconds of one core, with any race run in full:\n{table}"


def _kind(settings: Settings) -> tuple[str, str]:
    """Trials of one kind take much the same time for an epoch."""
    named = {"learner", "gnn", "engine", "layers", "width", "heads", "batch_size"}
    benchmark = settings.benchmark
    if settings.engine != "compiled" or settings.plugins or benchmark.task.shares_graph:
        own = (part.values for part in settings.declared_parts if part is not benchmark)
        named = named.union(["strategy"], *own)
    model = {name: value for name, value in settings.flat.items() if name in named}
    return dataset_key(benchmark.dataset, settings, 0), repr(model)


def _probes(runs: list[CellRun]) -> list[CellRun]:
    """One cell of each kind. Each model comes once, the cheapest first, and then again."""
    turns: dict[str, dict[str, CellRun]] = {}
    for run in sorted(runs, key=lambda run: run.usual_cost):
        dataset, model = _kind(run.first)
        turns.setdefault(model, {}).setdefault(dataset, run)
    rounds = itertools.zip_longest(*(each.values() for each in turns.values()))
    return [run for each in rounds for run in each if run]


def _guess(settings: Settings, paces: dict[tuple[str, str], _Probed]) -> _Pace:
    """Its own kind's pace, or one scaled from its model on other data, or from other GNNs."""
    if (kind := _kind(settings)) in paces:
        return paces[kind].pace
    like = [each for other, each in paces.items() if other[1] == kind[1]]
    like = like or [each for each in paces.values() if each.settings.has_gnn]
    scaled = [(pace.fixed, pace.per_epoch / epoch_cost(other)) for pace, other in like]
    fixed, per_cost = np.median(scaled or [(0, 0)], axis=0)
    return _Pace(fixed, per_cost * epoch_cost(settings))


def _pace(settings: Settings, dataset: Any, most: float) -> tuple[_Pace, float]:
    """Measure the pace. Also returns the seconds spent after the first run, which may compile."""
    _, first = _timed(settings, dataset, 1)
    epochs, spent = 1, 0.0
    while True:
        epochs *= 3
        whole, training = _timed(settings, dataset, epochs)
        spent += whole
        if not settings.has_gnn:
            return _Pace(whole, 0), spent
        if epochs >= most or training - first >= max(_CLEAR_SECONDS, first / 2):
            per_epoch = max(training - first, 0) / (epochs - 1)
            return _Pace(whole - epochs * per_epoch, per_epoch), spent


def _timed(settings: Settings, dataset: Any, epochs: int) -> tuple[float, float]:
    """The seconds of a whole trial, and of its training."""
    trial = Trial.plan("", "search", settings.changed(epochs=epochs), 0)
    start = time.perf_counter()
    row = run_trial(trial, dataset, "cpu").row
    return time.perf_counter() - start, row["train_seconds"]
