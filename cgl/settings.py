"""Every setting of a trial, one typed field each. docs/grids.md describes them.

A default is part of every stored id (see `cgl.identity`), so it never changes.
"""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from cgl import strategies
from cgl.checked import Checked
from cgl.errors import unknown
from cgl.plugins.declaration import Declaration, Kind
from cgl.strategies._base import Reference, Strategy
from cgl.strategy_settings import StrategySettings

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
GNNS = ("gcn", "gat", "gatv2", "gin", "sage", "none")
#: The node benchmark's own defaults. The other's strengths would freeze a model there.
_ON_NODES = {
    "ewc_lambda": 10.0,
    "lwf_lambda": 1.0,
    "mas_lambda": 0.01,
    "twp_lambda_loss": 10.0,
    "twp_lambda_topology": 1.0,
}
#: What a reference row has in place of a GNN and an engine, whatever the grid says.
_NO_GNN = {"gnn": "none", "engine": "sklearn"}
_TRAINING = (
    *("epochs", "lr", "batch_size", "width", "dropout"),
    *("clip_norm", "weight_decay", "best_epoch", "patience"),
)
#: The fields that only a network of transactions reads, on either benchmark.
NETWORK_FIELDS: tuple[str, ...] = ("partition", "component", "degrees")
#: For each benchmark, the fields that only the other one reads.
FOREIGN_FIELDS = {
    "phishing": ("train_nodes", "region_hops", "standardise", "importance_nodes", "kar_balance"),
    "nodes": (
        *("edges", "drop_old_to_old", "hops", "max_neighbours", "subsample", "batch_size"),
        *("protocol", *PROTOCOLS["paper"]),
    ),
}


class BenchmarkSettings(Checked):
    """The fields that shape a stage dataset."""

    benchmark: Literal["phishing", "nodes"] = "phishing"
    dataset: str = ""  # a path below `--data`; ids hash the data's content instead
    reader: str = ""  # a plug-in that reads it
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
    standardise: bool = False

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
        if values.get("benchmark") == "nodes":  # no label is ever a feature there
            return values | {"label_feature": False}
        return PROTOCOLS.get(str(values.get("protocol")), {}) | values

    @model_validator(mode="after")
    def _leave_training_data(self) -> Self:
        if self.val_share + self.test_share >= 1:
            raise ValueError("val_share and test_share leave nothing to train on")
        return self


class Settings(StrategySettings, BenchmarkSettings):
    """All that a trial depends on, apart from its data and its seed."""

    # `cgl.plugins.fields` derives classes that have more of both.
    plugins: ClassVar[dict[str, Declaration]] = {}
    methods: ClassVar[dict[str, type[Strategy]]] = strategies.known()

    strategy: str = "kar"
    gnn: str = "gcn"
    engine: Literal["auto", "compiled", "torch", "graphed", "sklearn"] = "auto"
    deterministic: bool = False
    epochs: int = Field(300, ge=1, le=10**6)
    lr: float = Field(0.005, gt=0)
    batch_size: int = Field(32, ge=1, le=10**6)
    width: int = Field(32, ge=1, le=1024)
    heads: int = Field(8, ge=1, le=64)
    dropout: float = Field(0.5, ge=0, lt=1)
    clip_norm: float = Field(0.0, ge=0)  # 0 switches clipping off
    weight_decay: float = Field(0.0, ge=0)
    best_epoch: bool = False
    patience: int = Field(0, ge=0, le=10**6)  # 0 runs all epochs

    @model_validator(mode="before")
    @classmethod
    def _defaults_on_nodes(cls, values: dict[str, Any]) -> dict[str, Any]:
        return _ON_NODES | values if values.get("benchmark") == "nodes" else values

    @field_validator("strategy", "gnn", "reader")
    @classmethod
    def _known_name(cls, name: str, info: Any) -> str:
        kind = info.field_name
        names = [*{"strategy": strategies.known(), "gnn": GNNS, "reader": [""]}[kind]]
        names += [each.name for each in cls.plugins.values() if each.kind == kind]
        if names == [""] and name:
            raise ValueError(f"unknown reader {name!r}; name the plug-in that defines it")
        if name not in names:
            raise ValueError(unknown(kind, name, filter(None, names)))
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
    def _parts_fit(self) -> Self:
        if reason := self.method.refuses.get(self.benchmark):
            raise ValueError(
                f"{self.strategy} cannot run on the {self.benchmark} benchmark: {reason}"
            )
        if self.benchmark == "nodes" and self.gnn in self.plugins and not self.is_reference:
            raise ValueError(f"{self.gnn} classifies graphs, so it cannot run on nodes")
        if self.patience and not self.best_epoch:
            raise ValueError("patience counts the epochs since the best one: set best_epoch = true")
        if self.engine in ("compiled", "graphed") and self.needs_torch and not self.is_reference:
            raise ValueError(f"{self.needs_torch}: use engine=torch or auto")
        return self

    @classmethod
    def parse_field(cls, name: str, value: Any) -> Any:
        """`value` in the type of the field `name`, checked apart from all other fields."""
        roomy: dict[str, Any] = {"val_share": 1e-9, "test_share": 1e-9, "best_epoch": True}
        if name == "strategy" and (method := cls.methods.get(str(value))):
            roomy["benchmark"] = "nodes" if "phishing" in method.refuses else "phishing"
        return getattr(cls.parse(roomy | {name: value}), name)

    @property
    def method(self) -> type[Strategy]:
        """The class of its strategy."""
        return self.methods[self.strategy]

    def plugged(self) -> dict[Kind, Declaration]:
        """The plug-ins that it uses, by the field that names them."""
        return {p.kind: p for name, p in self.plugins.items() if getattr(self, p.kind) == name}

    @property
    def is_reference(self) -> bool:
        """Whether this is a reference row, which has no GNN."""
        return issubclass(self.method, Reference)

    @property
    def strategy_fields(self) -> tuple[str, ...]:
        """The fields that its strategy or a plug-in reads, and some others do not."""
        return (*self.method.fields, *(name for p in self.plugged().values() for name in p.fields))

    @property
    def importance_size(self) -> int:
        """How many samples each gradient of an importance is taken on."""
        return 1 if self.importance == "sample" else self.batch_size

    @property
    def needs_torch(self) -> str:
        """Why the compiled kernels cannot serve, or nothing if they can."""
        if self.benchmark == "nodes":
            return "the compiled kernels serve the phishing benchmark alone"
        if self.gnn == "sage" or self.gnn in self.plugins:
            return f"{self.gnn} has no compiled kernel"
        return self.method.needs_torch(self)

    @property
    def on_torch(self) -> bool:
        """Whether its engine is one of the two that can use a GPU."""
        return self.engine in ("torch", "graphed")

    def with_engine(self, gpu: bool) -> Self:
        """Settle `engine=auto`: `torch` on a GPU or where only it can serve, else `compiled`."""
        if self.engine != "auto":
            return self
        return self.model_copy(
            update={"engine": "torch" if gpu or self.needs_torch else "compiled"}
        )

    def idle_fields(self) -> set[str]:
        """The fields that cannot change this trial's result, given its other fields."""
        idle = {name for strategy in self.methods.values() for name in strategy.fields}
        idle |= {name for each in self.plugins.values() for name in each.fields}
        idle -= set(self.strategy_fields) - self.method.idle(self)
        idle |= set(FOREIGN_FIELDS[self.benchmark])
        centres, wider = self.method.centres, self.train_nodes in ("region", "all")
        applies = {
            "drop_old_to_old": self.edges == "drop",
            "max_neighbours": self.hops > 1,
            "split_seed": self.split == "account" or self.benchmark == "nodes",
            # A strategy that replays the touched nodes always gets those at the least.
            "train_nodes": centres == "new" or (centres == "reappearing" and wider),
            "region_hops": self.train_nodes == "region" and centres != "all",
            "importance_nodes": self.importance == "sample",
            "deterministic": self.on_torch or self.engine == "auto",
            "heads": self.gnn in ("gat", "gatv2", *self.plugins),
        }
        if self.is_reference:
            idle |= {*_NO_GNN, *_TRAINING}
        return idle | {name for name, used in applies.items() if not used}
