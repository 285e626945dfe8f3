"""What a pass through the model reads of its samples."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from cgl.engines.compiled import edge_kernels
from cgl.engines.compiled.edge_kernels import Entries
from cgl.engines.compiled.program import Program, Rows
from cgl.engines.compiled.simd import padded, zeros


class Links(NamedTuple):
    """A hop as the kernels read it, with its edges weighted as the GNN aggregates."""

    entries: Entries  # a row for each target, and a column for each input
    own: ndarray | None  # each target's place among the inputs; None if they are the same nodes
    bounds: ndarray  # the groups of the targets
    edge_bounds: ndarray
    attending: ndarray  # the groups of the first targets, as `edge_kernels` explains
    #: The features of the edges, if the model reads them. `entries` then has `Edges.counts`.
    edge_x: Rows | None = None

    @property
    def size(self) -> int:
        """The most targets that it can have."""
        return len(self.entries.ptr) - 1


class SparseRows(NamedTuple):
    """Sparse features."""

    matrix: csr_array
    bounds: ndarray

    @property
    def shape(self) -> tuple[int, int]:
        """That of the matrix."""
        return self.matrix.shape

    @property
    def entries(self) -> Entries:
        """The matrix as the kernels read it."""
        return Entries.of(self.matrix)


class SparsePiece(NamedTuple):
    """Sparse features of whichever nodes lie in a piece of a batch when the program runs."""

    entries: Entries
    shape: tuple[int, int]
    bounds: ndarray


class Inputs(ABC):
    """The samples of a batch. To the first layer it stands for their features."""

    hops: list[Links]  # one for each layer
    samples: ndarray  # int32: the row in the engine of each sample
    shares: ndarray  # [samples, 1]: its share of the batch's mean
    same_edges = False  # whether all layers read the same edges
    extra: Rows | None = None  # the classifier's further inputs

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int] | None:
        """That of the features, if they are dense."""

    @abstractmethod
    def features(self) -> Rows | SparseRows:
        """Those of the first layer's inputs."""

    def features_to_multiply(self) -> Rows | SparseRows | SparsePiece:
        """The same, in the form in which their product with weights is quickest."""
        return self.features()

    @abstractmethod
    def own_features(self, bounds: ndarray) -> Rows | SparseRows:
        """Those of its first targets."""

    @abstractmethod
    def aggregated_features(self) -> Rows | SparsePiece:
        """Their sum over its edges, which needs no weights and so is taken once."""

    def read_out(self, program: Program, layers: list[Rows]) -> Rows:
        """What the classifier reads, from the last layer's rows, or all that the model joins."""
        return layers[-1]


def aggregated(entries: Entries, x: ndarray) -> ndarray:
    """The product of a sparse matrix with dense features of any width."""
    width = x.shape[1]
    if width != padded(width):
        x = np.pad(x, [(0, 0), (0, padded(width) - width)])
    out = zeros(len(entries.ptr) - 1, x.shape[1])
    edge_kernels.gather(entries, 1, x, zeros(1, x.shape[1]), out)
    return np.ascontiguousarray(out[:, :width])
