"""Run searches on a recorded cell, whose table answers each trial in place of training."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import optuna
import pandas as pd
from numpy.random import default_rng

from sweep.config.grid import FIRST_SEARCH_SEED, MOST_SEARCH_SEEDS, Grid, Values
from sweep.config.space import Range, Space, size
from sweep.search.cell_run import CellRun, Planner
from sweep.search.luck import Luck
from sweep.search.study import Proposals, Study
from sweep.storage.trial import Row, Trial

_MEASURED = ["setting", "seed", "test", "val", "val_by_stage", "seconds_by_stage"]


@dataclass(frozen=True)
class Recorded:
    """Arrays are [settings, seeds], or [settings, seeds, stages]. Scores are fractions."""

    name: str
    settings: pd.DataFrame
    test: np.ndarray
    curves: np.ndarray  # the validation score after each stage
    seconds: np.ndarray  # by the end of each stage
    by_stage: bool  # without that it has one stage, and the epochs stand in for the seconds

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a file as `recording` writes it, or one without the columns by stage."""
        rows = pd.read_csv(path).sort_values(["setting", "seed"])
        shape = rows["setting"].nunique(), rows["seed"].nunique(), -1

        def array(column: str) -> np.ndarray:
            return np.array([str(each).split() for each in rows[column]], float).reshape(shape)

        by_stage = "val_by_stage" in rows
        settings = rows.drop_duplicates("setting").drop(columns=_MEASURED, errors="ignore")
        curves = array("val_by_stage" if by_stage else "val") / 100
        seconds = array("seconds_by_stage" if by_stage else "epochs")
        return cls(path.stem, settings, array("test")[..., 0] / 100, curves, seconds, by_stage)

    @cached_property
    def values(self) -> dict[str, list[Any]]:
        """The values of each field, in rising order."""
        return {name: sorted(set(each.tolist())) for name, each in self.settings.items()}

    @cached_property
    def points(self) -> list[Values]:
        """The settings, in the order of the arrays."""
        return self.settings.to_dict("records")

    @property
    def is_lattice(self) -> bool:
        """Whether it has every combination of its values, so that a sampler can choose freely."""
        return len(self.points) == size(dict(self.values))

    @cached_property
    def space(self) -> Space:
        """The values of a lattice, or else the ranges in which its settings lie."""
        if self.is_lattice:
            return dict(self.values)
        return {n: Range(low=each[0], high=each[-1], log=True) for n, each in self.values.items()}

    def setting(self, point: Values) -> int:
        """The position of a point."""
        return self.points.index({name: point[name] for name in self.values})


class Found(NamedTuple):
    """What a search came to."""

    winner: int  # among the recorded settings
    seconds: float
    tried: list[tuple[Values, int]]  # each point, with the number of its seeds


def ours(cell: Recorded, seeds: np.ndarray, draw: int, **keys: Any) -> Found:
    """The product's own search, with these keys of a grid. `seeds` stand for its search seeds.

    A cell that is no lattice has random settings, of which the search gets a random `budget`.
    """
    strategy = next((n.partition("_")[0] for n in cell.space if n.endswith("_lambda")), "naive")
    grid = Grid.parse({"fixed": {"strategy": strategy}, "search": cell.space, "seeds": 1} | keys)
    study = Study(grid.sampler, "ACC", draw) if cell.is_lattice else _RecordedDraws(cell, draw)
    run, seconds = CellRun(grid.cells[0], grid, Planner(lambda _: cell.name), study), 0.0
    rows: dict[str, Row] = {}
    for batch in run.batches(rows):
        for job in (each for each in batch if each.trial.phase == "search"):
            rows[job.key], taken = _answer(cell, job.trial, seeds)
            seconds += taken
    tried = [(each.point, len(each.trials)) for each in run.entry.search if not each.pruned_after]
    return Found(cell.setting(run.entry.chosen or {}), seconds, tried)


class _RecordedDraws(Study):
    def __init__(self, cell: Recorded, draw: int) -> None:
        self._points = [cell.points[i] for i in default_rng(draw).permutation(len(cell.points))]

    def proposals(self, space: Space, count: int) -> Proposals:
        yield self._points[:count]


def _answer(cell: Recorded, trial: Trial, seeds: np.ndarray) -> tuple[Row, float]:
    place = cell.setting(trial.settings.flat), seeds[trial.seed - FIRST_SEARCH_SEED]
    curve = [{"ACC": each} for each in cell.curves[place]]
    stop = trial.limits.stop(curve) if trial.limits else None
    row: Row = {"status": "pruned" if stop else "done", "validation_curve": curve[:stop]}
    row |= {"val_acc": curve[-1]["ACC"], "val_loss": 0.0}
    return row, cell.seconds[place][(stop or len(curve)) - 1]


def on_first_seeds(cell: Recorded, found: Found, seeds: np.ndarray, count: int) -> Found:
    """The best mean among the same settings, if every one of them has had so many seeds."""
    settings = [cell.setting(point) for point, _ in found.tried]
    runs = np.ix_(np.array(settings), seeds[:count])
    winner = settings[cell.curves[runs][..., -1].mean(axis=1).argmax()]
    return Found(winner, cell.seconds[runs][..., -1].sum(), [(p, count) for p, _ in found.tried])


def luck_variance(cell: Recorded, found: Found, seeds: np.ndarray, raced: bool) -> float:
    """What the report adds to the variance of the winner's mean test score."""
    runs = [(cell.setting(point), seeds[:count]) for point, count in found.tried]
    seen = [cell.curves[setting, own, -1].tolist() for setting, own in runs]
    points = [point for point, _ in found.tried]
    luck = Luck(cell.space, points, seen, cell.points[found.winner], raced)
    return luck.variance([cell.test[setting, own].tolist() for setting, own in runs])


def stock(cell: Recorded, seeds: np.ndarray, draw: int, trials: int) -> list[Found]:
    """Optuna's TPE and median pruner, with their defaults and on one seed: after each trial.

    It sees the order of each field's values, and training that it repeats costs it nothing.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler, pruner = optuna.samplers.TPESampler(seed=draw), optuna.pruners.MedianPruner()
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
    found, paid, best, winner = [], np.zeros(len(cell.points)), -math.inf, 0
    for _ in range(trials):
        trial = study.ask()
        point = {n: each[trial.suggest_int(n, 0, len(each) - 1)] for n, each in cell.values.items()}
        setting = cell.setting(point)
        curve, seconds = cell.curves[setting, seeds[0]], cell.seconds[setting, seeds[0]]
        for stage, score in enumerate(curve):
            paid[setting] = max(paid[setting], seconds[stage])
            trial.report(score, stage)
            if stage < len(curve) - 1 and trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, curve[-1])
            best, winner = max((best, winner), (curve[-1], setting))
        found.append(Found(winner, paid.sum(), []))
    return found


def split_seeds(cell: Recorded, draw: int) -> tuple[np.ndarray, np.ndarray]:
    """The seeds for choosing, and the others, on which the winner is scored."""
    order = default_rng([draw, 1]).permutation(cell.test.shape[1])
    return order[:MOST_SEARCH_SEEDS], order[MOST_SEARCH_SEEDS:]
