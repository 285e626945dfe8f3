"""Timed edges with no labels."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from cgl.common.arrays import Features
from cgl.common.errors import InputError
from cgl.io.row_counts import RowCount


@dataclass(frozen=True, eq=False)
class EdgeList:
    """Rows in order of time, and nodes in order of their first row. No row is a self-loop."""

    names: np.ndarray  # [nodes]
    ends: np.ndarray  # [2, rows] source and target
    time: np.ndarray  # [rows]
    x: Features | None = None
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    inputs: tuple[RowCount, ...] = ()

    @classmethod
    def of(
        cls,
        name: str,
        names: np.ndarray,
        ends: np.ndarray,
        time: np.ndarray,
        x: Features | None = None,
    ) -> "EdgeList":
        """From rows in any order, whose `ends` are positions in `names`. Errors begin with `name`.

        Nodes that arrive at one time are in order of name, so no later row moves an earlier node.
        """
        apart = ends[0] != ends[1]
        count = RowCount(Path(name).name, len(time)).dropping(self_loops=np.sum(~apart))
        ends, time, names = ends[:, apart], time[apart], np.asarray(names).astype(str)
        if not len(time):
            raise InputError(f"{name}: has no edge between two different nodes")
        if not np.isfinite(time).all():
            raise InputError(f"{name}: the time of an edge is not finite")
        if time.min() == time.max():
            raise InputError(
                f"{name}: all edges have the same time, so there is no later edge to predict"
            )
        first = np.full(len(names), len(time))
        moment = np.unique(time, return_inverse=True)[1]
        for each in ends:
            np.minimum.at(first, each, moment)
        order = np.lexsort((names, first))[: np.count_nonzero(first < len(time))]
        number = np.empty(len(names), np.int32)
        number[order] = np.arange(len(order))
        ends = number[ends]
        rows = np.lexsort((ends[0].astype(np.int64) * len(order) + ends[1], moment))
        features = None if x is None else x[order]
        return cls(
            np.array(names[order].tolist()), ends[:, rows], time[rows], features, inputs=(count,)
        )

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, whatever file it came from."""
        digest, x = hashlib.sha256(json.dumps(self.names.tolist()).encode()), self.x
        features = (x.data, x.indices, x.indptr) if isinstance(x, csr_array) else (x,)
        for array in (self.ends, self.time.astype(np.float64), *features):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def counts(self) -> dict[str, int]:
        """How many nodes and rows it has."""
        return {"nodes": len(self.names), "timed edges": len(self.time)}
