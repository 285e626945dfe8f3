"""All that a trial depends on, apart from its data and its seed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

from cgl import gnns
from cgl.api.network_settings import (
    SAMPLING_FIELDS,
    ModelSettings,
    NetworkSettings,
    TrainingSettings,
)
from cgl.api.strategy import TORCH_HOOKS
from cgl.benchmarks.words import ReportWords
from cgl.common.errors import InputError
from cgl.common.phrases import typed
from cgl.settings.declaration import Declaration, FieldSpec, Values
from cgl.settings.defaults import Defaults
from cgl.settings.estimators import check_strategy_of_estimator
from cgl.settings.parts import BenchmarkSettings, PartSettings, StrategySettings
from cgl.tasks.base import Task
from cgl.tasks.dataset import Scope
from cgl.tasks.known import TASKS


class FieldNames(Protocol):
    """What settings need of the `Schema` that made them."""

    fields: dict[str, FieldSpec]
    grid_fields: dict[str, FieldSpec]
    taken_by_plugins: set[str]

    def parse(self, values: Mapping[str, Any]) -> Settings: ...

    def defaults(self, benchmark: str) -> Defaults: ...

    def report_words(self, benchmark: str, given: Mapping[str, Any]) -> ReportWords: ...


@dataclass(frozen=True, eq=False)
class Settings:
    """A `Schema` makes it from flat names. `settled` then fixes the engine and the device."""

    benchmark: BenchmarkSettings
    strategy: StrategySettings
    network: NetworkSettings | None  # None unless a GNN learns
    learner: PartSettings | None  # if the field of this name chooses an estimator
    model_plugin: PartSettings | None  # if `model.gnn` names a plug-in, or a task's own model
    #: The same values by the names that users write, for stored rows and for reports.
    flat: Values
    schema: FieldNames
    #: The names such as `gem.memory_budget` that gave its strategy a value.
    own_names: frozenset[str] = frozenset()
    on_gpu: bool | None = None  # None until it is settled

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.schema, self.flat, self.on_gpu)

    @property
    def model(self) -> ModelSettings:
        """Raises `AttributeError` unless it has a GNN."""
        return self._network.model

    @property
    def training(self) -> TrainingSettings:
        """Raises `AttributeError` unless it has a GNN."""
        return self._network.training

    @property
    def has_gnn(self) -> bool:
        """Whether a GNN learns, and not an estimator or a rule."""
        return self.network is not None

    @property
    def engine(self) -> str | None:
        """What trains its GNN, if it has one."""
        return self.network.training.engine if self.network else None

    @property
    def on_torch(self) -> bool:
        """Whether it has one of the engines that can use a GPU."""
        return bool(self.network and self.training.on_torch)

    @property
    def _network(self) -> NetworkSettings:
        if self.network is None:
            raise AttributeError(f"this trial of {self.strategy.name} trains no GNN")
        return self.network

    @property
    def task(self) -> Task:
        """The code of its kind of prediction. A plug-in must have been loaded in this process."""
        benchmark = self.benchmark
        own = benchmark.declared.own_task
        return (benchmark.code.sample_kind if own else TASKS[benchmark.task.name])()

    def with_training(self, training: TrainingSettings) -> Self:
        """The same with these fields of the training. The flat names stay as they are."""
        return replace(self, network=self._network._replace(training=training))

    def changed(self, **values: Any) -> Settings:
        """The same with other values for these flat names."""
        return _restored(self.schema, self.flat | values, self.on_gpu)

    def check(self) -> None:
        """Raise `InputError` unless the parts fit together."""
        strategy, task = self.strategy, self.benchmark.task
        if strategy.declared.needs_shared_graph and not task.shares_graph:
            raise InputError(
                f"{strategy.name} cannot run on the {self.benchmark.name} benchmark: "
                f"{strategy.declared.needs_shared_graph}"
            )
        for part in (each.declared for each in (strategy, self.learner, self.model_plugin) if each):
            kinds = part.sample_kinds or ["node"] * bool(part.needs_shared_graph)
            if kinds and task.name not in kinds:
                raise InputError(
                    f"{part.name} takes samples of the kind {' or '.join(kinds)}, and those of "
                    f"the {self.benchmark.name} benchmark are of the kind {task.name}"
                )
        if not self.benchmark.declared.is_plugin:
            self.benchmark.code.check(self.benchmark.values, strategy.declared.hooks)
        if self.learner:
            check_strategy_of_estimator(strategy.declared, self.learner.name)
        if not self.has_gnn:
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
        own = self.model_plugin.declared if self.model_plugin else None
        if own and not (own.encodes or own.sample_kinds):
            remedy = "give it a forward(x, edge_index) that returns node embeddings"
            if task.shares_graph:
                raise InputError(
                    f"{gnn} classifies graphs, so it cannot run on {task.name}s; {remedy}"
                )
            if "extra_inputs" in strategy.declared.hooks:
                raise InputError(f"{gnn} cannot take the inputs of {strategy.name}; {remedy}")
        if self.gnn and gnn not in gnns.taking(task.name):
            raise InputError(
                f"{gnn} takes samples of the kind {' or '.join(self.gnn.sample_kinds)}, and those "
                f"of the {self.benchmark.name} benchmark are of the kind {task.name}"
            )
        if engine not in ("auto", *task.engines):
            raise InputError(f"{engine} does not serve {task.name}s: use engine=torch or auto")
        if engine in ("compiled", "graphed") and self.needs_torch:
            raise InputError(f"{self.needs_torch}: use engine=torch or auto")

    @property
    def gnn(self) -> gnns.GNN | None:
        """The built-in GNN that `model.gnn` names, if it names one."""
        return gnns.known().get(self.model.gnn)

    @property
    def reads_edge_features(self) -> bool:
        """Whether its model takes those of small graphs on the edges, and not only as sums."""
        model = self.model_plugin.declared if self.model_plugin else self.has_gnn and self.gnn
        return bool(model and model.reads_edge_features)

    @property
    def needs_torch(self) -> str:
        """Why the compiled kernels cannot serve, or nothing if they can."""
        if not self.gnn:
            return f"{self.model.gnn} has no compiled kernel"
        strategy, task = self.strategy, self.benchmark.task
        if "compiled" not in task.engines:
            return f"no compiled kernel serves samples of the kind {task.name}"
        served = set(task.compiled_hooks)
        if self.model.gnn not in strategy.declared.resizes:
            served.discard("prepare_model")
        hooks = set(strategy.declared.hooks) - served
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
            gpu: Whether to train on a GPU. The compiled kernels, estimators and rules never do.
        """
        if not self.has_gnn:
            return replace(self, on_gpu=False)
        self.check()
        training = self.training
        if training.engine == "auto":
            engine = "torch" if gpu or self.needs_torch else "compiled"
            training = training.model_copy(update={"engine": engine})
        flat = self.flat | {"engine": training.engine}
        return replace(self.with_training(training), flat=flat, on_gpu=gpu and training.on_torch)

    @property
    def engine_reason(self) -> str:
        """Why a settled trial has its engine."""
        if not self.has_gnn:
            return "it trains no GNN"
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
        parts = (
            self.benchmark,
            self.benchmark.reader,
            self.strategy,
            self.learner,
            self.model_plugin,
        )
        return [part for part in parts if part]

    @property
    def plugins(self) -> dict[str, Declaration]:
        """The plug-ins that it uses, by the field that names them."""
        parts = (each for each in self.declared_parts if each.declared.is_plugin)
        return {"learner" if p is self.learner else p.declared.kind: p.declared for p in parts}

    @property
    def has_plugin_learner(self) -> bool:
        """Whether its strategy, learner or model is a plug-in, whose code sees held-out samples."""
        return bool(self.plugins.keys() & {"strategy", "learner", "gnn"})

    @property
    def graph_layers(self) -> int:
        """How many hops of a graph its model reads. A task's own model has no such layers."""
        own = self.model_plugin and self.model_plugin.declared.sample_kinds
        return 0 if own else self.model.layers

    @property
    def _declared_unused(self) -> set[str]:
        own = self.model_plugin
        return self.strategy.unused | (own.declared.unused(own.values) if own else set())

    @cached_property
    def active_model(self) -> Values:
        """The model's fields that can change this trial's result."""
        if not self.has_gnn:
            return {}
        idle = self.benchmark.fields_of_other_tasks
        if self.model_plugin:
            idle.add("headless")
        elif not (self.gnn and self.gnn.has_attention):
            idle.add("heads")
        return self.model.model_dump(exclude=idle | self._declared_unused)

    @cached_property
    def active_training(self) -> Values:
        """The training's fields that can change this trial's result."""
        if not self.has_gnn:
            return {}
        idle = self.benchmark.fields_of_other_tasks
        if self.graph_layers and self.benchmark.task.shares_graph:
            idle.add("batch_size")  # a GNN takes all samples of a shared graph at once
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
        return self.training.model_dump(exclude=idle | self._declared_unused)

    @cached_property
    def active(self) -> Values:
        """By flat name, the fields that can change this trial's result."""
        taken = self.schema.taken_by_plugins
        names = {"benchmark", "dataset", "reader", "strategy"}
        names |= {*self.active_model, *self.active_training} - taken
        if not self.strategy.declared.has_own_learner:
            names |= {"learner"} - taken
        for part in self.declared_parts:
            names |= part.active.keys() - (set() if part.declared.is_plugin else taken)
        return {name: value for name, value in self.flat.items() if name in names}

    def idle_fields(self) -> set[str]:
        """The flat names that have no effect on this trial's result, given its other fields."""
        return self.schema.grid_fields.keys() - self.active.keys() - self.own_names

    def make(self, part: PartSettings, *arguments: Any) -> Any:
        """A new object of one of its parts. It sees what the trial's id covers."""
        hidden = {"dataset", *self.benchmark.declared.shorthands}
        others = self.active_model | self.active_training | self.active
        shown = {name: value for name, value in others.items() if name not in hidden}
        return part.code(part.visible(shown), *arguments)


def _restored(schema: FieldNames, flat: Values, on_gpu: bool | None) -> Settings:
    given = {name: value for name, value in flat.items() if value is not None}
    return replace(schema.parse(given), on_gpu=on_gpu)
