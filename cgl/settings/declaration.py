"""What a part says of itself, as plain data: enough to plan and report without its code."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from cgl.api.strategy import LEARNER_HOOKS
from cgl.tasks.known import TASKS

Kind = Literal["strategy", "gnn", "benchmark", "reader"]  # the field that takes its name
TYPES = {"bool": bool, "int": int, "float": float, "str": str}
BOUNDS = ("ge", "gt", "le", "lt")
Values = dict[str, Any]  # by the name of a field
Presets = dict[str, dict[str, Values]]


class FieldSpec(BaseModel):
    """One of its own settings."""

    model_config = ConfigDict(frozen=True)

    type: str  # a key of TYPES
    default: Any
    choices: list[Any] = []
    bounds: dict[str, int | float] = {}
    #: Of a strategy's strength: the `low`, `high` and `log` of the range that a search tries.
    searched: dict[str, Any] = {}

    @property
    def is_numeric(self) -> bool:
        """Whether it takes any number of a range."""
        return self.type in ("int", "float") and not self.choices

    def definition(self) -> tuple[Any, Any]:
        """As `pydantic.create_model` takes it."""
        literal: Any = Literal
        bounds: dict[str, Any] = self.bounds
        kind = literal[tuple(self.choices)] if self.choices else TYPES[self.type]
        return kind, Field(self.default, **bounds)


class TaskTraits(BaseModel):
    """What planning and reports need to know of a `Task`, which explains each."""

    model_config = ConfigDict(frozen=True, from_attributes=True)

    name: str
    fields: list[str]
    engines: list[str]
    compiled_hooks: list[str]
    shares_graph: bool
    classifies: bool
    samples_are_rows: bool


_BUILT_IN_TASKS = {name: TaskTraits.model_validate(task) for name, task in TASKS.items()}
_classes: dict[tuple[str, str, str], Any] = {}  # by digest, kind and name


class Declaration(BaseModel):
    """One strategy, model, benchmark or reader. The base classes in `cgl.api` explain the rest."""

    model_config = ConfigDict(frozen=True)

    kind: Kind
    name: str
    digest: str  # of its file and of the local modules which that imports; empty if it is built in
    fields: dict[str, FieldSpec] = {}
    unused_fields: list[tuple[dict[str, list[Any]], list[str]]] = []
    #: The behaviour version of each built-in class that it is or derives from.
    versions: list[int] = []

    display_name: str = ""

    # Of a strategy:
    centres: Literal["new", "reappearing", "all"] = "new"
    restarts: bool = False
    told_test_groups: bool = False
    hooks: list[str] = []  # those that it defines
    sample_kinds: list[str] = []
    needs_shared_graph: str = ""
    task_fields: dict[str, list[str]] = {}
    task_defaults: dict[str, Values] = {}
    torch_fields: list[str] = []
    resizes: list[str] = []
    base: str = ""  # of a plug-in: the built-in strategy that it derives from

    # Of a model:
    encodes: bool = False  # whether it gives node embeddings, and not a whole sample's outputs
    reads_edge_features: bool = False

    # Of a benchmark:
    sample_kind: str = "node"
    own_task: TaskTraits | None = None  # if that names no built-in one
    description: str = ""
    metrics: dict[str, str] = {}  # the description of each, by its name
    presets: Presets = {}
    shorthands: list[str] = []
    common_defaults: dict[str, Any] = {}
    training_fields: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, values: Any) -> Any:
        """Folders up to format 6 can hold the fields and the defaults of one task alone."""
        names = (each for each in ("fields", "defaults") if values.get(f"node_{each}"))
        return values | {f"task_{each}": {"node": values[f"node_{each}"]} for each in names}

    @property
    def task(self) -> TaskTraits:
        """A benchmark's."""
        return self.own_task or _BUILT_IN_TASKS[self.sample_kind]

    @property
    def has_own_learner(self) -> bool:
        """Whether a strategy brings an estimator or a rule, and so reads no `learner` or `gnn`."""
        return not set(LEARNER_HOOKS).isdisjoint(self.hooks)

    @property
    def is_plugin(self) -> bool:
        """Whether it comes from a user's file."""
        return bool(self.digest)

    @property
    def version(self) -> int:
        """Changes whenever its results may. Versions only rise, so their sum does as well."""
        raised = sum(each - 1 for each in self.versions)
        return (int(self.digest, 16) if self.digest else 1) + raised

    def defaults(self, sample_kind: str) -> Values:
        """The default of each of its fields, on a benchmark with this kind of sample."""
        declared = {name: spec.default for name, spec in self.fields.items()}
        return declared | self.task_defaults.get(sample_kind, {})

    def fields_of_other_tasks(self, sample_kind: str) -> set[str]:
        """Those of a strategy's fields that have no meaning with this kind of sample."""
        every = {name for names in self.task_fields.values() for name in names}
        return every - set(self.task_fields.get(sample_kind, ()))

    def unused(self, values: dict[str, Any]) -> set[str]:
        """Those of its fields that have no effect where the settings have these values."""
        return {
            name
            for condition, names in self.unused_fields
            if all(values[field] in among for field, among in condition.items())
            for name in names
        }


def class_of(declared: Declaration) -> Any:
    """The code behind a declaration."""
    return _classes[declared.digest, declared.kind, declared.name]


def set_class(declared: Declaration, code: type) -> None:
    """Let `class_of` know it."""
    _classes[declared.digest, declared.kind, declared.name] = code
