"""A grid, and the cells that it spans. docs/grids.md describes the file."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import Field, TypeAdapter, ValidationError, field_validator, model_validator

from cgl.benchmarks.words import ReportWords
from cgl.common.checked import Checked
from cgl.common.errors import InputError, unknown
from cgl.common.phrases import listed
from cgl.settings import Schema, Settings, schema_of
from cgl.settings.declaration import Declaration
from cgl.settings.defaults import Defaults
from cgl.settings.identity import description
from sweep.config.dyglib import check_dyglib, follows_dyglib
from sweep.config.presentation import FigureSpec, TableSpec, parse_figures, parse_tables
from sweep.config.space import Range, Space, every_point, size

Values = dict[str, Any]

#: Seeds from here up drive the search. Those below confirm its winners, and so are always fresh.
FIRST_SEARCH_SEED = 10_000
MOST_TRIALS = 100_000
_BUDGET = 20
#: A race gives no setting more seeds than this.
MOST_SEARCH_SEEDS = 6
#: A race may cost this share of what its cell's search and `USUAL_SEEDS` seeds do. It does not
#: depend on `seeds`, so that adding seeds to a sweep changes no winner.
RACE_SHARE, USUAL_SEEDS = 0.5, 3


class Effort(Checked):
    """What every cell gets where a time limit leaves no room for the whole grid.

    It never includes what `--widen` has added.
    """

    settings: int  # the most that a search tries
    racing: bool
    seeds: int


@dataclass(frozen=True)
class Cell:
    """One entry of the tables: one value of each axis."""

    labels: Values  # the axes
    fields: Values  # all fields that the grid gives, the searched ones apart
    space: Space  # the searched fields that can change this cell's result
    schema: Schema
    #: What `space` was before `--widen`. The search goes through this one first.
    narrow: Space
    #: Whether tables show it beside the methods, and do not rank it among them.
    is_reference: bool = False

    @property
    def name(self) -> str:
        """Its labels in one word, such as `keep/kar/gcn`."""
        return "/".join(str(value) for value in self.labels.values() if value != "")

    def settings(self, point: Values) -> Settings:
        """The cell at one point of its space."""
        return self.schema.parse(self.fields | point)

    def corners(self) -> Iterator[Settings]:
        """The cell at each of its `corner_points`. Checks take these to stand for its space."""
        return map(self.settings, self.corner_points())

    def corner_points(self) -> Iterator[Values]:
        """The first point, each change of one field from it, and the last point."""
        ends = {name: _ends(each) for name, each in self.space.items()}
        first = {name: values[0] for name, values in ends.items()}
        yield first
        for name, values in ends.items():
            yield from (first | {name: value} for value in values[1:])
        yield {name: values[-1] for name, values in ends.items()}

    @cached_property
    def idle_fields(self) -> set[str]:
        """The fields that have no effect at any point of its space."""
        return set.intersection(*(each.idle_fields() for each in self.corners()))

    @property
    def points(self) -> float:
        """How many points its space has."""
        return size(self.space)


class Grid(Checked):
    """What to run. Each field is fixed, an axis, searched, or at its default.

    Keys:
        description: A line that says what the grid is for.
        seeds: The number of seeds that the tables average over.
        references: `true` adds the benchmark's reference rows, and a list of strategies adds those
            as reference rows. A reference row is compared with the methods, and is never ranked.
        sampler: How the search proposes settings. `grid` tries every combination of the listed
            values. `gp`, Optuna's `tpe` and `random` can also draw from ranges. A grid that has a
            range or a `budget` gets `gp` by default.
        budget: The number of settings that a sampler other than `grid` tries in each cell. With
            `gp` it is 20 by default.
        search_seeds: The number of seeds on which the search runs every setting.
        racing: Whether the settings that could still be the best get further seeds. Without it,
            the best mean over the `search_seeds` wins. It is on, unless the results folder began
            without it.
        search_strengths: Whether a grid that searches at all also searches the ranges that its
            strategies declare, for the fields that it does not name. It is on, unless the results
            folder began without it.
        objective: The metric by which the search judges a setting on validation data. It can be any
            of the benchmark's but FWT. The default is ACC, NEXT under the protocol `future`, MRR
            on links, AP under the protocol `dyglib`, and ROC-AUC in the scenario `labels`.
        pruner: With `halving`, the search stops hopeless trials early.
        prune_after: The first stage after which it judges them.
        plugins: The plug-ins to load, as files beside the grid or as modules.
        fixed: The fields that have one value.
        axes: The fields whose listed values are compared.
        search: The fields that are searched, each over a list or a range with `low`, `high` and
            `log`.
        variants: One more axis, each of whose values has a name and sets several fields. If all of
            them set `dataset`, each runs on data of its own.
        tables: The user's own tables, each as `[tables.NAME]`.
        figures: What all figures have in common.
    """

    description: str = ""
    revision: int = 1  # of a built-in grid. A folder that an earlier one began is not continued
    seeds: int = Field(5, ge=1, le=FIRST_SEARCH_SEED)
    references: bool | list[str] = False
    sampler: Literal["grid", "gp", "tpe", "random"] = "grid"
    budget: int | None = Field(None, ge=1)
    search_seeds: int = Field(1, ge=1)
    racing: bool | None = None
    search_strengths: bool | None = None
    objective: str = ""  # any of the benchmark's metrics. By default ACC, or the first main one
    pruner: Literal["none", "halving"] = "none"
    prune_after: int = Field(2, ge=1)  # the first stage after which a trial can be pruned
    fixed: Values = Field(default_factory=dict)
    axes: dict[str, list[Any]] = Field(default_factory=dict)
    variants: dict[str, Values] = Field(default_factory=dict)
    search: Space = Field(default_factory=dict)
    tables: dict[str, TableSpec] = Field(default_factory=dict)
    figures: FigureSpec = FigureSpec()
    plugins: list[Declaration] = Field(default_factory=list)  # a file names their code instead

    # A manifest records the keys below, and no grid file may give them.
    #: By dataset, the fields that its data decide unless the grid does.
    defaults: dict[str, Values] = Field(default_factory=dict)
    #: The defaults that a results folder began with, in place of this release's.
    field_defaults: Defaults | None = None
    #: Warnings for the user about what the grid asked for.
    notes: list[str] = Field(default_factory=list)
    #: The fields that are under `search` because strategies declare them.
    strengths: list[str] = Field(default_factory=list)
    #: What the fields under `search` were before `--widen` changed them.
    narrow: Space = Field(default_factory=dict)
    #: Set where `--time-limit` has cut the grid down.
    effort: Effort | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_default_sampler(cls, given: Values) -> Values:
        search = given.get("search")
        choices = search.values() if isinstance(search, dict) else ()
        if given.get("budget") or any(isinstance(each, Range | dict) for each in choices):
            given = {"sampler": "gp"} | given
        if given.get("sampler") == "gp" and given.get("budget") is None:
            given = given | {"budget": _BUDGET}
        return given

    @field_validator("references", mode="plain")
    @classmethod
    def _flag_or_names(cls, given: Any) -> bool | list[str]:
        try:
            return TypeAdapter(bool | list[str]).validate_python(given)
        except ValidationError:
            if isinstance(given, str):
                return [given]
            raise ValueError("references takes true, false or a list of strategies") from None

    @field_validator("tables", "figures", mode="before")
    @classmethod
    def _presentation(cls, given: Any, info: Any) -> Any:
        return (parse_tables if info.field_name == "tables" else parse_figures)(given)

    @cached_property
    def settings_schema(self) -> Schema:
        """The fields that it can name."""
        return schema_of(self.plugins, self.field_defaults)

    def changed(self, **values: Any) -> "Grid":
        """The same grid, with other values for these keys."""
        return Grid.parse(self.model_dump() | values)

    def before_widening(self) -> "Grid":
        """The grid as it was asked for, with neither wider ranges nor a time limit's cuts."""
        return self.changed(search=self.search | self.narrow, narrow={}, effort=None)

    @property
    def races(self) -> bool:
        """Whether its searches end in a race."""
        has_time = self.effort is None or self.effort.racing
        return self.racing is not False and has_time and self.search_seeds < MOST_SEARCH_SEEDS

    @property
    def seeds_to_run(self) -> int:
        """`seeds`, or as many of them as a time limit has left."""
        return self.effort.seeds if self.effort else self.seeds

    @property
    def benchmark(self) -> str:
        """The one benchmark of all its cells."""
        return self.fixed.get("benchmark", self.settings_schema.fields["benchmark"].default)

    @cached_property
    def words(self) -> ReportWords:
        """The metrics and words of its benchmark's report."""
        return self.settings_schema.report_words(self.benchmark, self.fixed).among(self._values_of)

    def _values_of(self, field: str) -> list[Any]:
        """Those that the grid or the data give a field, with `None` where neither does."""
        if field in self.axes:
            return self.axes[field]
        searched = _ends(self.search[field]) if field in self.search else []
        return searched or [
            (self.defaults.get(dataset, {}) | self.fixed | variant).get(field)
            for variant in self.variants.values() or [{}]
            for dataset in ([variant["dataset"]] if "dataset" in variant else self.datasets)
        ]

    @property
    def reference_names(self) -> list[str]:
        """The strategies that `references` adds."""
        if isinstance(self.references, list):
            return self.references
        return list(self.words.references) if self.references else []

    @property
    def datasets(self) -> list[str]:
        """The values of `dataset`."""
        named = ((self.fixed | each).get("dataset", "") for each in self.variants.values() or [{}])
        return self.axes.get("dataset", list(dict.fromkeys(named)))

    @property
    def variants_name_data(self) -> bool:
        """Whether its variants set `dataset`, so that their seeds need not form pairs."""
        return any("dataset" in each for each in self.variants.values())

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        varied = {name for fields in self.variants.values() for name in fields}
        roles = {"axes": set(self.axes), "search": set(self.search)}
        for name in itertools.chain(self.fixed, varied, *roles.values()):
            if name not in self.settings_schema.grid_fields:
                raise ValueError(self.settings_schema.unknown_field(name))
            if name in self.settings_schema.foreign_fields(self.benchmark):
                raise ValueError(f"{name} has no meaning where benchmark = {self.benchmark}")
        if "benchmark" in varied.union(*roles.values()):
            raise ValueError("benchmark takes one value, under [fixed]: their tables do not mix")
        if "reader" in varied.union(*roles.values()):
            raise ValueError("reader takes one value, under [fixed]")
        if "online" in roles["search"] and self.fixed.get("protocol") == "dyglib":
            raise ValueError("online cannot be searched, since tables mark the rows that have it")
        if "dataset" in roles["search"]:
            raise ValueError("dataset belongs under [fixed], [axes] or [variants]")
        if "dataset" in varied and not all(each.get("dataset") for each in self.variants.values()):
            raise ValueError("if one variant names a dataset, every variant must")
        if "" in self.axes.get("dataset", ()):
            raise ValueError("dataset lists an empty name")
        if both := varied & roles["axes"]:
            raise ValueError(f"{min(both)} is an axis, so a variant cannot set it too")
        roles["fixed"] = set(self.fixed)
        for (one, names), (other, more) in itertools.combinations(roles.items(), 2):
            if both := names & more:
                raise ValueError(f"{min(both)} is under both {one} and {other}")
        if not self.objective:
            object.__setattr__(self, "objective", self._default_objective())
        if self.objective and self.objective not in self.words.metrics:
            raise ValueError(unknown("objective", self.objective, self.words.metrics))
        strategies = self.settings_schema.names("strategy")
        for name in self.reference_names:
            if name not in strategies:
                raise ValueError(f"references: {unknown('strategy', name, strategies)}")
        ranged = [name for name, each in self.search.items() if isinstance(each, Range)]
        if self.sampler == "grid" and ranged:
            raise ValueError(f"{ranged[0]} is a range: list its values, or use the sampler gp")
        if (self.sampler == "grid") != (self.budget is None):
            raise ValueError("the samplers tpe and random need a budget, and grid takes none")
        return self

    def _default_objective(self) -> str:
        """It is empty until the data are read, if they decide it."""
        if "ACC" not in self.words.metrics:
            return self.words.main[0]
        objectives = self.words.objectives
        if len(objectives) > 1 and self.search:
            raise ValueError(
                f"some cells are judged by {listed(objectives, 'and others by')}, and a search has "
                "one objective; run them as separate sweeps, or name the objective"
            )
        return objectives[0] if objectives else ""

    @cached_property
    def cells(self) -> list[Cell]:
        """Every combination of the axes. Raises `InputError` if one of them cannot run."""
        axes = ({"variant": list(self.variants)} if self.variants else {}) | self.axes
        _check_size(math.prod(map(len, axes.values())) * self.seeds)
        combinations = every_point(axes)
        cells = list(map(self._cell, combinations))
        for name in self.reference_names:
            cells += self._reference_cells(name, combinations)
        cells = list({repr(cell.labels): cell for cell in cells}.values())
        _check_size(sum(map(self.trials, cells)))
        return cells

    def corners(self) -> Iterator[Settings]:
        """The corners of all its cells."""
        return (each for cell in self.cells for each in cell.corners())

    @property
    def named_fields(self) -> set[str]:
        """The fields that it fixes, compares or searches."""
        return {*self.fixed, *self.axes, *self.search}.union(*self.variants.values())

    def unread_fields(self) -> set[str]:
        """The fields that cannot change the result of any of its cells."""
        return set.intersection(*(cell.idle_fields for cell in self.cells))

    def passes(self, cell: Cell) -> list[tuple[Space, int]]:
        """The spaces that the cell's search goes through, each with the number of its new points.

        A widened space gets half of the budget once more.
        """
        if cell.points == 1:
            return []
        budget, narrow = self.budget or math.inf, size(cell.narrow)
        first = min(narrow, budget, self.effort.settings if self.effort else math.inf)
        if cell.narrow == cell.space:
            return [(cell.narrow, int(first))]
        gained = math.inf if cell.points == math.inf else cell.points - narrow
        return [(cell.narrow, int(first)), (cell.space, math.ceil(min(gained, budget / 2)))]

    def tries(self, cell: Cell) -> int:
        """How many points of the cell's space the search tries."""
        return sum(count for _, count in self.passes(cell))

    def race_trials(self, tried: int) -> int:
        """The most trials that a race may add to a search of so many new points."""
        return int(RACE_SHARE * (tried * self.search_seeds + USUAL_SEEDS)) if self.races else 0

    def trials(self, cell: Cell) -> int:
        """The most trials that the cell takes, search and confirmation together."""
        seeds = self.seeds_to_run
        each = (n * self.search_seeds + self.race_trials(n) + seeds for _, n in self.passes(cell))
        return sum(each) or seeds

    def _reference_cells(self, name: str, combinations: list[Values]) -> list[Cell]:
        """A reference row beside each cell. Where the variants are the methods, it is one more."""
        distinct = {
            repr(values): values for values in (c | {"strategy": name} for c in combinations)
        }
        cells = list(map(self._cell, distinct.values()))
        if not self.variants or "strategy" in self.axes:
            return cells
        # Variants that shape the data in one way share a reference, which the first of them names.
        firsts: dict[str, str] = {}
        for variant in self.variants:
            own = (cell for cell in cells if cell.labels["variant"] == variant)
            firsts.setdefault(repr([list(map(description, c.corners())) for c in own]), variant)
        if len(firsts) > 1 and not any("strategy" in each for each in self.variants.values()):
            return cells
        label = f"{name} (reference)" if name in self.variants else name
        labels = {
            each: f"{name} ({each})" if len(firsts) > 1 else label for each in firsts.values()
        }
        return [
            replace(cell, labels=cell.labels | {"variant": labels[cell.labels["variant"]]})
            for cell in cells
            if cell.labels["variant"] in labels
        ]

    def _cell(self, values: Values) -> Cell:
        variant = {"variant": values["variant"]} if self.variants else {}
        fields = self.fixed | self.variants.get(variant.get("variant", ""), {})
        fields |= {name: value for name, value in values.items() if name != "variant"}
        space = {name: each for name, each in self.search.items() if name not in fields}
        own = self.defaults.get(fields.get("dataset", ""), {})
        fields = {name: value for name, value in own.items() if name not in space} | fields
        replaced = {"stages", "partition"} & {*self.axes, *space}
        if replaced and (fields.get("stage_starts") or "stage_starts" in space):
            raise InputError(
                f"stage_starts takes the place of {min(replaced)}, so that cannot vary"
            )
        corners = list(Cell({}, fields, space, self.settings_schema, space).corners())
        if others := [each.words for each in corners if type(each.words) is not type(self.words)]:
            apart = others[0].separate_protocol or self.words.separate_protocol
            raise InputError(
                f"the protocol {apart} belongs under [fixed]: its tables mix with no other"
            )
        for each in filter(follows_dyglib, corners):
            check_dyglib(each)
        built_in = [each.benchmark for each in corners if not each.benchmark.declared.is_plugin]
        searched = [each.active.get("search_stages", math.inf) for each in built_in]
        least = self.words.first_scored + self.objective.endswith(("AUT", "BWT"))
        if space and min(searched, default=math.inf) < least:
            raise InputError(f"a search by {self.objective} needs search_stages = {least} or more")
        one_stage = any(each.values.get("stages") == 1 for each in built_in)
        if self.objective.endswith(("BWT", "FM", "MaxF")) and space and one_stage:
            raise InputError(f"the objective {self.objective} needs two stages or more")
        idle = set.intersection(*(each.idle_fields() for each in corners))
        space = {name: each for name, each in space.items() if name not in idle}
        labels = variant | {name: values[name] for name in self.axes}
        defaults = self.settings_schema.defaults(self.benchmark).values
        for name in self.words.labelled:
            default = "searched" if name in self.search else defaults[name]
            labels[name] = fields.get(name, default)
        narrow = {name: self.narrow.get(name, each) for name, each in space.items()}
        is_reference = all(self._is_reference(each.strategy.declared) for each in corners)
        space = narrow if self.effort else space
        return Cell(labels, fields, space, self.settings_schema, narrow, is_reference)

    def _is_reference(self, strategy: Declaration) -> bool:
        """A rule and a built-in estimator always are. Any other strategy is if it is named."""
        is_rule = "fixed_logits" in strategy.hooks
        is_built_in_estimator = "make_estimator" in strategy.hooks and not strategy.is_plugin
        return is_rule or is_built_in_estimator or strategy.name in self.reference_names


def _check_size(trials: int) -> None:
    if trials > MOST_TRIALS:
        raise InputError(f"the grid has more than the limit of {MOST_TRIALS:,} trials")


def _ends(choices: list[Any] | Range) -> list[Any]:
    return choices if isinstance(choices, list) else [choices.low, choices.high]
