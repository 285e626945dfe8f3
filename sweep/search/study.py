"""One cell's Optuna study. It sees validation scores only."""

import itertools
import math
from collections.abc import Generator
from typing import Any, NamedTuple

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from sweep.config.grid import Cell, Grid, Range, Values
from sweep.storage.trial import signed, validation_score

_STARTUP = 5  # random points that TPE draws, together, before it models anything
_REPEATS = 20  # a sampler may offer this many repeats for each new point; then chance takes over


class Merit(NamedTuple):
    """How good a point is. Larger is better, and the second entry breaks ties."""

    objective: float
    negative_loss: float


def merit(rows: list[dict[str, Any]], objective: str) -> Merit | None:
    """The mean over a point's search seeds, or None unless all of them gave a value."""
    if any(row["status"] != "done" for row in rows):
        return None
    value, loss = (
        math.fsum(validation_score(row, metric) for row in rows) / len(rows)
        for metric in (objective, "loss")
    )
    return None if math.isnan(value) else Merit(signed(objective, value), -loss)


def search(cell: Cell, grid: Grid) -> Generator[list[Values], list[Merit | None], Values | None]:
    """Yield batches of points, be sent their merits, and return the best point, if any worked.

    A batch is answered whole and in order, so the order in which trials finish changes nothing.
    A larger budget tries the same points first.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = distributions(cell)
    samplers = optuna.samplers
    sampler = (
        samplers.TPESampler(n_startup_trials=_STARTUP, seed=0) if grid.sampler == "tpe" else None
    )
    chance = samplers.RandomSampler(seed=0)
    study = optuna.create_study(direction="maximize", sampler=sampler or chance)
    if grid.sampler == "grid":
        lists = [each for each in cell.space.values() if isinstance(each, list)]
        for values in itertools.product(*lists):
            study.enqueue_trial(dict(zip(space, values, strict=True)))

    merits: dict[tuple[Any, ...], Merit | None] = {}
    tries = grid.tries(cell)
    while len(merits) < tries:
        size = tries if not sampler else 1 if merits else min(tries, _STARTUP)
        batch: dict[tuple[Any, ...], optuna.Trial] = {}
        for asked in itertools.count():
            if len(batch) == size:
                break
            study.sampler = sampler if sampler and asked < _REPEATS * size else chance
            trial = study.ask(space)
            point = tuple(trial.params[name] for name in space)
            if point in merits or point in batch:
                study.tell(trial, state=optuna.trial.TrialState.FAIL)  # a repeat costs no budget
            else:
                batch[point] = trial
        answers = yield [dict(zip(space, point, strict=True)) for point in batch]
        for (point, trial), answer in zip(batch.items(), answers, strict=True):
            merits[point] = answer
            if answer is None:  # TPE ranks a pruned trial last, and would ignore a failed one
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            else:
                study.tell(trial, answer.objective)
    worked = {point: each for point, each in merits.items() if each is not None}
    return dict(zip(space, max(worked, key=worked.__getitem__), strict=True)) if worked else None


def distributions(cell: Cell) -> dict[str, BaseDistribution]:
    """The cell's space, as Optuna describes one."""
    return {name: _distribution(each) for name, each in cell.space.items()}


def _distribution(choices: list[Any] | Range) -> BaseDistribution:
    if isinstance(choices, list):
        return CategoricalDistribution(choices)
    if isinstance(choices.low, int) and isinstance(choices.high, int):
        return IntDistribution(choices.low, choices.high, log=choices.log)
    return FloatDistribution(choices.low, choices.high, log=choices.log)
