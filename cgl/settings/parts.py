"""The four parts of a trial's settings: benchmark, strategy, model and training."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from cgl.api.datasets import Scope
from cgl.api.part import Fields, VisibleFields
from cgl.api.strategy import REFERENCE_HOOKS
from cgl.settings.declaration import Declaration, Values
from cgl.settings.registry import class_of

_IMPORTANCE_NODES = 128  # for a strategy that has no field for it


class Choices(Fields):
    """The fields that name a trial's data, its benchmark and its strategy.

    Fields:
        benchmark: `phishing`, `nodes`, `classes`, `links` or a plug-in. It takes one value, under
            `[fixed]`.
        dataset: A path below `--data`, or below the current folder. It can be fixed or an axis.
        reader: A plug-in that reads the data. It takes one value, under `[fixed]`.
        strategy: The continual-learning method.
    """

    benchmark: str = "phishing"
    dataset: str = ""
    reader: str = ""
    strategy: str = "kar"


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
    def samples_are_nodes(self) -> bool:
        """Whether a sample is a node of a shared graph."""
        return self.declared.sample_kind == "node"

    @property
    def shares_graph(self) -> bool:
        """Whether samples lie in a shared graph, as nodes and pairs do and subgraphs do not."""
        return self.declared.sample_kind != "subgraph"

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
    def is_reference(self) -> bool:
        """Whether this is a reference row, which has no GNN."""
        return not set(REFERENCE_HOOKS).isdisjoint(self.declared.hooks)

    @property
    def unused(self) -> set[str]:
        """The fields, its own or common ones, that it declares to have no effect here."""
        return self.declared.unused(self.values | {"centres": self.declared.centres})

    @property
    def importance_nodes(self) -> int:
        """How many single nodes an importance is averaged over."""
        return self.values.get("importance_nodes", _IMPORTANCE_NODES)


class ModelSettings(Fields):
    """The GNN.

    Fields:
        gnn: `gcn`, `gat`, `gatv2`, `gin`, `sage` (GraphSAGE), a plug-in, or `gcn_sum`. That is
            CGLB's GCN, which sums over a node and its neighbours, with no normalising and no bias.
        layers: How many convolutions the GNN has.
        width: The width of each convolution, or of each of its heads.
        headless: On nodes, let the last convolution give the logits, with no linear layer after it.
        heads: The attention heads of GAT and GATv2, in every layer but the last.
        dropout: The share of hidden units that are dropped in training.
    """

    gnn: str = "gcn"
    layers: int = Field(2, ge=1, le=16)
    width: int = Field(32, ge=1, le=1024)
    headless: bool = False
    heads: int = Field(8, ge=1, le=64)
    dropout: float = Field(0.5, ge=0, lt=1)


class TrainingSettings(Fields):
    """How each stage trains.

    Fields:
        engine: The code that does the training. `auto` takes `compiled` wherever that can serve the
            trial, and else `torch`. A reference row has no engine.
        deterministic: On a GPU, use only those of torch's kernels that give the same result every
            time. The others can be faster.
        epochs: The epochs of each stage.
        lr: The learning rate.
        optimiser: Adam, AdamW or SGD, as torch has them. Only `adam` runs on the compiled engine.
        momentum: That of SGD.
        schedule: Keep the learning rate `constant`, or let it fall to 0 along a `cosine` in each
            stage, which needs the engine `torch`.
        keep_optimiser: Let each stage start from the optimiser's moments of the last one, as CGLB
            does, and not from a new optimiser.
        batch_size: How many subgraphs a step takes.
        clip_norm: Scale the gradient down to this norm, as `clip_grad_norm_` does. 0 switches that
            off.
        weight_decay: As torch's optimisers have it. Adam and SGD add this multiple of the weights
            to the clipped gradient.
        best_epoch: End each stage with the weights of its best epoch. That is the one with the
            highest accuracy, and then the lowest loss, on the validation samples that correspond to
            what the stage trains on.
        patience: With `best_epoch`, stop a stage after this many epochs without a better one. 0
            runs all epochs.
        sample_above: On nodes, train on sampled neighbourhoods once the graph has more edges than
            this. 0 never samples.
        batch_nodes: With sampling, how many training nodes a step takes.
        fanout: With sampling, how many neighbours each training node keeps.
        outer_fanout: With sampling, how many neighbours each node further out keeps.
    """

    engine: Literal["auto", "compiled", "torch", "graphed"] = "auto"
    deterministic: bool = True
    epochs: int = Field(300, ge=1, le=10**6)
    lr: float = Field(0.005, gt=0)
    optimiser: Literal["adam", "adamw", "sgd"] = "adam"
    momentum: float = Field(0.9, ge=0, lt=1)
    schedule: Literal["constant", "cosine"] = "constant"
    keep_optimiser: bool = False
    batch_size: int = Field(32, ge=1, le=10**6)
    clip_norm: float = Field(0.0, ge=0)
    weight_decay: float = Field(0.0, ge=0)
    best_epoch: bool = False
    patience: int = Field(0, ge=0, le=10**6)
    sample_above: int = Field(0, ge=0)
    batch_nodes: int = Field(2000, ge=1, le=10**7)
    fanout: int = Field(25, ge=1, le=10**6)
    outer_fanout: int = Field(10, ge=1, le=10**6)

    @property
    def on_torch(self) -> bool:
        """Whether its engine is one of the two that can use a GPU."""
        return self.engine in ("torch", "graphed")


#: The fields that every trial has, whatever its benchmark and its strategy are.
COMMON_FIELDS = Choices.model_fields | ModelSettings.model_fields | TrainingSettings.model_fields
SAMPLING_FIELDS = frozenset({"batch_nodes", "fanout", "outer_fanout"})
_FIELDS_OF_SAMPLES = {
    "node": {"headless", "sample_above", *SAMPLING_FIELDS},
    "subgraph": {"batch_size"},
}


def fields_of_other_samples(sample_kind: str) -> set[str]:
    """The common fields that have a meaning only for other kinds of sample."""
    others = (names for kind, names in _FIELDS_OF_SAMPLES.items() if kind != sample_kind)
    return set().union(*others)
