"""The fields of the model and of its training, which only a trial with a GNN has."""

from typing import Literal, NamedTuple

from pydantic import Field

from cgl.api.part import Fields

SAMPLING_FIELDS = frozenset({"batch_nodes", "fanout", "outer_fanout"})


class ModelSettings(Fields):
    """The GNN.

    Fields:
        gnn: `gcn`, `gat`, `gatv2`, `gin`, `sage` (GraphSAGE), a plug-in, or `gcn_sum`. That is
            CGLB's GCN, which sums over a node and its neighbours, with no normalising and no bias.
            Small graphs can also have `gcn_residual`, and links a model of a pair's history, such
            as `history`.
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
        batch_size: How many subgraphs a step takes, or how many pairs for a model of a pair.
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


class NetworkSettings(NamedTuple):
    """All that an engine reads of a trial's settings."""

    model: ModelSettings
    training: TrainingSettings
    importance_nodes: int  # how many single nodes an importance is averaged over
