"""One graph with node features and labels, and no times."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from cgl.common.arrays import UNLABELLED, Features
from cgl.common.errors import InputError
from cgl.io.row_counts import RowCount
from cgl.io.stream import MOST_CLASSES, Stream, compact

OWN_SPLIT_NOTE = "The data's own split is not used: each class is split anew."
_MOST_ENTRIES = 2**31 - 1  # of the adjacency matrix, whose indices have 32 bits


@dataclass(frozen=True, eq=False)
class StaticGraph:
    """Edges have no direction and no weight."""

    names: np.ndarray  # [N]
    label: np.ndarray  # [N] index into `classes`, or UNLABELLED
    classes: list[str]
    x: Features  # [N, F] float32
    links: sparse.csr_array  # [N, N] Boolean and symmetric, with a full diagonal
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    feature_names: tuple[str, ...] = ()  # empty where the files have no header
    inputs: tuple[RowCount, ...] = ()  # what became of the rows of each input, with the edges last

    @classmethod
    def of(
        cls,
        x: Any,
        ends: Any,
        y: Any,
        names: np.ndarray | None = None,
        classes: list[str] | None = None,
        notes: tuple[str, ...] = (),
        inputs: tuple[RowCount, ...] = (),
    ) -> Self:
        """From unchecked arrays. `ends` are the sources and the targets, and −1 in `y` is no label.

        `classes` names each value of `y`. The last of the `inputs` is that of the edges.
        Raises `InputError` if the arrays make no graph.
        """
        x = _features(x)
        size = x.shape[0]
        label, classes = _labels(np.asarray(y), size, classes)
        names = np.arange(size).astype(f"U{len(str(size))}") if names is None else names
        if names.shape != (size,) or len(np.unique(names)) < size:
            raise InputError(f"the {size:,} nodes need one name each, and no name twice")
        links = _links(ends[0], ends[1], size)
        if inputs:
            loops = int(np.count_nonzero(ends[0] == ends[1]))
            inputs = (*inputs[:-1], inputs[-1].of_edges(loops, (links.nnz - size) // 2))
        return cls(names, label, classes, x, links, notes=notes, inputs=inputs)

    @classmethod
    def of_stream(cls, stream: Stream) -> Self:
        """Every node and edge that the stream ever has."""
        notes = stream.notes
        if stream.moments > 1:
            notes += ("The times are ignored: every node and edge of the data is used.",)
        if stream.part is not None:
            notes += (OWN_SPLIT_NOTE,)
        graph = cls.of(
            stream.x,
            stream.edges[:2],
            stream.label,
            stream.names,
            stream.classes,
            notes,
            stream.inputs,
        )
        return replace(graph, feature_names=stream.feature_names)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, whatever files it came from."""
        x, links = self.x, self.links
        digest = hashlib.sha256(json.dumps([self.classes, x.shape]).encode())
        features = (x,) if isinstance(x, np.ndarray) else (x.data, x.indices, x.indptr)
        for array in (self.names, self.label, links.indices, links.indptr, *features):
            digest.update(np.ascontiguousarray(array).view(np.uint8).data)
        return digest.hexdigest()

    def counts(self) -> dict[str, int]:
        """How many nodes, edges and classes it has. An edge counts once."""
        size = len(self.names)
        return {"nodes": size, "edges": (self.links.nnz - size) // 2, "classes": len(self.classes)}


def _features(x: Any) -> Features:
    if x is None:
        raise InputError("has no node features, which this benchmark needs")
    if x.ndim != 2 or 0 in x.shape or x.dtype.kind not in "biuf":
        raise InputError(f"the features must be a matrix of numbers, not {x.shape} of {x.dtype}")
    with np.errstate(over="ignore"):
        x = x.astype(np.float32, copy=False)
    if sparse.issparse(x):
        (x := sparse.csr_array(x, copy=True)).sum_duplicates()
        x.eliminate_zeros()
    if not np.isfinite(x if isinstance(x, np.ndarray) else x.data).all():
        entries = sparse.coo_array(x)
        first = np.argmin(np.isfinite(entries.data))
        raise InputError(
            f"feature {entries.col[first]} of node {entries.row[first]} (both from 0) is "
            f"{entries.data[first]}; features must be finite in single precision"
        )
    return compact(x)


def _labels(y: np.ndarray, size: int, names: list[str] | None) -> tuple[np.ndarray, list[str]]:
    """The classes that occur, in the order of their numbers, and each node's index among them."""
    if y.shape not in ((size,), (size, 1)):
        raise InputError(f"has {size:,} nodes and labels of the shape {y.shape}; each needs one")
    y = np.where(np.isnan(y), UNLABELLED, y) if y.dtype.kind == "f" else y
    if y.dtype.kind not in "biuf" or (y != np.floor(y)).any() or (y < UNLABELLED).any():
        raise InputError("a label must be a whole number from 0, or −1 for no label")
    y = y.ravel().astype(np.int64)
    found = np.unique(y[y != UNLABELLED])
    if not 1 <= len(found) <= MOST_CLASSES:
        raise InputError(f"has {len(found):,} classes; from 2 to {MOST_CLASSES:,} are needed")
    if names is not None and found[-1] >= len(names):
        raise InputError(f"a node has the label {found[-1]}, and only {len(names)} have a name")
    classes = [str(each if names is None else names[each]) for each in found]
    return np.where(y == UNLABELLED, UNLABELLED, np.searchsorted(found, y)), classes


def _links(source: np.ndarray, target: np.ndarray, size: int) -> sparse.csr_array:
    if 2 * len(source) + size > _MOST_ENTRIES:
        raise InputError(f"has more than the limit of {_MOST_ENTRIES // 2:,} edges")
    for ends in (source, target):
        if ends.size and ends.dtype.kind not in "iu":
            raise InputError(f"the ends of the edges must be stored as integers, not {ends.dtype}")
        if ends.size and (ends.min() < 0 or ends.max() >= size):
            raise InputError(f"an edge names a node that is not among 0 to {size - 1}")
    own = np.arange(size)
    pairs = (source, target, own), (target, source, own)
    row, column = (np.concatenate(each, dtype=np.int32, casting="unsafe") for each in pairs)
    return sparse.coo_array((np.ones(len(row), bool), (row, column)), (size, size)).tocsr()
