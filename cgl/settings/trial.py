"""All that a trial depends on, apart from its data and its seed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from cgl import gnns
from cgl.api.datasets import Scope
from cgl.api.strategy import TORCH_HOOKS
from cgl.api.words import ReportWords
from cgl.common.errors import InputError
from cgl.common.phrases import typed
from cgl.settings.declaration import Declaration, Kind, Values
from cgl.settings.parts import (
    SAMPLING_FIELDS,
    BenchmarkSettings,
    ModelSettings,
    PartSettings,
    StrategySettings,
    TrainingSettings,
    fields_of_other_samples,
)

if TYPE_CHECKING:
    from cgl.settings.schema import Schema


class ModelAndTraining(NamedTuple):
    """The two parts that a reference row does not have."""

    model: ModelSettings
    training: TrainingSettings


@dataclass(frozen=True, eq=False)
class Settings:
    """A `Schema` makes it from flat names. `settled` then fixes the engine and the device."""

    benchmark: BenchmarkSettings
    strategy: StrategySettings
    network: ModelAndTraining | None  # None for a reference row
    model_plugin: PartSettings | None  # if `model.gnn` names one
    #: The same values by the names that users write, for stored rows and for reports.
    flat: Values
    schema: Schema
    #: The names such as `gem.memory_budget` that gave its strategy a value.
    own_names: frozenset[str] = frozenset()
    on_gpu: bool | None = None  # None until it is settled

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.schema, self.flat, self.on_gpu)

    @property
    def model(self) -> ModelSettings:
        """Raises `AttributeError` for a reference row."""
        return self._network.model

    @property
    def training(self) -> TrainingSettings:
        """Raises `AttributeError` for a reference row."""
        return self._network.training

    @property
    def has_gnn(self) -> bool:
        """Whether a GNN learns, and not an estimator or a rule."""
        return self.network is not None

    @property
    def engine(self) -> str | None:
        """What trains its GNN. A reference row has none."""
        return self.network.training.engine if self.network else None

    @property
    def on_torch(self) -> bool:
        """Whether it has one of the engines that can use a GPU."""
        return bool(self.network and self.training.on_torch)

    @property
    def _network(self) -> ModelAndTraining:
        if self.network is None:
            raise AttributeError(f"the reference row {self.strategy.name} trains no GNN")
        return self.network

    def changed(self, **values: Any) -> Settings:
        """The same with other values for these flat names."""
        return _restored(self.schema, self.flat | values, self.on_gpu)

    def check(self) -> None:
        """Raise `InputError` unless the parts fit together."""
        strategy, shares_graph = self.strategy, self.benchmark.shares_graph
        if strategy.declared.needs_shared_graph and not shares_graph:
            raise InputError(
                f"{strategy.name} cannot run on the {self.benchmark.name} benchmark: "
                f"{strategy.declared.needs_shared_graph}"
            )
        kinds, kind = strategy.declared.sample_kinds, self.benchmark.declared.sample_kind
        kinds = kinds or ["node"] * bool(strategy.declared.needs_shared_graph)
        if kinds and kind not in kinds:
            raise InputError(
                f"{strategy.name} takes samples of the kind {' or '.join(kinds)}, and those of "
                f"the {self.benchmark.name} benchmark are of the kind {kind}"
            )
        if not self.benchmark.declared.is_plugin:
            self.benchmark.code.check(self.benchmark.values, strategy.declared.hooks)
        if strategy.is_reference:
            return
        if self.training.patience and not self.training.best_epoch:
            raise InputError("patience counts the epochs since the best one: set best_epoch = true")
        gnn, engine = self.model.gnn, self.training.engine
        in_force = self.benchmark.built_in_fields.keys() & self.benchmark.active.keys()
        if self.training.best_epoch and "search_stages" in in_force:
            raise InputError(
                "best_epoch needs validation samples of the stage that trains, and a protocol that "
                "tests on the future holds none out; search epochs instead"
            )
        if self.model_plugin and not self.model_plugin.declared.encodes:
            remedy = "give it a forward(x, edge_index) that returns node embeddings"
            if shares_graph:
                raise InputError(f"{gnn} classifies graphs, so it cannot run on {kind}s; {remedy}")
            if "extra_inputs" in strategy.declared.hooks:
                raise InputError(f"{gnn} cannot take the inputs of {strategy.name}; {remedy}")
        if engine in ("compiled", "graphed") and self.needs_torch:
            raise InputError(f"{self.needs_torch}: use engine=torch or auto")
        if engine == "graphed" and shares_graph:
            raise InputError("graphed serves subgraphs alone: use engine=torch or auto")

    @property
    def gnn(self) -> gnns.GNN | None:
        """The built-in GNN that `model.gnn` names, if it names one."""
        return gnns.known().get(self.model.gnn)

    @property
    def needs_torch(self) -> str:
        """Why the compiled kernels cannot serve, or nothing if they can."""
        if not self.gnn:
            return f"{self.model.gnn} has no compiled kernel"
        strategy, hooks = self.strategy, set(self.strategy.declared.hooks)
        if self.benchmark.samples_are_nodes:
            hooks.discard("extra_inputs")
            if self.model.gnn in strategy.declared.resizes:
                hooks.discard("prepare_model")
        reasons = [f"{strategy.name} {does}" for hook, does in TORCH_HOOKS.items() if hook in hooks]
        for name in strategy.declared.torch_fields:
            if strategy.values[name]:
                reasons.append(f"{name} = {strategy.values[name]} needs autograd")
        for name in ("optimiser", "schedule"):
            default = TrainingSettings.model_fields[name].default
            if (value := self.active_training.get(name, default)) != default:
                reasons.append(f"the compiled kernels do not have {name} = {typed(value)}")
        return reasons[0] if reasons else ""

    def settled(self, gpu: bool = False) -> Self:
        """Decide `engine=auto` and the device. Raises `InputError` if the engine cannot serve.

        Args:
            gpu: Whether to train on a GPU. The compiled kernels and reference rows never do.
        """
        if self.strategy.is_reference:
            return replace(self, on_gpu=False)
        self.check()
        training = self.training
        if training.engine == "auto":
            engine = "torch" if gpu or self.needs_torch else "compiled"
            training = training.model_copy(update={"engine": engine})
        flat = self.flat | {"engine": training.engine}
        network = ModelAndTraining(self.model, training)
        return replace(self, network=network, flat=flat, on_gpu=gpu and training.on_torch)

    @property
    def engine_reason(self) -> str:
        """Why a settled trial has its engine."""
        if self.strategy.is_reference:
            return "a reference row has no GNN"
        if self.training.engine == "compiled":
            parts = ["the compiled kernels serve this GNN and strategy"]
            if self.strategy.declared.is_plugin and "lesson" in self.strategy.declared.hooks:
                parts.append("a stage whose Lesson needs autograd trains in torch")
            if self.active_training.get("sample_above"):
                parts.append("torch scores a graph of more edges than sample_above")
            return "; ".join(parts)
        for_gpu = self.on_gpu and self.training.engine == "torch"
        return self.needs_torch or (
            "it ran on a GPU" if for_gpu else "the field engine asks for it"
        )

    @property
    def words(self) -> ReportWords:
        """The metrics and words of a report on it."""
        return self.schema.report_words(self.benchmark.name, self.benchmark.values)

    @property
    def scope(self) -> Scope:
        """Which samples each stage offers."""
        return self.benchmark.scope(self.strategy.declared.centres)

    @property
    def declared_parts(self) -> list[PartSettings]:
        """Those of its parts that declare fields of their own."""
        parts = self.benchmark, self.benchmark.reader, self.strategy, self.model_plugin
        return [part for part in parts if part]

    @property
    def plugins(self) -> dict[Kind, Declaration]:
        """The plug-ins that it uses, by the field that names them."""
        declared = (part.declared for part in self.declared_parts)
        return {each.kind: each for each in declared if each.is_plugin}

    @property
    def has_plugin_learner(self) -> bool:
        """Whether its strategy or its model is a plug-in, whose code sees held-out samples."""
        return self.strategy.declared.is_plugin or self.model_plugin is not None

    @cached_property
    def active_model(self) -> Values:
        """The model's fields that can change this trial's result."""
        if self.strategy.is_reference:
            return {}
        idle = fields_of_other_samples(self.benchmark.declared.sample_kind)
        if self.model_plugin:
            idle.add("headless")
        elif not (self.gnn and self.gnn.has_attention):
            idle.add("heads")
        return self.model.model_dump(exclude=idle | self.strategy.unused)

    @cached_property
    def active_training(self) -> Values:
        """The training's fields that can change this trial's result."""
        if self.strategy.is_reference:
            return {}
        idle = fields_of_other_samples(self.benchmark.declared.sample_kind)
        if not self.training.sample_above:
            idle |= SAMPLING_FIELDS
        if self.on_gpu is False or self.training.engine == "compiled":
            idle.add("deterministic")
        hooks = self.strategy.declared.hooks
        if "make_optimiser" in hooks:
            idle.add("optimiser")
        if "make_optimiser" in hooks or self.training.optimiser != "sgd":
            idle.add("momentum")
        if "make_schedule" in hooks:
            idle.add("schedule")
        return self.training.model_dump(exclude=idle | self.strategy.unused)

    @cached_property
    def active(self) -> Values:
        """By flat name, the fields that can change this trial's result."""
        taken = self.schema.taken_by_plugins
        names = {"benchmark", "dataset", "reader", "strategy"}
        names |= {*self.active_model, *self.active_training} - taken
        for part in self.declared_parts:
            names |= part.active.keys() - (set() if part.declared.is_plugin else taken)
        return {name: value for name, value in self.flat.items() if name in names}

    def idle_fields(self) -> set[str]:
        """The flat names that have no effect on this trial's result, given its other fields."""
        return self.schema.grid_fields.keys() - self.active.keys() - self.own_names

    def make(self, part: PartSettings, *arguments: Any) -> Any:
        """A new object of its strategy or plug-in model. It sees what the trial's id covers."""
        hidden = {"dataset", *self.benchmark.declared.shorthands}
        others = self.active_model | self.active_training | self.active
        shown = {name: value for name, value in others.items() if name not in hidden}
        return part.code(part.visible(shown), *arguments)


def _restored(schema: Schema, flat: Values, on_gpu: bool | None) -> Settings:
    given = {name: value for name, value in flat.items() if value is not None}
    return replace(schema.parse(given), on_gpu=on_gpu)
