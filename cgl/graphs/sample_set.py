"""A kind of sample. The training loop and the strategies know samples through this class alone."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np

from cgl.common.arrays import Features, dense
from cgl.graphs.node_graph import NodeGraph, Step
from cgl.graphs.pairs import Pairs

EDGE_BYTES, LABEL_BYTES = 8, 4
#: From a graph and the sources and targets of some pairs in it, a row for each pair.
PairReader = Callable[[NodeGraph, np.ndarray, np.ndarray], np.ndarray]


def class_weights(y: np.ndarray) -> np.ndarray:
    """A weight for each label, such that the classes count equally and the mean weight is 1."""
    _, kind, counts = np.unique(y, return_inverse=True, return_counts=True)
    return len(y) / (len(counts) * counts[kind])


class PackedGraphs(NamedTuple):
    """A small graph for each sample. Graph g owns the rows `node_ptr[g]:node_ptr[g + 1]`."""

    x: Features  # [nodes, features]
    edges: np.ndarray  # [2, edges] source and target, as rows of x
    node_ptr: np.ndarray  # [graphs + 1]
    edge_ptr: np.ndarray  # [graphs + 1]
    centre: np.ndarray  # [graphs] the row of x that each label belongs to


class Footprint(NamedTuple):
    """The size of some samples, with the neighbours and edges that a GNN reads of them."""

    nodes: int = 0
    bytes: int = 0

    @classmethod
    def around(cls, graph: NodeGraph, nodes: np.ndarray, layers: int) -> Self:
        """What a GNN of so many layers reads for these nodes."""
        x, inner = graph.x, graph.within(layers - 1, nodes)
        reach = graph.within(1, inner)
        edges = (np.diff(graph.adjacency.indptr)[inner] - 1).sum()
        if isinstance(x, np.ndarray):
            features = 4 * len(reach) * x.shape[1]
        else:  # an entry is a value and its column
            features = 8 * np.diff(x.indptr)[reach].sum()
        return cls(len(reach), features + EDGE_BYTES * edges)


class SampleSet(ABC):
    """Labelled samples of one kind, in flat arrays that Ray's object store can share.

    A subclass is a frozen dataclass with the fields `y` and `weight`.
    """

    #: What `Benchmark.sample_kind` and `Strategy.sample_kinds` call it.
    kind: ClassVar[str]
    #: Whether one name can stand for several samples, which differ in their labels.
    shares_names: ClassVar[bool] = False

    y: np.ndarray  # [samples] classes from 0
    weight: np.ndarray  # [samples] in the loss

    if TYPE_CHECKING:  # each of these is a field in one subclass and a property in another

        @property
        def names(self) -> np.ndarray:
            """The id of each sample, which is empty for one that a strategy made."""

        @property
        def graph(self) -> NodeGraph:
            """One undirected graph that holds all the samples."""

        @property
        def nodes(self) -> np.ndarray:
            """The node of `graph` that each sample is centred on."""

    def __len__(self) -> int:
        return len(self.y)

    @abstractmethod
    def __getitem__(self, chosen: np.ndarray) -> Self:
        """The samples at these positions."""

    @classmethod
    @abstractmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The samples of all parts in order, as one set that holds only what they need."""

    @property
    def edge_width(self) -> int:
        """How many features each edge has for a GNN."""
        return 0

    @property
    def joins_with(self) -> Hashable:
        """It is equal for all sets that can be `joined`."""
        return None

    @classmethod
    def made(cls, content: PackedGraphs, y: np.ndarray, names: np.ndarray) -> Self:
        """Samples of a strategy's own making, each of the weight 1."""
        raise ValueError(f"a strategy cannot make samples of the kind {cls.kind}")

    @classmethod
    def any_nodes(cls, step: Step | None, nodes: np.ndarray) -> Self:
        """These nodes of a stage's graph, with the labels of those that are training nodes."""
        raise ValueError(f"these samples are of the kind {cls.kind}, and not nodes")

    @property
    @abstractmethod
    def storage(self) -> Hashable:
        """The object that holds the features and edges. Sets that share it are counted once."""

    @abstractmethod
    def footprint(self, others: Sequence[tuple[Self, np.ndarray]], layers: int) -> Footprint:
        """The size of the samples at some positions of sets that share this one's `storage`."""

    def edges_around(self, position: int, nodes: np.ndarray) -> np.ndarray:
        """[2, edges]: at least the sample's edges that join these nodes of `graph`."""
        links = self.graph.adjacency[nodes].tocoo()
        edges = np.stack([links.col, nodes[links.row]])
        return edges[:, edges[0] != edges[1]]

    def propagated(self, steps: int, chosen: np.ndarray) -> Features:
        """The row of Â^steps X of each chosen sample."""
        return self.graph.propagated(steps, self.nodes[chosen])

    def neighbour_means(self, chosen: np.ndarray) -> Features:
        """The mean of the features of each chosen sample's neighbours."""
        return self.graph.neighbour_means(self.nodes[chosen])

    def with_features(self, x: np.ndarray) -> Self:
        """The same samples, with this matrix in place of that of `graph`."""
        raise NotImplementedError

    def table(self, chosen: np.ndarray, with_neighbours: bool) -> Features:
        """As `Samples.table`."""
        own = self.propagated(0, chosen)
        return (
            np.hstack([dense(own), dense(self.neighbour_means(chosen))]) if with_neighbours else own
        )

    def pairs(self, chosen: np.ndarray) -> Pairs:
        """The chosen samples with their history."""
        raise ValueError(f"these samples are of the kind {self.kind}, and not pairs")

    def of_pairs(self, read: PairReader, chosen: np.ndarray) -> np.ndarray:
        """As `Samples.of_pairs`."""
        raise ValueError(f"these samples are of the kind {self.kind}, and not pairs")

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The position of each distinct sample, and each sample's place among those."""
        return np.arange(len(self)), np.arange(len(self))

    def own_nodes(self, position: int) -> np.ndarray:
        """The nodes of `graph` that one sample's label belongs to."""
        return self.nodes[[position]]


def labels_and_weights(sets: Sequence[SampleSet]) -> tuple[np.ndarray, np.ndarray]:
    """Those of all samples of these sets, in order."""
    return np.concatenate([s.y for s in sets]), np.concatenate([s.weight for s in sets])
