"""Every setting of a trial, one typed field each. docs/grids.md describes them.

A default is part of every stored id (see `cgl.identity`), so it never changes.
"""

from collections.abc import Mapping
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from cgl import strategies
from cgl.errors import InputError, unknown
from cgl.strategies._base import Reference

PROTOCOLS: dict[str, dict[str, Any]] = {
    "paper": {
        "label_feature": True,
        "split": "stage",
        "heldout": "own",
        "train_graph": "strategy",
        "negatives": "any",
        "balance": "cut",
        "features": "raw",
    },
    "strict": {
        "label_feature": False,
        "split": "account",
        "heldout": "shared",
        "train_graph": "accumulated",
        "negatives": "normal",
        "balance": "weight",
        "features": "log",
    },
}
#: What a reference row has in place of a GNN and an engine, whatever the grid says.
_NO_GNN = {"gnn": "none", "engine": "sklearn"}
_TRAINING = ("epochs", "lr", "batch_size", "width", "dropout")


class Checked(BaseModel):
    """A frozen set of fields that refuses bad values with a message for the user."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _no_truth_as_number(cls, value: Any, info: Any) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name].annotation is not bool:
            raise ValueError(f"{info.field_name} cannot be {str(value).lower()}")
        return value

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validate `values`, raising `InputError` for the first that is wrong."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise InputError(unknown("field", name, cls.model_fields))
        if first["type"] == "literal_error":
            choices = get_args(cls.model_fields[name].annotation)
            raise InputError(unknown(name, first["input"], choices))
        if first["type"] == "value_error":
            raise InputError(str(first["ctx"]["error"]))
        if first["type"] == "missing":
            raise InputError(f"{name} is missing")
        raise InputError(f"{name} = {first['input']!r}: {first['msg'].lower()}")


class BenchmarkSettings(Checked):
    """The fields that shape a stage dataset."""

    stages: int = Field(10, ge=1, le=1000)
    partition: Literal["positives", "time"] = "positives"
    component: Literal["all", "largest"] = "all"
    edges: Literal["keep", "drop"] = "keep"
    drop_old_to_old: bool = True
    hops: int = Field(1, ge=1, le=4)
    max_neighbours: int = Field(20, ge=1, le=10**6)
    degrees: Literal["edges", "transactions"] = "edges"
    val_share: float = Field(0.1, gt=0, lt=1)
    test_share: float = Field(0.2, gt=0, lt=1)
    split_seed: int = Field(0, ge=0, lt=2**63)
    subsample: Literal["none", "strict"] = "none"

    protocol: Literal["paper", "strict"] = "paper"
    label_feature: bool = True
    split: Literal["stage", "account"] = "stage"
    heldout: Literal["own", "shared"] = "own"
    train_graph: Literal["strategy", "accumulated"] = "strategy"
    negatives: Literal["any", "normal"] = "any"
    balance: Literal["cut", "weight"] = "cut"
    features: Literal["raw", "log"] = "raw"

    @model_validator(mode="before")
    @classmethod
    def _preset_switches(cls, values: dict[str, Any]) -> dict[str, Any]:
        return PROTOCOLS.get(str(values.get("protocol")), {}) | values

    @model_validator(mode="after")
    def _leave_training_data(self) -> Self:
        if self.val_share + self.test_share >= 1:
            raise ValueError("val_share and test_share leave nothing to train on")
        return self


class Settings(BenchmarkSettings):
    """All that a trial depends on, apart from its data and its seed."""

    strategy: str = "kar"
    gnn: Literal["gcn", "gat", "gatv2", "gin", "none"] = "gcn"
    engine: Literal["auto", "compiled", "torch", "sklearn"] = "auto"
    epochs: int = Field(300, ge=1, le=10**6)
    lr: float = Field(0.005, gt=0)
    batch_size: int = Field(32, ge=1, le=10**6)
    width: int = Field(32, ge=1, le=1024)
    heads: int = Field(8, ge=1, le=64)
    dropout: float = Field(0.5, ge=0, lt=1)

    importance: Literal["sample", "batch"] = "sample"
    # The four strengths were calibrated on validation data: see docs/strategies.md.
    ewc_lambda: float = Field(1e4, ge=0)
    lwf_lambda: float = Field(0.01, ge=0)
    lwf_temperature: float = Field(2.0, gt=0)
    twp_lambda_loss: float = Field(1e4, ge=0)
    twp_lambda_topology: float = Field(1e6, ge=0)
    twp_beta: float = Field(0.0, ge=0)

    @field_validator("strategy")
    @classmethod
    def _known_strategy(cls, name: str) -> str:
        if name not in strategies.known():
            raise ValueError(unknown("strategy", name, strategies.known()))
        return name

    @model_validator(mode="wrap")
    @classmethod
    def _references_have_no_gnn(cls, values: Any, validate: Any) -> Any:
        settings = validate(values)
        if settings.is_reference:
            return settings.model_copy(update=_NO_GNN)
        for name, value in _NO_GNN.items():
            if getattr(settings, name) == value:
                raise ValueError(f"{name} = {value} is for reference rows, not {settings.strategy}")
        return settings

    @model_validator(mode="after")
    def _engine_is_able(self) -> Self:
        if self.engine == "compiled" and self.needs_torch:
            raise ValueError("twp_beta above 0 needs second derivatives: use engine=torch or auto")
        return self

    @classmethod
    def parse_field(cls, name: str, value: Any) -> Any:
        """`value` in the type of the field `name`, checked apart from all other fields."""
        roomy = {"val_share": 1e-9, "test_share": 1e-9}
        return getattr(cls.parse(roomy | {name: value}), name)

    @property
    def is_reference(self) -> bool:
        """Whether this is a reference row, which has no GNN."""
        return issubclass(strategies.known()[self.strategy], Reference)

    @property
    def strategy_fields(self) -> tuple[str, ...]:
        """The fields that its strategy reads and some others do not."""
        return strategies.known()[self.strategy].fields

    @property
    def needs_torch(self) -> bool:
        """Whether the loss has a term that the compiled kernels lack."""
        return self.strategy == "twp" and self.twp_beta > 0

    def with_engine(self, gpu: bool) -> Self:
        """Settle `engine=auto`: `torch` on a GPU or where only it can serve, else `compiled`."""
        if self.engine != "auto":
            return self
        return self.model_copy(
            update={"engine": "torch" if gpu or self.needs_torch else "compiled"}
        )

    def idle_fields(self) -> set[str]:
        """The fields that cannot change this trial's result, given its other fields."""
        idle = {name for strategy in strategies.known().values() for name in strategy.fields}
        idle -= set(self.strategy_fields)
        applies = {
            "drop_old_to_old": self.edges == "drop",
            "max_neighbours": self.hops > 1,
            "split_seed": self.split == "account",
            "heads": self.gnn in ("gat", "gatv2"),
        }
        if self.is_reference:
            idle |= {*_NO_GNN, *_TRAINING}
        return idle | {name for name, used in applies.items() if not used}
