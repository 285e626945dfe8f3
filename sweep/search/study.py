"""Proposes the settings of one cell, by any of the samplers. It sees validation scores only."""

import itertools
import math
import random
from collections.abc import Generator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import TrialState

from sweep.config.grid import Values
from sweep.config.space import Choices, Space, every_point, holds
from sweep.search import guided
from sweep.storage.trial import Row, signed, validation_score

_STARTUP = 5  # random points that TPE draws, together, before it models anything
_REPEATS = 20  # a sampler may offer this many repeats for each new point; then chance takes over


class Score(NamedTuple):
    """The validation result of a run or a setting. Larger is better, and the loss breaks ties."""

    objective: float
    negative_loss: float


def score_of(row: Row, objective: str) -> Score | None:
    """A run's score, or None unless it finished and gave a value."""
    if row["status"] != "done" or math.isnan(value := validation_score(row, objective)):
        return None
    return Score(signed(objective, value), -validation_score(row, "loss"))


def mean_score(scores: Sequence[Score | None]) -> Score | None:
    """The mean over a setting's seeds, or None unless all of them gave a value."""
    if not (found := list(filter(None, scores))) or None in scores:
        return None
    return Score(*map(fmean, zip(*found, strict=True)))


#: Yields batches of points, and is sent their scores. A batch is answered whole and in order, so
#: the order in which trials finish changes nothing.
Proposals = Generator[list[Values], list[Score | None], None]


class Study:
    """Remembers the points that it has proposed, so that it can go on in a wider space.

    Args:
        sampler: `grid`, `gp`, `tpe` or `random`.
        objective: The metric behind the scores.
        draw: Seeds the sampler. Every sweep has 0, and the benchmark has others.
    """

    def __init__(self, sampler: str, objective: str, draw: int = 0) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._sampler, self._objective, self._draw = sampler, objective, draw
        self._tried: list[tuple[Values, Score | None]] = []
        self._earlier: Space | None = None

    def proposals(self, space: Space, count: int) -> Proposals:
        """Propose `count` new points. A larger count gives the same points, and further ones."""
        if self._sampler == "grid":
            yield from self._listed(space, count)
        elif self._sampler == "gp":
            yield from self._guided(space, count)
        else:
            yield from self._sampled(space, len(self._tried) + count)
        self._earlier = space

    def _listed(self, space: Space, count: int) -> Proposals:
        """Grid search. With too small a `count`, take the first point and a random sample."""
        lists = {name: each for name, each in space.items() if isinstance(each, list)}
        points = list(filter(self._is_outside, every_point(lists)))
        others = list(range(1, len(points)))
        random.Random(self._draw).shuffle(others)
        yield [points[each] for each in sorted([0, *others[: count - 1]])]

    def _guided(self, space: Space, count: int) -> Proposals:
        """In a widened space, the first points are spread over what it has gained."""
        total = len(self._tried) + count
        points = guided.spread_out(space, min(count, guided.STARTUP), self._is_outside, self._draw)
        while True:
            self._tried += zip(points, (yield points), strict=True)
            if len(self._tried) == total:
                return
            scores = [(point, score.objective if score else None) for point, score in self._tried]
            points = [
                guided.most_promising(space, scores, self._objective, self._is_untried, self._draw)
            ]

    def _is_untried(self, point: Values) -> bool:
        return all(point != each for each, _ in self._tried)

    def _sampled(self, space: Space, total: int) -> Proposals:
        samplers, ranges = optuna.samplers, distributions(space)
        chance = samplers.RandomSampler(seed=self._draw)
        model = samplers.TPESampler(n_startup_trials=_STARTUP, seed=self._draw)
        study = optuna.create_study(direction="maximize")
        for point, answer in self._tried:
            state, value = _told(answer)
            study.add_trial(
                optuna.trial.create_trial(
                    state=state, value=value, params=point, distributions=ranges
                )
            )
        seen = {tuple(point.values()) for point, _ in self._tried}
        starting = True
        while (left := total - len(self._tried)) > 0:
            wanted = left if self._sampler == "random" else min(left, _STARTUP) if starting else 1
            # What a widened space has gained is drawn at random first, as TPE knows nothing of it.
            exploring = starting and self._earlier is not None
            batch: list[optuna.Trial] = []
            for asked in itertools.count():
                if len(batch) == wanted:
                    break
                patient = self._sampler == "tpe" and not exploring and asked < _REPEATS * wanted
                study.sampler = model if patient else chance
                trial = study.ask(ranges)
                key = tuple(trial.params[name] for name in space)
                if key in seen or (exploring and not self._is_outside(trial.params)):
                    study.tell(trial, state=TrialState.FAIL)  # it costs no budget
                else:
                    seen.add(key)
                    batch.append(trial)
            points = [{name: trial.params[name] for name in space} for trial in batch]
            answers = yield points
            self._tried += zip(points, answers, strict=True)
            for trial, (state, value) in zip(batch, map(_told, answers), strict=True):
                study.tell(trial, value, state)
            starting = False

    def _is_outside(self, point: Values) -> bool:
        return self._earlier is None or not holds(self._earlier, point)


def _told(answer: Score | None) -> tuple[TrialState, Any]:
    """TPE ranks a pruned trial last, and would ignore a failed one."""
    return (TrialState.COMPLETE, answer.objective) if answer else (TrialState.PRUNED, None)


def distributions(space: Space) -> dict[str, BaseDistribution]:
    """The space, as Optuna describes one."""
    return {name: _distribution(each) for name, each in space.items()}


def _distribution(choices: Choices) -> BaseDistribution:
    if isinstance(choices, list):
        return CategoricalDistribution(choices)
    if isinstance(choices.low, int) and isinstance(choices.high, int):
        return IntDistribution(choices.low, choices.high, log=choices.log)
    return FloatDistribution(choices.low, choices.high, log=choices.log)
