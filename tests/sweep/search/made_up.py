"""Run a search whose trials are answered by a formula."""

import math
import random

import numpy as np

from sweep.config.grid import Grid
from sweep.search.cell_run import Planner
from sweep.search.schedule import Schedule

PLANNER = Planner(lambda _: "data")


def peak(lr, at=0.01, slope=0.05):
    """A setting's true score, which falls by `slope` for each factor of ten from the best rate."""
    return 0.9 - slope * abs(math.log10(lr / at))


def noisy(truth=peak, noise=0.0, draw=0):
    """The result of a trial, with noise that follows from its rate and its seed."""

    def result(trial):
        lr = trial.settings.training.lr
        error = np.random.default_rng([draw, trial.seed, round(1e9 * lr)]).normal(0, noise)
        row = {"val_acc": truth(lr) + error, "val_loss": 1.0, "train_seconds": 1.0}
        return trial.row(status="done", **row)

    return result


def grid_of(**keys):
    return Grid.parse({"seeds": 2, "fixed": {"strategy": "naive"}} | keys)


def finish(schedule, result, stored=None, order=0):
    """Finish the trials in a random order. Returns the rows of those that ran."""
    chance, running, ran = random.Random(order), [], []
    while not schedule.finished:
        running += iter(schedule.take, None)
        ran.append(row := result(running.pop(chance.randrange(len(running)))))
        ({} if stored is None else stored)[row["trial"]] = row
        schedule.finish(row)
    return ran


def searched(grid, result, stored=None, order=0):
    """The finished schedule, and the rows of the trials that ran."""
    schedule = Schedule(grid, PLANNER, dict(stored or {}))
    return schedule, finish(schedule, result, stored, order)


def entry_of(grid, result, **options):
    return searched(grid, result, **options)[0].runs[0].entry
