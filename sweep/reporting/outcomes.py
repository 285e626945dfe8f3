"""Which method leads each group on the first main metric, and how sure that is."""

from dataclasses import dataclass, replace
from statistics import fmean
from typing import Self

from cgl.evaluation.definitions import sign_of
from sweep.reporting import uncertainty
from sweep.reporting.collapses import Collapses
from sweep.reporting.comparing import Test, method_tests, reference_tests, standings
from sweep.reporting.view import Group, View
from sweep.storage.reader import CellResult


@dataclass(frozen=True)
class Outcome:
    """The standing of one group's cells, by the same tests as the tables of pairs have."""

    group: Group
    #: Those with the best mean. It is empty if none is ranked, or their test samples differ.
    best: list[CellResult]
    near: list[CellResult]  # the other methods that cannot be told from it
    behind: list[CellResult]  # and those that can
    reference: CellResult | None  # the best of the reference rows that it can be compared with
    tests: dict[CellResult, Test]  # each cell minus the first of the best

    @classmethod
    def of(cls, view: View, group: Group, best: set[CellResult], near: set[CellResult]) -> Self:
        """`best` and `near` are the view's `standings`."""
        metric, margin = view.main[0], view.options.margin
        scored = [cell for cell in group.ranked if cell.values(metric)]
        sound = [c for c in scored if not (Collapses.of(c.runs).lasting or view.is_favoured(c))]
        top = [cell for cell in sound if cell in best or len(scored) == 1]
        if not top or len(group.by_test_set) > 1:
            return cls(group, [], [], [], None, {})
        pairs = method_tests(group, metric, margin) | reference_tests(group, metric, margin)
        tests = {
            cell: replace(test, difference=uncertainty.difference(cell, top[0], metric))
            for cell in group.cells
            if (test := pairs.get((cell, top[0])) or pairs.get((top[0], cell)))
            and cell.values(metric)
            and cell.is_tested_like(top[0])
        }
        others = [cell for cell in sound if cell in tests and cell not in top]
        reference = max(
            (cell for cell in tests if cell.is_reference),
            key=lambda cell: sign_of(metric) * fmean(cell.values(metric).values()),
            default=None,
        )
        close = [cell for cell in others if cell in near]
        return cls(group, top, close, [c for c in others if c not in near], reference, tests)


def outcomes(view: View) -> list[Outcome]:
    """One for each group that has a method."""
    found = standings(view, view.main[0])
    return [Outcome.of(view, group, *found) for group in view.groups if group.ranked]
