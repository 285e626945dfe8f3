"""Estimate a sweep's time and memory from a few epochs of each kind of trial."""

import pickle
import statistics
import time
from contextlib import suppress
from typing import Any, NamedTuple

from cgl.identity import dataset_key
from cgl.settings import Settings
from sweep.cell_run import CellRun
from sweep.cost import epoch_cost, usual_epochs
from sweep.memory import peak_gigabytes
from sweep.perform import perform
from sweep.schedule import Schedule
from sweep.sources import Source
from sweep.trial import Trial

_PROBE_SECONDS = 40  # after this, compiling apart, the other kinds are scaled from those probed
_CLEAR_SECONDS = 0.1  # a difference in time that stands out from the noise
# Measured as docs/speed.md describes.
_START_SECONDS, _TRIAL_SECONDS, _REPORT_SECONDS = 15, 0.05, 0.05
_RAY_GB, _WORKER_GB = 1.0, 0.4


class Estimate(NamedTuple):
    """Of what is left to run."""

    seconds: float
    gigabytes: float


class _Pace(NamedTuple):
    fixed: float  # seconds
    per_epoch: float


def estimate(schedule: Schedule, sources: dict[str, Source], workers: int) -> Estimate:
    """For this many workers, each on a core like this machine's. Stores nothing."""
    runs = [run for run in schedule.runs if run.waiting]
    driver, sizes, paces, spent = peak_gigabytes(), {}, {}, 0.0
    for run in sorted(runs, key=lambda run: run.usual_cost):
        if (kind := _kind(run.first)) not in paces and spent < _PROBE_SECONDS:
            settings = run.first.with_engine(gpu=False)
            benchmark = sources[settings.dataset].at(settings).benchmark
            dataset = benchmark.build(settings, settings.method.centres, 0)
            sizes[kind[0]] = len(pickle.dumps(dataset)) / 1e9
            with suppress(Exception):  # the sweep will record it; the others give a guess
                _timed(settings, dataset, 1)  # compiles
                start = time.perf_counter()
                paces[kind] = _pace(settings, dataset, usual_epochs(run.cell)), epoch_cost(settings)
                spent += time.perf_counter() - start
    known = list(paces.values()) or [(_Pace(0, 0), 1.0)]
    fixed = statistics.median(pace.fixed for pace, _ in known)
    per_cost = statistics.median(pace.per_epoch / each for pace, each in known)

    def seconds(run: CellRun) -> list[float]:
        guess = _Pace(fixed, per_cost * epoch_cost(run.first))
        pace = paces.get(_kind(run.first), [guess])[0]
        epochs: list[float] = [job.on_cpu.settings.epochs for job in run.waiting.values()]
        epochs += [usual_epochs(run.cell)] * run.unplanned
        return [_TRIAL_SECONDS + pace.fixed + pace.per_epoch * each for each in epochs]

    lengths = [each for run in runs for each in seconds(run)]
    workers = min(workers, len(lengths))
    report = _REPORT_SECONDS * (len(schedule.used) + schedule.left)
    keys = {job.on_cpu.dataset_key for run in runs for job in run.waiting.values()}
    keys = keys.union(*(run.datasets_to_come() for run in runs))
    # A worker's share of the peak is unknown, but the datasets and their making are not in it.
    worker = _WORKER_GB + min(peak_gigabytes() - driver, _WORKER_GB + 20 * max(sizes.values()))
    return Estimate(
        _START_SECONDS + max(sum(lengths) / workers, *lengths) + report,
        _RAY_GB
        + peak_gigabytes()
        + workers * worker
        + len(keys) * statistics.fmean(sizes.values()),
    )


def _kind(settings: Settings) -> tuple[str, str]:
    """Trials of one kind take much the same time for an epoch."""
    named = {"gnn", "engine", "width", "heads", "batch_size"}
    settled = settings.with_engine(gpu=False)
    if settled.engine != "compiled" or settings.plugged():
        named |= {"strategy", *settings.strategy_fields}
    return dataset_key(settings.dataset, settings, 0), settled.model_dump_json(include=named)


def _pace(settings: Settings, dataset: Any, most: float) -> _Pace:
    first = last = _timed(settings, dataset, 1)
    epochs = 1
    while epochs < most and last - first < max(_CLEAR_SECONDS, first / 3):
        epochs *= 4
        last = _timed(settings, dataset, epochs)
    per_epoch = max(last - first, 0) / max(epochs - 1, 1)
    return _Pace(first - per_epoch, per_epoch)


def _timed(settings: Settings, dataset: Any, epochs: int) -> float:
    trial = Trial.plan("", "search", settings.model_copy(update={"epochs": epochs}), 0)
    start = time.perf_counter()
    perform(trial, dataset, "cpu")
    return time.perf_counter() - start
