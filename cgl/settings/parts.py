"""The parts of a trial's settings that a class declares, such as its benchmark and strategy."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cgl.api.network_settings import ModelSettings, TrainingSettings
from cgl.api.part import Fields, VisibleFields
from cgl.settings.declaration import Declaration, TaskTraits, Values, class_of
from cgl.tasks.dataset import Scope
from cgl.tasks.known import TASKS

_IMPORTANCE_NODES = 128  # for a strategy that has no field for it


class Choices(Fields):
    """The fields that name a trial's data, its benchmark, its strategy and its learner.

    Fields:
        benchmark: `phishing`, `nodes`, `classes`, `graphs`, `links` or a plug-in. It takes one
            value, under `[fixed]`.
        dataset: A path below `--data`, or below the current folder. It can be fixed, an axis, or
            set by every variant.
        reader: A plug-in that reads the data. It takes one value, under `[fixed]`.
        strategy: The continual-learning method.
        learner: What the strategy trains. It is the `gnn`, or a classifier that each stage fits
            afresh on the samples that the strategy selects, with their weights. That can be
            `boosted_trees`, the forest `no_graph`, `nearest_mean`, a plug-in with `make_estimator`,
            or a class of scikit-learn with its defaults, such as `sklearn.svm.LinearSVC`.
    """

    benchmark: str = "phishing"
    dataset: str = ""
    reader: str = ""
    strategy: str = "kar"
    learner: str = "gnn"


@dataclass(frozen=True, eq=False)
class PartSettings:
    """A benchmark, strategy, model or reader, and the value of each field that it declares."""

    declared: Declaration
    values: Values
    active: Values  # those that can change this trial's result

    @property
    def name(self) -> str:
        """What a grid calls it."""
        return self.declared.name

    @property
    def code(self) -> Any:
        """Its class. A plug-in must have been loaded in this process."""
        return class_of(self.declared)

    def visible(self, others: Values | None = None) -> VisibleFields:
        """What its code may read. A field with no effect shows its default, as ids leave it out."""
        defaults = {name: spec.default for name, spec in self.declared.fields.items()}
        return VisibleFields((others or {}) | defaults | self.active)


@dataclass(frozen=True, eq=False)
class BenchmarkSettings(PartSettings):
    """Which data a trial reads, and how they are cut into stages."""

    dataset: str
    reader: PartSettings | None

    @cached_property
    def fields(self) -> Any:
        """What the methods of its class take as `settings`."""
        if self.declared.is_plugin:
            return self.visible()
        return self.code.Fields.model_construct(**self.values)

    @property
    def task(self) -> TaskTraits:
        """What is known of its kind of prediction without any code."""
        return self.declared.task

    @property
    def fields_of_other_tasks(self) -> set[str]:
        """The common fields that have no meaning here."""
        return fields_of_other_tasks(self.task)

    @property
    def built_in_fields(self) -> Values:
        """Its values, for code that looks one up by name. A plug-in's names mean nothing there."""
        return {} if self.declared.is_plugin else self.values

    @property
    def balanced(self) -> bool:
        """Whether the classes count equally in the loss and in the accuracy."""
        return self.built_in_fields.get("balance") == "weight"

    @property
    def label_is_feature(self) -> bool:
        """Whether the model is shown the answer."""
        return bool(self.built_in_fields.get("label_feature"))

    def scope(self, centres: str) -> Scope:
        """Which samples a stage offers to a strategy that asks for `centres`."""
        values = self.built_in_fields
        own = {name: values[name] for name in Scope._field_defaults if name in values}
        return Scope(centres)._replace(**own)


@dataclass(frozen=True, eq=False)
class StrategySettings(PartSettings):
    """The continual-learning method."""

    @property
    def unused(self) -> set[str]:
        """The fields, its own or common ones, that it declares to have no effect here."""
        return self.declared.unused(self.values | {"centres": self.declared.centres})

    @property
    def importance_nodes(self) -> int:
        """How many single nodes an importance is averaged over."""
        return self.values.get("importance_nodes", _IMPORTANCE_NODES)


#: The fields that every trial has, whatever its benchmark and its strategy are.
COMMON_FIELDS = Choices.model_fields | ModelSettings.model_fields | TrainingSettings.model_fields


def fields_of_other_tasks(task: TaskTraits) -> set[str]:
    """The common fields that have a meaning only for other kinds of prediction."""
    return {name for each in TASKS.values() for name in each.fields} - set(task.fields)
