"""Searches whose best setting may lie outside of their ranges, and the grid that widens those."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from cgl.evaluation.definitions import margin_of
from sweep.config.grid import Cell, Grid, Values
from sweep.config.space import End, edge_of, open_ends, widened


class RangeCheck(NamedTuple):
    """Why one cell's ranges may be too narrow."""

    #: Whether all its settings scored within half the margin of equivalence of each other.
    flat: bool
    edges: dict[str, End]  # otherwise, the fields in which its winner lies at an end

    @property
    def note(self) -> str:
        """Such as `lowest lr, highest epochs`. It is empty if the ranges seem wide enough."""
        ends = (f"{end}est {name}" for name, end in self.edges.items())
        return "flat" if self.flat else ", ".join(ends)


def check_ranges(
    cell: Cell, chosen: Values | None, scores: Sequence[float], objective: str
) -> RangeCheck:
    """`scores` has each tried setting's validation score, or NaN if it failed or was pruned."""
    if chosen is None or len(scores) < 2:
        return RangeCheck(False, {})
    whole = not any(map(math.isnan, scores))
    if whole and max(scores) - min(scores) <= margin_of(objective, abs(max(scores))) / 2:
        return RangeCheck(True, {})
    fields = cell.schema.grid_fields
    edges = {name: edge_of(each, chosen[name], fields[name]) for name, each in cell.space.items()}
    return RangeCheck(False, {name: end for name, end in edges.items() if end})


def widened_grid(grid: Grid, checks: Iterable[tuple[Cell, RangeCheck]]) -> Grid:
    """Widen a range at each end where any cell's winner lies, and at both where a search is flat.

    It grows for all cells, to keep the search fair.
    """
    fields = grid.settings_schema.grid_fields
    ends: dict[str, set[End]] = defaultdict(set)
    for cell, check in checks:
        for name, end in check.edges.items():
            ends[name].add(end)
        for name, choices in cell.space.items() if check.flat else ():
            ends[name].update(open_ends(choices, fields[name]))
    wide = {n: widened(grid.search[n], own, fields[n]) for n, own in ends.items() if own}
    return grid.changed(search=grid.search | wide, narrow={n: grid.search[n] for n in wide})
