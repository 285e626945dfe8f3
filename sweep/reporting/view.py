"""How a report looks at the cells: which axes go down and across, and which one is compared."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from cgl.benchmarks.words import ReportWords
from cgl.common.errors import InputError
from cgl.common.phrases import listed, typed
from sweep.config.data_entry import DataEntry
from sweep.config.grid import Values
from sweep.config.presentation import FigureSpec, TableSpec
from sweep.reporting.options import Options
from sweep.reporting.words import axis
from sweep.storage.reader import CellResult, Stored


@dataclass(frozen=True)
class Group:
    """Cells that differ only along the compared axis."""

    labels: Values
    cells: list[CellResult]
    ranked: list[CellResult]  # those that can be the best

    @property
    def by_test_set(self) -> list[list[CellResult]]:
        """The ranked cells, divided so that those of one part were tested on the same samples."""
        parts: list[list[CellResult]] = []
        for cell in filter(lambda each: each.done, self.ranked):
            own = next((each for each in parts if all(map(cell.is_tested_like, each))), None)
            if own is None:
                parts.append(own := [])
            own.append(cell)
        return parts


@dataclass(frozen=True)
class View:
    """Every axis that varies is among `rows` or `columns`, so no table averages over one."""

    stored: Stored
    options: Options
    rows: list[str]
    columns: list[str]
    compare: str
    along: tuple[str, ...] = ()  # an axis that a figure has on its x axis, and no group names

    @classmethod
    def of(cls, stored: Stored, options: Options) -> Self:
        """Fill in what the user left open."""
        if both := set(options.rows) & set(options.columns):
            raise InputError(f"{min(both)} is in both --rows and --columns")
        methods = [cell for cell in stored.cells if not cell.is_reference]
        varying = [a for a in stored.axes if len({cell.labels[a] for cell in methods}) > 1]
        benchmark = stored.manifest.grid.words
        shown = {*varying, *benchmark.labelled, *options.named}
        shown |= {a for a in stored.axes if len({cell.labels[a] for cell in stored.cells}) > 1}
        implied = _implied_by_variants(stored) - set(options.named)
        shown, varying = shown - implied, [name for name in varying if name not in implied]
        free = [a for a in stored.axes if a in shown - {*options.rows, *options.columns}]
        method = "variant" if "strategy" in implied else "strategy"  # the axis of the methods
        free.sort(key=lambda name: (name == "gnn", name == method))
        beside = "variant" in varying and method == "strategy" and "gnn" not in varying
        usual = "strategy" if beside and not stored.manifest.grid.variants_name_data else "gnn"
        usual = benchmark.across or usual
        columns = list(options.columns) or [name for name in free if name == usual]
        rows = [name for name in free if name not in columns]
        rows.sort(key=lambda name: name in varying or name == method)
        rows += options.rows
        if options.compare == "dataset":
            raise InputError("--compare dataset: the seeds of different data do not form pairs")
        paired = [name for name in varying if name != "dataset"]
        compare = method if method in paired or not paired else paired[0]
        return cls(stored, options, rows, columns, options.compare or compare)

    def without(self, axis: str) -> Self:
        """For a figure along `axis`: each group then has several cells for each compared value."""
        rows, columns = ([a for a in each if a != axis] for each in (self.rows, self.columns))
        compare = self.method_axis if self.compare == axis else self.compare
        return replace(self, rows=rows, columns=columns, compare=compare, along=(axis,))

    @property
    def method_axis(self) -> str:
        """The axis whose values are the methods: the variants, where they set the strategy."""
        return "strategy" if "strategy" in self.axes or "variant" not in self.axes else "variant"

    @cached_property
    def words(self) -> ReportWords:
        """The metrics and words of its benchmark, for the cells of all its folders."""
        return self.stored.manifest.grid.words.among(self.used)

    @property
    def main(self) -> tuple[str, ...]:
        """The metrics that get tables of intervals and tests. The first stands for quality."""
        return self.words.main

    @property
    def benchmark_fields(self) -> list[Any]:
        """The benchmark's settings in each cell."""
        return [cell.settings.benchmark.fields for cell in self.cells]

    @property
    def datasets(self) -> dict[str, DataEntry]:
        """The data behind each value of `dataset`."""
        return self.stored.datasets

    @property
    def notes(self) -> list[str]:
        """What the user was told about the data."""
        return [note for each in self.stored.manifests.values() for note in each.notes]

    def was_noted(self, dataset: str, start: str) -> bool:
        """Whether a note on this dataset begins with these words."""
        for manifest in self.stored.manifests.values():
            if dataset in manifest.datasets:
                prefix = f"{dataset}: " if len(manifest.datasets) > 1 else ""
                return any(note.startswith(prefix + start) for note in manifest.notes)
        return False

    def stage_counts(self, dataset: str | None = None) -> str:
        """How many stages the sequences have, such as `10` or `5 or 10`."""
        cells = (cell for cell in self.cells if dataset in (None, cell.settings.benchmark.dataset))
        return listed([cell.stages for cell in cells if cell.stages] or ["some"], "or")

    @property
    def axes(self) -> list[str]:
        """The axes that name a cell, the compared one last."""
        return sorted([*self.rows, *self.columns], key=lambda name: name == self.compare)

    @cached_property
    def cells(self) -> list[CellResult]:
        """The cells in the order of `axes`."""
        return sorted(self.stored.cells, key=lambda cell: self.rank(cell.labels, self.axes))

    @property
    def methods(self) -> list[CellResult]:
        """The cells that are not reference rows."""
        return [cell for cell in self.cells if not cell.is_reference]

    @cached_property
    def levels(self) -> dict[str, list[Any]]:
        """The values of each axis, in the order of the user's tables, and else of the grid."""
        cells = sorted(self.stored.cells, key=lambda cell: cell.is_reference)
        levels = {a: list(dict.fromkeys(c.labels[a] for c in cells)) for a in self.stored.axes}
        for table in reversed(list(self.tables.values())):  # the first table's order wins
            for name, order in ((table.row_axis, table.rows), (table.across, table.columns)):
                places = {typed(value): place for place, value in enumerate(order)}
                levels.get(name, []).sort(key=lambda v: places.get(typed(v), len(places)))
        return levels

    @property
    def tables(self) -> Mapping[str, TableSpec]:
        """The tables that the user laid out."""
        given = self.options.tables
        return self.stored.manifest.grid.tables if given is None else given

    @property
    def figures(self) -> FigureSpec:
        """How the user wants the figures."""
        return self.options.figures or self.stored.manifest.grid.figures

    @cached_property
    def groups(self) -> list[Group]:
        """The cells, divided by all axes but the compared one."""
        others = self.axes[:-1]
        found = defaultdict(list)
        for cell in self.cells:
            found[tuple(cell.labels[name] for name in others)].append(cell)
        return [
            Group(dict(zip(others, key, strict=True)), cells, list(filter(self._is_ranked, cells)))
            for key, cells in found.items()
        ]

    def _is_ranked(self, cell: CellResult) -> bool:
        """A method with no GNN is not ranked along a GNN's field, where it would meet itself."""
        meets_itself = not cell.settings.has_gnn and self.compare in cell.plan.idle_fields
        return not (cell.is_reference or meets_itself)

    @cached_property
    def seeds(self) -> int:
        """How many seeds a whole cell has."""
        return max(len(cell.runs) for cell in self.cells)

    def rank(self, labels: Values, axes: Sequence[str]) -> tuple[int, ...]:
        """Sorts cells along these axes."""
        return tuple(self.levels[name].index(labels[name]) for name in axes)

    def named(self, cell: CellResult) -> Values:
        """The labels of a cell, in the order of `axes`."""
        return {name: cell.labels[name] for name in self.axes}

    def counterpart(self, cell: CellResult, strategy: str | None) -> CellResult | None:
        """The cell with this strategy that has the other labels and the data of `cell`.

        Of several, it is one that has a GNN just if `cell` has.
        """
        place = self.named(cell) | {self.method_axis: None}
        has_gnn = cell.settings.has_gnn
        for other in sorted(self.cells, key=lambda each: each.settings.has_gnn != has_gnn):
            if other.labels["strategy"] != strategy:
                continue
            same_data = other.settings.benchmark.values == cell.settings.benchmark.values
            same_place = self.named(other) | {self.method_axis: None} == place
            if same_place and (same_data or self.method_axis == "strategy"):
                return other
        return None

    def is_favoured(self, cell: CellResult) -> bool:
        """Whether it is told the test groups, and is compared with cells that are not."""
        if not cell.told_test_groups:
            return False
        group = next(each for each in self.groups if cell in each.cells)
        return not all(each.told_test_groups for each in group.ranked)

    def used(self, field: str, dataset: str | None = None) -> list[Any]:
        """The values that a field takes in the cells on which it bears, or in one dataset's."""
        cells = (cell for cell in self.cells if dataset in (None, cell.settings.benchmark.dataset))
        active = (cell.settings.active for cell in cells)
        return list(dict.fromkeys(each[field] for each in active if field in each))

    @property
    def other(self) -> str:
        """What a caption calls the members of a group."""
        plural = {"strategy": "strategies", "gnn": "GNNs", "variant": "variants"}
        return plural.get(self.compare, f"values of {self.compare}")

    @property
    def within(self) -> str:
        """What a caption calls a group."""
        names = (axis(name).text if name == "gnn" else name for name in self.axes[:-1])
        return f"the same {listed(names)}"


def _implied_by_variants(stored: Stored) -> set[str]:
    """The axes that a cell's variant decides. In a table they would leave most places empty."""
    if "variant" not in stored.axes:
        return set()
    variants = {cell.labels["variant"] for cell in stored.cells}
    implied = set()
    for name in {"strategy", "gnn", stored.manifest.grid.words.across} & set(stored.axes):
        pairs = {(cell.labels["variant"], cell.labels[name]) for cell in stored.cells}
        if len(pairs) == len(variants) and len({value for _, value in pairs}) > 1:
            implied.add(name)
    return implied
