"""What a built-in GNN declares, and the operations that its convolution is written in.

Each operation has a torch form in `cgl.models.operations` and a compiled one in
`cgl.engines.compiled.operations`, so one definition trains on every engine.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, Protocol, TypeVar

if TYPE_CHECKING:
    from numpy import ndarray
    from torch import Tensor, nn

Activation = Literal["relu", "elu"]
M = TypeVar("M")  # an engine's matrix, with a row for each node or edge
Values = TypeVar("Values", "ndarray", "Tensor", covariant=True)

SLOPE = 0.2  # of the LeakyReLU in attention scores


class Edges(Protocol[Values]):
    """The edges j→i that a layer reads, with a self-loop added to each node. A value for each."""

    @property
    def is_loop(self) -> Values:
        """Whether it is an added self-loop."""

    @property
    def counts(self) -> Values:
        """How many of the graph's own edges it stands for, which sampling raises above 1."""

    @property
    def degrees(self) -> Values:
        """The sum of `counts` over the edges into i, and at least 1."""

    @property
    def normalised(self) -> Values:
        """Its entry of Â = D^-½ (A + I) D^-½, times the edges that it stands for."""


class Layer(Protocol[M]):
    """One convolution's edges and weights. A weight goes by its name in the PyG module.

    The edges lead from the layer's inputs j to its targets i. A result may take the place of an
    argument that an earlier operation of the same layer returned.
    """

    @property
    def has_edge_features(self) -> bool:
        """Whether each edge has features e_ij. Those of an added self-loop are zeros."""

    def linear(self, x: M, weight: str, bias: str | None = None, onto: M | None = None) -> M:
        """x W + b, or else `onto` + x W."""

    def propagate(self, x: M, weight: str, bias: str | None = None) -> M:
        """Σ_j w_ij x_j W + b for each target, where w is the GNN's `edge_weights`."""

    def rectified_sum(self, x: M, weight: str, bias: str) -> M:
        """x_i + Σ_j ReLU(x_j + e_ij W + b) for each target, over the graph's own edges."""

    def targets(self, x: M) -> M:
        """The targets' own rows of the input."""

    def normalise(self, h: M, module: str) -> M:
        """Apply the normalisation of this name."""

    def activate(self, h: M, kind: Activation) -> M:
        """ReLU or ELU."""

    def added_relus(self, first: M, second: M) -> M:
        """ReLU(first) + ReLU(second)."""

    def messages(self, x: M, weight: str, bias: str | None = None) -> M:
        """x_j W + b for each input, head by head. Only the operations below can read it."""

    def queries(self, x: M, weight: str, bias: str | None = None) -> M:
        """The same for the targets."""

    def additive_scores(self, messages: M, of_source: str, of_target: str) -> M:
        """a_sᵀ m_j + a_tᵀ m_i for each edge and head."""

    def edge_scores(self, weight: str, vector: str, onto: M) -> M:
        """`onto` + aᵀ(e_ij W) for each edge and head."""

    def pair_scores(self, messages: M, queries: M, vector: str, of_edges: str) -> M:
        """aᵀ LeakyReLU(m_j + q_i + e_ij W) for each edge and head, where W is `of_edges`.

        The last term is left out if the edges have no features.
        """

    def similarities(self, h: M) -> M:
        """h_jᵀ tanh(h_i) for each edge, where h has a row for each input."""

    def softmax(self, scores: M, slope: float = 1.0) -> M:
        """Of LeakyReLU(scores), over the edges into each target. A slope of 1 is no LeakyReLU."""

    def attend(self, attention: M, messages: M, bias: str) -> M:
        """Σ_j α_ij m_j + b for each target, with the heads side by side."""


class Shape(NamedTuple):
    """The sizes of one convolution."""

    inputs: int
    width: int  # of any hidden layer inside it
    outputs: int  # of each head
    heads: int
    edge_inputs: int = 0  # the features of an edge, if the GNN reads them


class GNN(ABC):
    """A convolution, which a model stacks `layers` times, on nodes or on subgraphs."""

    name: ClassVar[str]
    display_name: ClassVar[str]
    #: Raised by a change that alters its results.
    behaviour_version: ClassVar[int] = 1
    #: Follows each convolution.
    activation: ClassVar[Activation | None] = "relu"
    #: The kinds of sample that it serves. If empty, it serves all.
    sample_kinds: ClassVar[Sequence[str]] = ()
    #: Whether its convolution takes the features of the edges, where small graphs have them.
    reads_edge_features: ClassVar[bool] = False
    #: Whether it learns the weights of its edges, with `heads` heads in all layers but the last.
    has_attention: ClassVar[bool] = False
    #: Whether it has a normalisation. That is BatchNorm on subgraphs. On nodes it is LayerNorm, as
    #: BatchNorm would make each node's output depend on all other nodes of the graph.
    normalises: ClassVar[bool] = False
    #: What embeds a subgraph. `mean` is the mean of the last layer, with dropout after each layer.
    #: `sums` joins the sums of all layers, which then pass a linear layer, ReLU and dropout.
    #: `gated` joins the last layer's maximum and its sum under a learned gate for each node, which
    #: then pass a linear layer, ReLU, dropout and BatchNorm.
    readout: ClassVar[Literal["mean", "sums", "gated"]] = "mean"
    #: Roughly how many times longer than GCN's its step takes.
    relative_cost: ClassVar[float] = 1

    @abstractmethod
    def module(self, shape: Shape, norm: Callable[[int], nn.Module]) -> nn.Module:
        """The stock PyG layer, which holds the weights and which `convolve` must equal."""

    @abstractmethod
    def convolve(self, layer: Layer[M], x: M) -> M:
        """From a row for each of the layer's inputs to a row for each of its targets."""

    @abstractmethod
    def edge_coefficients(self, layers: Sequence[Layer[M]], x: M) -> M:
        """The attention-like weights that TWP protects (Liu, Yang and Wang, 2021)."""

    def edge_weights(self, edges: Edges[Values]) -> Values:
        """Those of `Layer.propagate`. By default it sums over a node and its neighbours."""
        return edges.counts + edges.is_loop


def similarity_coefficients(layer: Layer[M], h: M, slope: float = SLOPE) -> M:
    """TWP's stand-in for attention: the softmax of LeakyReLU(h_jᵀ tanh(h_i))."""
    return layer.softmax(layer.similarities(h), slope)
