"""The fields that every trial has, and what follows from the parts that a trial names.

A default is part of every stored id (see `cgl.settings.identity`), so it never changes.
"""

import operator
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from cgl.api.memory import DEFAULT_BUDGET
from cgl.api.part import Settings as VisibleSettings
from cgl.api.strategy import TORCH_HOOKS
from cgl.api.words import ReportWords
from cgl.checked import Checked
from cgl.errors import unknown
from cgl.settings.declaration import Declaration, Kind
from cgl.settings.registry import class_of

GNNS = ("gcn", "gat", "gatv2", "gin", "sage", "none")
_COMPILED_GNNS = GNNS[:5]
#: What a reference row has in place of a GNN and an engine, whatever the grid says.
_NO_GNN = {"gnn": "none", "engine": "sklearn"}
_TRAINING = (
    *("epochs", "lr", "batch_size", "layers", "width", "headless", "dropout"),
    *("clip_norm", "weight_decay", "best_epoch", "patience"),
)
_SAMPLING = ("batch_nodes", "fanout", "outer_fanout")
_ALONE = "one field alone"


class CommonSettings(Checked):
    """All that a trial depends on, apart from its data and its seed.

    `cgl.settings.compose` derives a class that also has the fields of every part.

    Fields:
        benchmark: `phishing`, `nodes`, `classes` or a plug-in. It takes one value, under `[fixed]`.
        dataset: A path below `--data`, or below the current folder. It can be fixed or an axis.
        reader: A plug-in that reads the data. It takes one value, under `[fixed]`.
        strategy: The continual-learning method.
        gnn: `gcn`, `gat`, `gatv2`, `gin`, `sage` (GraphSAGE) or a plug-in.
        engine: The code that does the training. `auto` takes the fastest that can serve the trial.
            Reference rows always have `sklearn`.
        deterministic: On a GPU, use torch's slower kernels that give the same result every time.
        epochs: The epochs of each stage.
        lr: The learning rate of Adam, which starts anew at each stage.
        batch_size: How many subgraphs a step takes.
        layers: How many convolutions the GNN has.
        width: The width of each convolution, or of each of its heads.
        headless: On nodes, let the last convolution give the logits, with no linear layer after it.
        heads: The attention heads of GAT and GATv2, in every layer but the last.
        dropout: The share of hidden units that are dropped in training.
        clip_norm: Scale the gradient down to this norm, as `clip_grad_norm_` does. 0 switches that
            off.
        weight_decay: As in `torch.optim.Adam`: this multiple of the weights is added to the clipped
            gradient.
        best_epoch: End each stage with the weights of its best epoch. That is the one with the
            highest accuracy, and then the lowest loss, on the validation samples that correspond to
            what the stage trains on.
        patience: With `best_epoch`, stop a stage after this many epochs without a better one. 0
            runs all epochs.
        sample_above: On nodes, train on sampled neighbourhoods once the graph has more edges than
            this. 0 never samples. The benchmark `classes` has the default 5,000,000.
        batch_nodes: With sampling, how many training nodes a step takes.
        fanout: With sampling, how many neighbours each training node keeps.
        outer_fanout: With sampling, how many neighbours each node further out keeps.
    """

    declared_parts: ClassVar[dict[tuple[str, str], Declaration]]  # by kind and name
    plugins: ClassVar[dict[str, Declaration]]
    #: The built-in default of each field whose name a plug-in uses for a field of its own.
    shadowed_fields: ClassVar[dict[str, Any]]

    benchmark: str = "phishing"
    dataset: str = ""  # ids hash the data's content instead
    reader: str = ""
    strategy: str = "kar"
    gnn: str = "gcn"
    engine: Literal["auto", "compiled", "torch", "graphed", "sklearn"] = "auto"
    deterministic: bool = False
    epochs: int = Field(300, ge=1, le=10**6)
    lr: float = Field(0.005, gt=0)
    batch_size: int = Field(32, ge=1, le=10**6)
    layers: int = Field(2, ge=1, le=16)
    width: int = Field(32, ge=1, le=1024)
    headless: bool = False
    heads: int = Field(8, ge=1, le=64)
    dropout: float = Field(0.5, ge=0, lt=1)
    clip_norm: float = Field(0.0, ge=0)
    weight_decay: float = Field(0.0, ge=0)
    best_epoch: bool = False
    patience: int = Field(0, ge=0, le=10**6)
    sample_above: int = Field(0, ge=0)
    batch_nodes: int = Field(2000, ge=1, le=10**7)
    fanout: int = Field(25, ge=1, le=10**6)
    outer_fanout: int = Field(10, ge=1, le=10**6)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    @model_validator(mode="before")
    @classmethod
    def _fill_in_defaults(cls, values: dict[str, Any]) -> dict[str, Any]:
        """A benchmark has defaults of its own, and a strategy can have others for nodes."""
        name = str(values.get("benchmark", cls.model_fields["benchmark"].default))
        if not (benchmark := cls.declared_parts.get(("benchmark", name))):
            return values
        defaults = dict(benchmark.common_defaults)
        method = cls.declared_parts.get(("strategy", str(values.get("strategy"))))
        if method and "memory_budget" in method.fields and not method.memory_field:
            defaults["memory_budget"] = DEFAULT_BUDGET
        if benchmark.sample_kind == "node":
            for part in cls.declared_parts.values():
                if not part.digest or part.name == values.get("strategy"):
                    defaults |= part.node_defaults
        defaults |= {name: spec.default for name, spec in benchmark.fields.items()}
        for field, presets in benchmark.presets.items():
            defaults |= presets.get(str(values.get(field)), {})
        forced = {n: v for n, v in benchmark.foreign_values.items() if n not in benchmark.fields}
        return {n: v for n, v in defaults.items() if n not in cls.shadowed_fields} | values | forced

    @field_validator("strategy", "gnn", "benchmark", "reader")
    @classmethod
    def _known_name(cls, name: str, info: Any) -> str:
        kind = info.field_name
        names = [*{"gnn": GNNS, "reader": [""]}.get(kind, ())]
        names += [each for of, each in cls.declared_parts if of == kind]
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
    def _parts_fit(self, info: Any) -> Self:
        if info.context == _ALONE:
            return self
        own, method, model = self.as_built_ins_read_it(), self.method, self.plugged().get("gnn")
        own._check_benchmark_fields()
        if method.needs_shared_graph and not self.samples_are_nodes:
            raise ValueError(
                f"{self.strategy} cannot run on the {self.benchmark} benchmark: "
                f"{method.needs_shared_graph}"
            )
        if model and not model.encodes and not self.is_reference:
            remedy = "give it a forward(x, edge_index) that returns node embeddings"
            if self.samples_are_nodes:
                raise ValueError(
                    f"{self.gnn} classifies graphs, so it cannot run on nodes; {remedy}"
                )
            if "extra_inputs" in method.hooks:
                raise ValueError(f"{self.gnn} cannot take the inputs of {self.strategy}; {remedy}")
        if own.patience and not own.best_epoch:
            raise ValueError("patience counts the epochs since the best one: set best_epoch = true")
        if self.engine in ("compiled", "graphed") and self.needs_torch and not self.is_reference:
            raise ValueError(f"{self.needs_torch}: use engine=torch or auto")
        if self.engine == "graphed" and self.samples_are_nodes and not self.is_reference:
            raise ValueError("graphed serves subgraphs alone: use engine=torch or auto")
        return self

    def _check_benchmark_fields(self) -> None:
        """Benchmarks can share a field, and each allow only some of its values."""
        fields = self.benchmark_part.fields
        for name, spec in fields.items():
            if spec.choices and getattr(self, name) not in spec.choices:
                raise ValueError(unknown(name, getattr(self, name), map(str, spec.choices)))
            for bound, limit in spec.bounds.items():
                if not getattr(operator, bound)(value := getattr(self, name), limit):
                    raise ValueError(f"{name} = {value} is out of range for {self.benchmark}")
        if {"val_share", "test_share"} <= fields.keys() and self.val_share + self.test_share >= 1:
            raise ValueError("val_share and test_share leave nothing to train on")

    @classmethod
    def parse_field(cls, name: str, value: Any) -> Any:
        """`value` in the type of the field `name`, checked apart from all other fields."""
        return getattr(cls.parse({name: value}, _ALONE), name)

    @classmethod
    def foreign_fields(cls, benchmark: str) -> set[str]:
        """The fields that have no meaning on this benchmark."""
        own, parts = cls.declared_parts["benchmark", benchmark], cls.declared_parts.values()
        foreign = {name for part in parts if part.kind == "benchmark" for name in part.fields}
        if own.sample_kind == "node":
            foreign.add("batch_size")
        else:
            foreign |= {name for part in parts for name in part.node_fields}
            foreign |= {"headless", "sample_above", *_SAMPLING}
        return foreign - own.fields.keys() - cls.shadowed_fields.keys()

    @classmethod
    def report_words(cls, benchmark: str) -> ReportWords:
        """The metrics and words of a benchmark's report. They need no plug-in's code."""
        part = cls.declared_parts["benchmark", benchmark]
        return (ReportWords if part.digest else class_of(part).words)(part)

    @property
    def method(self) -> Declaration:
        """What its strategy says of itself."""
        return self.declared_parts["strategy", self.strategy]

    @property
    def benchmark_part(self) -> Declaration:
        """What its benchmark says of itself."""
        return self.declared_parts["benchmark", self.benchmark]

    def benchmark_class(self) -> Any:
        """The code of its benchmark."""
        return class_of(self.benchmark_part)

    @property
    def samples_are_nodes(self) -> bool:
        """Whether a sample is a node of a shared graph, and not a subgraph."""
        return self.benchmark_part.sample_kind == "node"

    def plugged(self) -> dict[Kind, Declaration]:
        """The plug-ins that it uses, by the field that names them."""
        return {p.kind: p for name, p in self.plugins.items() if getattr(self, p.kind) == name}

    @property
    def is_reference(self) -> bool:
        """Whether this is a reference row, which has no GNN."""
        return "make_estimator" in self.method.hooks

    @property
    def strategy_fields(self) -> tuple[str, ...]:
        """The fields that its strategy or a plug-in reads, and some others do not."""
        return tuple(
            dict.fromkeys(n for p in (self.method, *self.plugged().values()) for n in p.fields)
        )

    @property
    def importance_limit(self) -> int:
        """How many single nodes an importance is averaged over."""
        read = "importance_nodes" in self.method.fields
        return (
            self.importance_nodes if read else type(self).model_fields["importance_nodes"].default
        )

    @property
    def needs_torch(self) -> str:
        """Why the compiled kernels cannot serve, or nothing if they can."""
        if self.gnn not in _COMPILED_GNNS:
            return f"{self.gnn} has no compiled kernel"
        hooks = {*self.method.hooks, *(["penalty"] if self.method.has_penalty else [])}
        if self.samples_are_nodes:
            hooks.discard("extra_inputs")
        elif self.as_built_ins_read_it().layers != 2:
            return "the compiled kernels for subgraphs have two layers"
        reasons = [f"{self.strategy} {does}" for name, does in TORCH_HOOKS.items() if name in hooks]
        reasons += [
            f"{n} = {v} needs autograd" for n in self.method.torch_fields if (v := getattr(self, n))
        ]
        return reasons[0] if reasons else ""

    @property
    def on_torch(self) -> bool:
        """Whether its engine is one of the two that can use a GPU."""
        return self.engine in ("torch", "graphed")

    def with_engine(self, gpu: bool) -> Self:
        """Settle `engine=auto`: `torch` on a GPU or where only it can serve, else `compiled`."""
        if self.engine != "auto":
            return self
        engine = "torch" if gpu or self.needs_torch else "compiled"
        return self.model_copy(update={"engine": engine})

    def reason_for_engine(self, gpu: bool) -> str:
        """Why a trial on the CPU or on a GPU has its settled engine."""
        if self.is_reference:
            return "a reference row has no GNN"
        if self.engine == "compiled":
            return "the compiled kernels serve this GNN and strategy"
        on_gpu = gpu and self.engine == "torch"
        return self.needs_torch or ("it ran on a GPU" if on_gpu else "the field engine asks for it")

    def idle_fields(self) -> set[str]:
        """Return the fields that have no effect on this trial's result, given its other fields."""
        own, plugged = self.as_built_ins_read_it(), self.plugged().values()
        idle = {name for part in self.declared_parts.values() for name in part.fields}
        idle |= self.shadowed_fields.keys()
        for part in {
            p.name + p.kind: p for p in (self.method, self.benchmark_part, *plugged)
        }.values():
            values = vars(self if part.digest else own) | {"centres": self.method.centres}
            hidden = () if part.digest else self.shadowed_fields
            idle -= part.fields.keys() - part.unused(values) - set(hidden)
        common = self.foreign_fields(self.benchmark)
        if not (self.on_torch or self.engine == "auto"):
            common.add("deterministic")
        if self.gnn not in ("gat", "gatv2", *self.plugins):
            common.add("heads")
        if "gnn" in self.plugged():
            common.add("headless")
        if not own.sample_above:
            common |= {*_SAMPLING}
        if self.is_reference:
            common |= {*_NO_GNN, *_TRAINING, "sample_above", *_SAMPLING}
        return idle | (common - self.shadowed_fields.keys())

    def as_built_ins_read_it(self) -> Self:
        """These settings, with the built-in default in each field that a plug-in has taken over."""
        return self.model_copy(update=self.shadowed_fields) if self.shadowed_fields else self

    def visible_to(self, kind: Kind) -> Any:
        """The settings that the part of this kind may read: those that its result's id covers."""
        part = self.declared_parts[kind, getattr(self, kind)]
        source = self if part.digest else self.as_built_ins_read_it()
        if kind == "benchmark" and not part.digest:
            return source
        idle, fields = self.idle_fields(), type(self).model_fields
        if kind in ("reader", "benchmark"):
            shown = part.fields.keys() - idle
        else:
            shown = fields.keys() - idle - {"dataset", *self.benchmark_part.presets}
        defaults = {name: spec.default for name, spec in part.fields.items()}
        return VisibleSettings(defaults | {name: getattr(source, name) for name in shown})

    def make_part(self, kind: Kind, *arguments: Any) -> Any:
        """A new object of the strategy, plug-in model or reader that the field `kind` names."""
        part = self.declared_parts[kind, getattr(self, kind)]
        return class_of(part)(self.visible_to(kind), *arguments)
