"""Which method leads each group on the first main metric, and how sure that is."""

from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal, Self

from cgl.evaluation.definitions import sign_of
from sweep.reporting import uncertainty
from sweep.reporting.collapses import Collapses
from sweep.reporting.comparing import Test, method_tests, reference_tests
from sweep.reporting.inference import ROUNDING
from sweep.reporting.view import Group, View
from sweep.storage.reader import CellResult

#: Of a cell against the best one. It is untested if a run has collapsed, or the seeds are too few.
Standing = Literal["better", "worse", "undecided", "untested"]


@dataclass(frozen=True)
class Outcome:
    """The standing of one group's cells, by the same tests as the tables of pairs have."""

    group: Group
    metric: str
    best: CellResult | None = None  # of several that tie, the first
    why_none: str = ""  # a clause, if there is no best
    rivals: list[CellResult] = field(default_factory=list)  # the other methods that could win
    tied: list[CellResult] = field(default_factory=list)  # those of them that have its mean
    reference: CellResult | None = None  # the best reference row that it can be compared with
    tests: dict[CellResult, Test] = field(default_factory=dict)  # each cell minus the best

    @classmethod
    def of(cls, view: View, group: Group) -> Self:
        """As in the tables, a cell with a collapsed run or one that is favoured cannot win."""
        metric, margin = view.main[0], view.options.margin
        scored = [cell for cell in group.cells if cell.values(metric)]
        merit = {cell: sign_of(metric) * fmean(cell.values(metric).values()) for cell in scored}
        methods = [cell for cell in group.ranked if cell in merit]
        sound = [c for c in methods if not (Collapses.of(c.runs).lasting or view.is_favoured(c))]
        obstacles = {
            "results are missing": len(methods) < min(2, len(group.ranked)),
            f"the {view.other} were tested on different samples": len(group.by_test_set) > 1,
            "the scores are on different scales": len({repr(c.scale) for c in methods}) > 1,
            "each has a collapsed run or a leak": not sound,
        }
        if why_none := next((clause for clause, holds in obstacles.items() if holds), ""):
            return cls(group, metric, why_none=why_none)
        best, *tied = (c for c in sound if merit[c] > max(map(merit.__getitem__, sound)) - ROUNDING)
        pairs = method_tests(group, metric, margin) | reference_tests(group, metric, margin)
        tests = {
            cell: replace(test, difference=uncertainty.difference(cell, best, metric))
            for cell in scored
            if (test := pairs.get((cell, best)) or pairs.get((best, cell)))
            and cell.is_tested_like(best)
        }
        references = (cell for cell in tests if cell.is_reference)
        reference = max(references, key=merit.__getitem__, default=None)
        rivals = [cell for cell in sound if cell is not best]
        return cls(group, metric, best, "", rivals, tied, reference, tests)

    @property
    def left_out(self) -> list[CellResult]:
        """The methods that could not win."""
        return [cell for cell in self.group.ranked if cell not in (self.best, *self.rivals)]

    def standing(self, cell: CellResult) -> Standing:
        """A rival with a lower mean can still be better, on the seeds that both have finished."""
        test = self.tests.get(cell)
        if not test or test.difference.n < 2 or Collapses.of(cell.runs).lasting:
            return "untested"
        if not test.differs:
            return "undecided"
        return "better" if sign_of(self.metric) * test.difference.mean > 0 else "worse"

    def rivals_that_are(self, standing: Standing) -> list[CellResult]:
        """The rivals with this standing."""
        return [cell for cell in self.rivals if self.standing(cell) == standing]


def outcomes(view: View) -> list[Outcome]:
    """One for each group that has a method."""
    return [Outcome.of(view, group) for group in view.groups if group.ranked]
