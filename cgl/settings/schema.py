"""Resolves the flat names that users write into the typed parts of a trial's settings."""

import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from pydantic import create_model

from cgl import gnns
from cgl.api.network_settings import ModelSettings, NetworkSettings, TrainingSettings
from cgl.benchmarks.transactions.fields import implied_by_starts
from cgl.benchmarks.words import MetricWords, ReportWords
from cgl.common.checked import Checked
from cgl.common.errors import InputError, unknown
from cgl.settings.declaration import Declaration, Kind, Values, class_of
from cgl.settings.defaults import Defaults, current_defaults
from cgl.settings.estimators import GNN, estimator_named
from cgl.settings.memories import (
    EACH_ITS_OWN,
    FORMER_SIZES,
    deciding_names,
    memory_values,
    own_names,
)
from cgl.settings.names import flat_fields
from cgl.settings.parts import (
    BenchmarkSettings,
    PartSettings,
    StrategySettings,
    fields_of_other_tasks,
)
from cgl.settings.registry import built_in
from cgl.settings.trial import Settings
from cgl.tasks.known import TASKS

_Part = TypeVar("_Part", ModelSettings, TrainingSettings)


class Schema:
    """The fields that a grid can name. Get one from `schema_of`.

    Args:
        plugins: The grid's plug-ins, whose fields join the built-in ones.
        stored_defaults: Those of a results folder, which replace the defaults of this release.
    """

    def __init__(self, plugins: Sequence[Declaration], stored_defaults: Defaults | None) -> None:
        self._plugins, self._stored_defaults = plugins, stored_defaults
        self.parts = {(each.kind, each.name): each for each in [*built_in(), *plugins]}
        self.fields, self.taken_by_plugins = flat_fields(plugins)
        for name, count in Counter(self.names("gnn")).items():
            if count > 1:  # the engines would train the built-in one
                raise InputError(f"the name {name} is taken; give the plug-in another")
        #: With the names that set a field for one strategy alone, such as `gem.memory_budget`.
        self.grid_fields = self.fields | {
            name: self.fields[field]
            for part in self.parts.values()
            if part.kind == "strategy"
            for name, field in own_names(part).items()
        }
        definitions: Any = {name: spec.definition() for name, spec in self.grid_fields.items()}
        self._validator = create_model("Fields", __base__=Checked, **definitions)
        self._defaults: dict[str, tuple[Defaults, Defaults]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return schema_of, (self._plugins, self._stored_defaults)

    def names(self, kind: Kind) -> list[str]:
        """The values that the field `kind` can have."""
        declared = [name for of, name in self.parts if of == kind]
        return [*gnns.known(), *declared] if kind == "gnn" else declared

    def notes(self) -> list[str]:
        """A warning for each name that a plug-in has taken from a built-in part or field."""
        ours, found = {(each.kind, each.name) for each in built_in()}, []
        for part in self._plugins:
            if (part.kind, part.name) in ours:
                found.append(f"The plug-in {part.name} replaces the built-in {part.kind}.")
            found += [
                f"The plug-in {part.name} has a field {name}, so a value for {name} goes to the "
                "plug-in alone. The built-in field of that name keeps its default in every row."
                for name in part.fields
                if name in self.taken_by_plugins
            ]
        return found

    def parse_field(self, name: str, value: Any) -> Any:
        """`value` in the type of the field `name`, checked apart from all other fields."""
        return self._checked({name: value}).get(name, EACH_ITS_OWN)

    def unknown_field(self, name: str, others: Sequence[str] = ()) -> str:
        """The error for a name that is no field, and none of the `others`."""
        if name in FORMER_SIZES:
            return f"{name} has been renamed; write {FORMER_SIZES[name]}.memory_budget instead"
        return unknown(
            "field", name, [*(self.grid_fields if "." in name else self.fields), *others]
        )

    def parse(self, values: Mapping[str, Any]) -> Settings:
        """The settings that have these values, and the defaults elsewhere.

        Raises `InputError` for a wrong name or value, and for parts that do not fit together.
        """
        given = self._checked(values)
        name = given.get("benchmark", self.fields["benchmark"].default)
        resolver = _Resolver(self, self.parts["benchmark", name], given)
        settings = resolver.settings()
        settings.check()
        return settings

    def defaults(self, benchmark: str) -> Defaults:
        """Those of the built-in fields that are in force on this benchmark."""
        return self._both_defaults(benchmark)[1]

    def defaults_of(self, part: Declaration, benchmark: str) -> Values:
        """Those of one part. A default that a plug-in inherits moves with the built-in one."""
        current, in_force = (
            each.values | each.strategies.get(part.base or part.name, {})
            for each in self._both_defaults(benchmark)
        )
        own = part.defaults(self.parts["benchmark", benchmark].sample_kind)
        for name in own.keys() & current.keys():
            if own[name] == current[name] and self.is_built_in(name, part):
                own[name] = in_force[name]
        return own

    def is_built_in(self, name: str, part: Declaration) -> bool:
        """False for a plug-in's field that only happens to have a built-in field's name."""
        return not (part.is_plugin and name in self.taken_by_plugins)

    def foreign_fields(self, benchmark: str) -> set[str]:
        """The fields that have no meaning on this benchmark."""
        own = self.parts["benchmark", benchmark]
        foreign = self.fields_of_other_benchmarks(benchmark)
        foreign |= fields_of_other_tasks(own.task)
        for part in self.parts.values():
            foreign |= part.fields_of_other_tasks(own.sample_kind)
        return foreign - own.fields.keys() - self.taken_by_plugins

    def fields_of_other_benchmarks(self, benchmark: str) -> set[str]:
        """The names that other benchmarks declare, and this one does not."""
        benchmarks = (part for part in self.parts.values() if part.kind == "benchmark")
        names = {name for part in benchmarks for name in part.fields}
        return names - self.parts["benchmark", benchmark].fields.keys() - self.taken_by_plugins

    def report_words(self, benchmark: str, given: Mapping[str, Any]) -> ReportWords:
        """The metrics and words of a benchmark's report. They need no plug-in's code."""
        part = self.parts["benchmark", benchmark]
        if part.is_plugin:
            return (ReportWords if part.task.classifies else MetricWords)(part)
        return class_of(part).words_for(given)(part)

    def _both_defaults(self, benchmark: str) -> tuple[Defaults, Defaults]:
        """Those of this release, and those in force."""
        if benchmark not in self._defaults:
            current = current_defaults(self.parts["benchmark", benchmark])
            stored = self._stored_defaults or current
            values = {name: stored.values.get(name, now) for name, now in current.values.items()}
            strategies = {
                name: own | stored.strategies.get(name, {})
                for name, own in current.strategies.items()
            }
            in_force = Defaults(values=values, presets=stored.presets, strategies=strategies)
            self._defaults[benchmark] = current, in_force
        return self._defaults[benchmark]

    def _checked(self, values: Mapping[str, Any]) -> Values:
        if strange := [name for name in values if name not in self.grid_fields]:
            raise InputError(self.unknown_field(strange[0]))
        budget = None if "memory_budget" in self.taken_by_plugins else values.get("memory_budget")
        if budget in (-1, "-1"):
            raise InputError(
                "memory_budget cannot be -1. To leave each strategy its own budget, leave the "
                f'field out, or write "{EACH_ITS_OWN}" among its values'
            )
        if budget == EACH_ITS_OWN:
            values = {name: value for name, value in values.items() if name != "memory_budget"}
        checked = self._validator.parse(values)
        given = {name: getattr(checked, name) for name in values}
        kind: Kind
        for kind in ("benchmark", "strategy", "gnn"):
            if kind in given and given[kind] not in self.names(kind):
                raise InputError(unknown(kind, given[kind], self.names(kind)))
        if given.get("learner", GNN) != GNN and "learner" not in self.taken_by_plugins:
            estimator_named(given["learner"], self.parts)
        reader, readers = given.get("reader"), self.names("reader")
        if reader and not readers:
            raise InputError(f"unknown reader {reader!r}; name the plug-in that defines it")
        if reader and reader not in readers:
            raise InputError(unknown("reader", reader, readers))
        return given


class _Resolver:
    """Hands each of one trial's parts its values: those given, a preset's, or its defaults."""

    def __init__(self, schema: Schema, benchmark: Declaration, given: Values) -> None:
        self._schema, self._benchmark, self._given = schema, benchmark, given
        defaults = schema.defaults(benchmark.name)
        for_built_ins = {n: v for n, v in given.items() if n not in schema.taken_by_plugins}
        chosen = defaults.values | for_built_ins
        self._strategy = schema.parts["strategy", chosen["strategy"]]
        model = schema.parts.get(("gnn", chosen["gnn"]))
        if self._strategy.has_own_learner or chosen["learner"] != GNN:
            chosen["gnn"] = defaults.values["gnn"]  # so that it is one row beside every model
        elif model and model.is_plugin and model.sample_kinds:
            chosen["gnn"] = TASKS[model.sample_kinds[0]].models[0].name  # whose presets it takes
        self._set = defaults.under(chosen) | for_built_ins
        self._built_in = defaults.values | self._set

    def settings(self) -> Settings:
        values, parts = self._built_in, self._schema.parts
        strategy = StrategySettings(*self._resolved(self._strategy))
        learner = None
        if strategy.declared.has_own_learner:
            values |= {"learner": None}
        elif values["learner"] != GNN:
            learner = PartSettings(*self._resolved(estimator_named(values["learner"], parts)))
        if values["learner"] != GNN:
            values |= {"gnn": None, "engine": None}
        reader, plugin = (
            PartSettings(*self._resolved(parts[key])) if key in parts else None
            for key in (("reader", values["reader"]), ("gnn", values["gnn"]))
        )
        benchmark = BenchmarkSettings(*self._resolved(self._benchmark), values["dataset"], reader)
        _check_limits(benchmark)
        network = None
        if values["learner"] == GNN:
            model, training = _filled(ModelSettings, values), _filled(TrainingSettings, values)
            network = NetworkSettings(model, training, strategy.importance_nodes)
        flat = self._flat([benchmark, learner, strategy, reader, plugin])
        own = frozenset(deciding_names(self._strategy, self._set).values())
        return Settings(benchmark, strategy, network, learner, plugin, flat, self._schema, own)

    def _resolved(self, part: Declaration) -> tuple[Declaration, Values, Values]:
        """The part, the values of its fields, and those of them that are active."""
        values = self._schema.defaults_of(part, self._benchmark.name)
        if part.kind == "strategy":
            implied = memory_values(part, self._set)
            values |= {name: value for name, value in implied.items() if name in values}
        for name in values:
            source = self._set if self._schema.is_built_in(name, part) else self._given
            values[name] = source.get(name, values[name])
        if "stage_starts" in values and not part.is_plugin:
            values |= implied_by_starts(values)
        idle = part.unused(values | {"centres": self._strategy.centres})
        idle |= part.fields_of_other_tasks(self._benchmark.sample_kind)
        return part, values, {name: value for name, value in values.items() if name not in idle}

    def _flat(self, parts: list[PartSettings | None]) -> Values:
        schema, taken = self._schema, self._schema.taken_by_plugins
        values = dict(self._built_in)
        for name in taken | (schema.fields.keys() - values.keys()):
            values[name] = self._given.get(name, schema.fields[name].default)
        for part in filter(None, parts):
            own = part.declared.is_plugin
            values |= {n: value for n, value in part.values.items() if own or n not in taken}
        values["benchmark"] = self._benchmark.name
        others = schema.fields_of_other_benchmarks(self._benchmark.name)
        return {name: values[name] for name in schema.fields if name not in others}


def _filled(kind: type[_Part], values: Values) -> _Part:
    return kind.model_construct(**{name: values[name] for name in kind.model_fields})


def _check_limits(benchmark: BenchmarkSettings) -> None:
    """Benchmarks can share a field, and each allow only some of its values."""
    values = benchmark.values
    for name, spec in benchmark.declared.fields.items():
        if spec.choices and values[name] not in spec.choices:
            raise InputError(unknown(name, values[name], map(str, spec.choices)))
        for bound, limit in spec.bounds.items():
            if not getattr(operator, bound)(values[name], limit):
                raise InputError(f"{name} = {values[name]} is out of range for {benchmark.name}")
    if {"val_share", "test_share"} <= values.keys():
        held_out = values["val_share"] + values["test_share"]
        if held_out >= 1:
            raise InputError("val_share and test_share leave nothing to train on")


def schema_of(
    plugins: Sequence[Declaration] = (), stored_defaults: Defaults | None = None
) -> Schema:
    """The schema of a grid that has these plug-ins. Equal arguments give the same object."""
    texts = tuple(each.model_dump_json() for each in plugins)
    return _schema(texts, stored_defaults.model_dump_json() if stored_defaults else "")


@cache
def _schema(plugins: tuple[str, ...], defaults: str) -> Schema:
    declared = [Declaration.model_validate_json(text) for text in plugins]
    return Schema(declared, Defaults.model_validate_json(defaults) if defaults else None)


def parse_settings(values: Mapping[str, Any]) -> Settings:
    """The settings that these flat names give, with no plug-in and this release's defaults."""
    return schema_of().parse(values)
