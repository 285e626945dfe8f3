"""A graph whose nodes and edges come and go, as flat arrays."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cgl.common.arrays import UNLABELLED, Features
from cgl.common.errors import InputError
from cgl.io.row_counts import RowCount

#: The moment of something that does not happen.
NEVER = 2**31 - 1
#: The `part` of a node that is in no split.
NO_SPLIT = -1
MOST_CLASSES = 1000
_SPARSE_BELOW = 0.1  # the share of features that are not zero


@dataclass(frozen=True, eq=False)
class Stream:
    """Time is counted in moments from 0. A thing exists from `added` until just before `removed`.

    Nodes are in order of arrival, so the nodes so far are always the first rows, and no later node
    shifts an earlier one.
    """

    names: np.ndarray  # [N]
    label: np.ndarray  # [N] index into `classes`, or UNLABELLED
    classes: list[str]
    part: np.ndarray | None  # [N] 0 train, 1 validation, 2 test or NO_SPLIT, if the data say
    x: Features | None  # [N, F] float32
    lives: np.ndarray  # [2, N] added and removed
    edges: np.ndarray  # [4, E] the lower end, the higher end, added and removed; may repeat
    moments: int
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    feature_names: tuple[str, ...] = ()  # empty where the files have no header
    no_label_words: dict[str, int] = field(default_factory=dict)  # with the count of their nodes
    inputs: tuple[RowCount, ...] = ()  # what became of the rows of each file, with the edges last

    @classmethod
    def of(
        cls,
        names: np.ndarray,
        labels: np.ndarray,
        part: np.ndarray | None,
        x: np.ndarray | None,
        lives: np.ndarray,
        edges: np.ndarray,
        moments: int,
        notes: tuple[str, ...] = (),
        written_labels: np.ndarray | None = None,
    ) -> "Stream":
        """From checked arrays in any order. `labels` are text, and empty for an unlabelled node.

        Nodes that never arrive and edges from a node to itself are left out. An edge is removed
        with either of its ends. `written_labels` are the labels as the files spell them.
        """
        names, arrives = np.asarray(names).astype(str), lives[0] != NEVER
        order = np.lexsort((names, lives[0]))[: arrives.sum()]
        if not arrives.all():
            notes += (f"{(~arrives).sum():,} nodes have no edge, and so never enter the graph.",)
        if (loops := edges[0] == edges[1]).any():
            notes += (f"{loops.sum():,} edges from a node to itself are ignored.",)
        row = np.zeros(len(names), np.int64)
        row[order] = np.arange(len(order))
        source, target, added, removed = edges[:, ~loops]
        removed = np.minimum(removed, np.minimum(lives[1, source], lives[1, target]))
        links = np.vstack([np.sort([row[source], row[target]], axis=0), added, removed])
        classes, label = classes_of(np.asarray(labels).astype(str)[order])
        words: Counter[str] = Counter()
        if written_labels is not None:
            words.update(filter(None, written_labels[order][label == UNLABELLED].tolist()))
        return cls(
            names[order],
            label,
            classes,
            None if part is None else part[order].astype(np.int8),
            None if x is None else compact(x[order].astype(np.float32, copy=False)),
            np.ascontiguousarray(lives[:, order], np.int64),
            np.ascontiguousarray(links[:, np.lexsort(links[::-1])], np.int64),
            moments,
            notes=notes,
            no_label_words=dict(words.most_common()),
        )

    def counting(
        self, names: np.ndarray, of_nodes: Sequence[tuple[RowCount, np.ndarray]], edges: RowCount
    ) -> "Stream":
        """With its `inputs`. The kept rows of each table of nodes are positions among `names`."""
        arrives = pd.Index(np.asarray(names).astype(str)).isin(self.names)
        low, high, _, removed = self.edges
        pair = np.cumsum((np.diff(low, prepend=-1) != 0) | (np.diff(high, prepend=-1) != 0))
        # A row adds nothing if an earlier one for the same two nodes lasts at least as long.
        lasts = np.maximum.accumulate(pair * (NEVER + 1) + removed)
        distinct = int(np.count_nonzero(np.diff(lasts, prepend=-1)))
        counts = [count.of_nodes(nodes, arrives) for count, nodes in of_nodes]
        return replace(self, inputs=(*counts, edges.of_edges(edges.kept - len(low), distinct)))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, whatever files it came from."""
        head = self.names.tolist(), self.classes, self.moments, self.part is None
        digest = hashlib.sha256(json.dumps(head).encode())
        x = self.x
        features = (x.data, x.indices, x.indptr, x.shape) if isinstance(x, csr_array) else (x,)
        for array in (self.label, self.part, self.lives, self.edges, *features):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def counts(self) -> dict[str, int]:
        """How many nodes and distinct edges ever exist, and how many classes there are."""
        pairs = np.unique(self.edges[0] * len(self.names) + self.edges[1])
        return {"nodes": len(self.names), "edges": len(pairs), "classes": len(self.classes)}


def classes_of(labels: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The classes in order, whole numbers by their value, and each node's index among them."""
    found, inverse = np.unique(labels, return_inverse=True)
    classes = sorted(filter(None, found.tolist()), key=lambda c: (len(c) * c.isdecimal(), c))
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise InputError(f"has {len(classes):,} classes; from 2 to {MOST_CLASSES:,} are needed")
    index = {name: i for i, name in enumerate(classes)}
    return classes, np.array([index.get(name, UNLABELLED) for name in found], np.int64)[inverse]


def compact(x: Features) -> Features:
    """The features as a sparse matrix if most are zero, and else as a dense one."""
    dense = isinstance(x, np.ndarray)
    if (np.count_nonzero(x) if dense else x.size) >= _SPARSE_BELOW * x.shape[0] * x.shape[1]:
        return x if isinstance(x, np.ndarray) else x.toarray()
    x = csr_array(x)
    if not dense:  # whose indices have the width that their file gave them
        x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)
    return x
