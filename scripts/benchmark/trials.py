"""Time one of our trials. With `--against`, this file runs on another checkout's code too."""

from __future__ import annotations

import time
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import torch

import sweep
from cgl import strategies
from scripts.benchmark.timing import Measured
from sweep import api
from sweep.config.grid import Grid
from sweep.execution.memory import peak_gigabytes
from sweep.execution.run_trial import run_trial
from sweep.storage.trial import Trial

if TYPE_CHECKING:  # an earlier release has it in another module
    from cgl.tasks.dataset import Dataset

Fields = dict[str, bool | int | float | str]


class Job(NamedTuple):
    """A trial. It names every field whose default differs between releases."""

    fields: Fields
    data: str | None = None
    labels: str | None = None
    device: str = "cpu"

    def but(self, **fields: bool | int | float | str) -> Job:
        """With these fields changed."""
        return self._replace(fields=self.fields | fields)


def timed(job: Job) -> Measured:
    """Its seconds in all and of training alone, its steps, and this process's peak so far."""
    torch.set_num_threads(1)
    trial, dataset = prepared(job)
    start = time.perf_counter()
    row = run_trial(trial, dataset, job.device).row
    seconds = time.perf_counter() - start
    if row["status"] != "done":
        raise RuntimeError(row["error"])
    measured = {"seconds": seconds, "training": row["train_seconds"], "steps": row["steps"]}
    return measured | {"gigabytes": peak_gigabytes()}


def warm_up(job: Job) -> None:
    """Import and compile what it needs."""
    timed(job.but(epochs=1))


def has_strategy(name: str) -> bool:
    """Whether this checkout has it built in."""
    return name in strategies.known()


def prepared(job: Job) -> tuple[Trial, Dataset]:
    """Its trial, and its dataset. The last of these is kept."""
    return _prepared(tuple(job.fields.items()), *job[1:])


@lru_cache(maxsize=1)
def _prepared(
    fields: tuple[tuple[str, object], ...], data: str | None, labels: str | None, device: str
) -> tuple[Trial, Dataset]:
    grid = Grid.parse({"fixed": dict(fields)})
    trial, source = api._planned(grid, sweep.Data(data, labels), 0, gpu=device != "cpu")
    return trial, source.dataset(trial.settings, trial.seed)
