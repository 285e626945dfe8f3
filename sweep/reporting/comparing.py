"""Comparisons paired by seed: between the cells of a group, and along a whole axis."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from statistics import fmean
from typing import Any

from cgl.evaluation.definitions import sign_of
from sweep.reporting.collapses import Collapses
from sweep.reporting.inference import ALPHA, ROUNDING, Estimate, holm
from sweep.reporting.uncertainty import Pair, margin_for, mean_difference, shared_seeds
from sweep.reporting.view import Group, View
from sweep.storage.reader import CellResult, Run


@dataclass(frozen=True)
class Test:
    """A paired difference. Its interval stands alone, while `p_holm` is adjusted in its family."""

    difference: Estimate
    margin: float
    level: float  # the strictest of Holm's
    p_holm: float
    p_equivalent_holm: float

    @property
    def differs(self) -> bool:
        """Whether the difference is significant. With too few seeds to test, it is not."""
        return self.p_holm < ALPHA

    @property
    def verdict(self) -> str:
        """What the two tests show."""
        if self.difference.n < 2:
            return "too few seeds"
        found = ["higher" if self.difference.mean > 0 else "lower"] * self.differs
        return ", ".join(found + ["equivalent"] * (self.p_equivalent_holm < ALPHA)) or "undecided"

    @property
    def detectable(self) -> float:
        """The least true difference that the test would find with the usual power."""
        return self.difference.detectable(self.level)

    @property
    def seeds_needed(self) -> int | None:
        """The seeds that would detect a difference of the margin, if neither test decides."""
        undecided = self.verdict == "undecided"
        return self.difference.seeds_to_detect(self.margin, self.level) if undecided else None


def family(estimates: Sequence[Estimate], margins: Sequence[float]) -> list[Test]:
    """Test these differences, and adjust each kind of p-value for all of them."""
    differing = holm([each.p_not_zero() for each in estimates])
    equivalent = holm([each.p_within(m) for each, m in zip(estimates, margins, strict=True)])
    level = ALPHA / max(1, sum(each.n > 1 for each in estimates))
    tested = zip(estimates, margins, differing, equivalent, strict=True)
    return [Test(each, margin, level, p, q) for each, margin, p, q in tested]


def paired_runs(first: CellResult, second: CellResult, metric: str) -> list[Run]:
    """The runs of both cells that enter their paired difference."""
    seeds = shared_seeds([(first, second)], metric)
    return [run for cell in (first, second) for run in cell.runs if run.seed in seeds]


def collapses_by_side(pairs: Sequence[Pair], metric: str) -> dict[str, Collapses]:
    """The collapses among the runs behind the `first` and the `second` side of a difference."""
    seeds = shared_seeds(pairs, metric)
    return {
        side: Collapses.of(run for pair in pairs for run in pair[i].runs if run.seed in seeds)
        for i, side in enumerate(("first", "second"))
    }


def mean_tests(contrasts: Sequence[list[Pair]], metric: str, margin: float | None) -> list[Test]:
    """Test the mean difference of each list of pairs, all as one family."""
    estimates = [mean_difference(pairs, metric) for pairs in contrasts]
    return family(estimates, [margin_for(pairs, metric, margin) for pairs in contrasts])


def pair_tests(pairs: Iterable[Pair], metric: str, margin: float | None) -> dict[Pair, Test]:
    """The first of each pair minus the second, as one family.

    It leaves out the pairs whose scores are not on one scale.
    """
    pairs = [(a, b) for a, b in pairs if a.scale == b.scale]
    return dict(zip(pairs, mean_tests([[pair] for pair in pairs], metric, margin), strict=True))


def method_tests(group: Group, metric: str, margin: float | None) -> dict[Pair, Test]:
    """All pairs of ranked cells, the later minus the earlier.

    The family holds all pairs because the best is only known after the fact.
    """
    return pair_tests(((b, a) for a, b in combinations(group.ranked, 2)), metric, margin)


def reference_tests(group: Group, metric: str, margin: float | None) -> dict[Pair, Test]:
    """Each method minus each reference, as a family of its own that changes no other test."""
    references = [cell for cell in group.cells if cell.is_reference]
    return pair_tests(product(group.ranked, references), metric, margin)


def standings(view: View, metric: str) -> tuple[set[CellResult], set[CellResult]]:
    """The best cells of each group, and those that cannot be told from a best one.

    A cell with a collapsed run is neither. Its spread would hide any gap from the test, and a
    model that always predicts one class forgets nothing, so it would win on FM. Nor is a cell that
    is told the test groups where the others are not. Cells that were scored on different test sets
    are never ranked together: each kind of test set has a best of its own.
    """
    best, near = set(), set()
    for group, cells in ((g, each) for g in view.groups for each in g.by_test_set):
        sign = sign_of(metric)
        means = {c: sign * fmean(v.values()) for c in cells if (v := c.values(metric))}
        sound = {cell: mean for cell, mean in means.items() if not Collapses.of(cell.runs).lasting}
        sound = {cell: mean for cell, mean in sound.items() if not view.is_favoured(cell)}
        if len(means) > 1:
            top = {cell for cell, mean in sound.items() if mean > max(sound.values()) - ROUNDING}
            best |= top
            for pair, test in method_tests(group, metric, view.options.margin).items():
                if top & set(pair) and not test.differs:
                    near |= set(pair) & set(sound) - top
    return best, near


def pairs_along(view: View, axis: str, level: Any, base: Any) -> list[Pair] | None:
    """The pairs of methods that differ only in having `level` or `base` on this axis.

    A method that ignores the axis is left out, since it would be compared with itself. Returns
    None if the two values give scores that are not on one scale.
    """
    sides: dict[Any, dict[str, CellResult]] = {level: {}, base: {}}
    for cell in view.methods:
        if cell.labels[axis] in sides:
            sides[cell.labels[axis]][repr(view.named(cell) | {axis: None})] = cell
    pairs = [(cell, sides[base][key]) for key, cell in sides[level].items() if key in sides[base]]
    comparable = [(a, b) for a, b in pairs if a.scale == b.scale]
    if pairs and not comparable:
        return None
    return [(a, b) for a, b in comparable if axis not in a.plan.idle_fields & b.plan.idle_fields]
