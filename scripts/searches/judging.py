"""How well the search chooses on a recorded cell, and how honest the tests of its winners are."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from scripts.searches.replaying import (
    Found,
    Recorded,
    luck_variance,
    on_first_seeds,
    ours,
    split_seeds,
    stock,
)
from sweep.config.grid import MOST_SEARCH_SEEDS, Values
from sweep.reporting.inference import ALPHA, Estimate

BUDGETS = (4, 7, 10, 14, 20)
USUAL, SMALL = 20, 10  # the default budget, and the least at which the tests are held to 5%
_TABLE_SEEDS, _TESTED_SEEDS = 5, 10
_STOCK_TRIALS = 80
_GAPS = (2, 5)  # in points


@dataclass(frozen=True)
class Draws:
    """A recorded cell, searched anew for each of many draws of the sampler and the seeds."""

    cell: Recorded
    seeds: list[tuple[np.ndarray, np.ndarray]]  # for choosing, and for scoring
    by_budget: dict[int, list[Found]]

    @classmethod
    def of(cls, cell: Recorded, count: int) -> Self:
        """With the default search, at each budget that is needed."""
        seeds = [split_seeds(cell, draw) for draw in range(count)]
        budgets = BUDGETS if cell.by_stage else (SMALL, USUAL)
        found = {
            budget: [ours(cell, own, draw, budget=budget) for draw, (own, _) in enumerate(seeds)]
            for budget in budgets
        }
        return cls(cell, seeds, found)

    def choice(self) -> Values:
        """The winner's test score under each rule, and the CPU time of a whole cell."""
        raced, cell = self.by_budget[USUAL], self.cell
        choosing = [own for own, _ in self.seeds]
        pairs = zip(raced, choosing, strict=True)
        rules = {
            "one_seed": self.one_seed,
            "race": raced,
            "six_seeds": [on_first_seeds(cell, f, own, MOST_SEARCH_SEEDS) for f, own in pairs],
        }
        rules |= {"race_and_halving": self._searched(pruner="halving")} if cell.by_stage else {}
        scores = {name: self._scores(found) for name, found in rules.items()}
        times = {name: self._whole_seconds(found) for name, found in rules.items()}
        loss = Estimate.of(scores["six_seeds"] - scores["race"])
        row: Values = {"cell": cell.name} | {name: each.mean() for name, each in scores.items()}
        row |= {"loss": loss.mean, "loss_error": loss.error}
        return row | {f"time_{name}": each / times["one_seed"] for name, each in times.items()}

    @cached_property
    def one_seed(self) -> list[Found]:
        """What TPE finds with no race, as folders of format 5 search."""
        return self._searched(sampler="tpe", racing=False)

    def honesty(self, budget: int, raced: bool = True, comparisons: int = 2000) -> Values:
        """How often two winners are told apart, in percent: as they are, and some points apart.

        The twelve recorded seeds stand for all seeds, so a table's are drawn from them at random.
        """
        found, random = self.by_budget[budget] if raced else self.one_seed, np.random.default_rng(0)
        pairs = zip(found, self.seeds, strict=True)
        luck = [luck_variance(self.cell, each, own, raced) for each, (own, _) in pairs]
        told: dict[str, list[bool]] = {}
        for _ in range(comparisons):
            a, b = random.choice(len(found), 2, replace=False)
            seeds = random.integers(self.cell.test.shape[1], size=_TESTED_SEEDS)
            gaps = self.cell.test[found[a].winner, seeds] - self.cell.test[found[b].winner, seeds]
            estimates = {"differs_by_seeds_alone": Estimate.of(gaps)}
            estimates["differs"] = Estimate.of(gaps, luck[a] + luck[b])
            estimates |= {
                f"power_{g}": Estimate.of(gaps + g / 100, luck[a] + luck[b]) for g in _GAPS
            }
            for name, each in estimates.items():
                told.setdefault(name, []).append(each.p_not_zero() < ALPHA)
        row = {"cell": self.cell.name, "budget": budget, "race": raced}
        return row | {name: 100 * np.mean(each) for name, each in told.items()}

    def curve(self) -> Iterator[Values]:
        """At each budget our mean CPU time and score, and stock Optuna's score after that time."""
        theirs = [
            stock(self.cell, own, draw, _STOCK_TRIALS) for draw, (own, _) in enumerate(self.seeds)
        ]
        for budget, found in self.by_budget.items():
            seconds = np.mean([each.seconds for each in found])
            by_then = [[f for f in each if f.seconds <= seconds] or each[:1] for each in theirs]
            own, other = self._scores(found), self._scores([each[-1] for each in by_then])
            row = {"cell": self.cell.name, "budget": budget, "seconds": seconds}
            row |= {"ours": own.mean(), "stock": other.mean(), "lead": (own - other).mean()}
            yield row | {"lead_error": Estimate.of(own - other).error}

    def _searched(self, **keys: object) -> list[Found]:
        draws = enumerate(self.seeds)
        return [ours(self.cell, own, draw, budget=USUAL, **keys) for draw, (own, _) in draws]

    def _scores(self, found: list[Found]) -> np.ndarray:
        """Each winner's mean test score in percent, on the seeds that did not choose it."""
        pairs = zip(found, self.seeds, strict=True)
        return np.array([100 * self.cell.test[f.winner, fresh].mean() for f, (_, fresh) in pairs])

    def _whole_seconds(self, found: list[Found]) -> float:
        """The seconds of the search and of the table's seeds together."""
        usual = self.cell.seconds[..., -1].mean(axis=1)
        return float(np.mean([each.seconds + _TABLE_SEEDS * usual[each.winner] for each in found]))
