"""Timed edges with no labels."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cgl.common.arrays import Features
from cgl.common.errors import InputError
from cgl.io.row_counts import RowCount


@dataclass(frozen=True, eq=False)
class EdgeList:
    """Rows in order of time, and nodes in order of their first row.

    Nodes that arrive at one time are in order of name, so no later row moves an earlier node.
    """

    names: np.ndarray  # [nodes]
    ends: np.ndarray  # [2, rows] source and target
    time: np.ndarray  # [rows]
    x: Features | None = None
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    inputs: tuple[RowCount, ...] = ()  # with that of these rows last
    is_target: np.ndarray | None = None  # [nodes] on the targets' side, if there are two sides
    directed: bool = True
    edge_x: np.ndarray | None = None  # [rows, features] float32
    reading: tuple[str, ...] = ()  # sentences on the columns, the sides and the direction
    file_ids: np.ndarray | None = None  # [nodes] if the names are distinct whole numbers

    @classmethod
    def as_written(
        cls, name: str, names: np.ndarray, ends: np.ndarray, time: np.ndarray, **fields: Any
    ) -> Self:
        """Every row, with self-loops, and with the rows of one time in the order given.

        `ends` are positions in `names`. Errors begin with `name`.
        """
        if not len(apart := time[ends[0] != ends[1]]):
            raise InputError(f"{name}: has no edge between two different nodes")
        if not np.isfinite(time).all():
            raise InputError(f"{name}: the time of an edge is not finite")
        if apart.min() == apart.max():
            raise InputError(
                f"{name}: all edges have the same time, so there is no later edge to predict"
            )
        fields.setdefault("inputs", (RowCount(Path(name).name, len(time)),))
        given = cls(np.asarray(names).astype(str), ends, time, **fields)
        return given._with_rows(np.argsort(time, kind="stable"))._renumbered()

    @classmethod
    def of(
        cls,
        name: str,
        names: np.ndarray,
        ends: np.ndarray,
        time: np.ndarray,
        x: Features | None = None,
    ) -> Self:
        """As `as_written`, and then `without_loops`."""
        return cls.as_written(name, names, ends, time, x=x).without_loops()

    def without_loops(self) -> Self:
        """With no self-loop, and with the rows of one time in order of their ends.

        The order of a file's rows then makes no difference, and neither does that of the two ends
        of an edge with no direction.
        """
        loops = self.ends[0] == self.ends[1]
        kept = self._with_rows(np.flatnonzero(~loops))._renumbered() if loops.any() else self
        if not kept.directed and kept.is_target is None:
            kept = replace(kept, ends=np.sort(kept.ends, axis=0))
        pairs = kept.ends[0].astype(np.int64) * len(kept.names) + kept.ends[1]
        counted = (each.dropping(self_loops=loops.sum()) for each in self.inputs[-1:])
        kept = replace(kept, inputs=(*self.inputs[:-1], *counted))
        return kept._with_rows(np.lexsort((pairs, kept.time)))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content, whatever file it came from."""
        digest, x = hashlib.sha256(json.dumps(self.names.tolist()).encode()), self.x
        features = (x.data, x.indices, x.indptr) if isinstance(x, csr_array) else (x,)
        for array in (self.ends, self.time.astype(np.float64), *features):
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        for name, array in {"is_target": self.is_target, "edge_x": self.edge_x}.items():
            if array is not None:
                digest.update(name.encode())
                digest.update(np.ascontiguousarray(array).data)
        digest.update(b"" if self.directed else b"undirected")
        return digest.hexdigest()

    def counts(self) -> dict[str, int]:
        """How many nodes and rows it has."""
        return {"nodes": len(self.names), "timed edges": len(self.time)}

    def _with_rows(self, rows: np.ndarray) -> Self:
        edge_x = None if self.edge_x is None else self.edge_x[rows]
        return replace(self, ends=self.ends[:, rows], time=self.time[rows], edge_x=edge_x)

    def _renumbered(self) -> Self:
        """With the nodes that have a row, in their order. The rows must be in theirs."""
        never = len(self.time)
        first, moment = np.full(len(self.names), never), np.searchsorted(self.time, self.time)
        for each in self.ends:
            np.minimum.at(first, each, moment)
        order = np.lexsort((self.names, first))[: np.count_nonzero(first < never)]
        number = np.empty(len(self.names), np.int32)
        number[order] = np.arange(len(order))
        names = np.array(self.names[order].tolist())
        numbers = whole_numbers(names)
        return replace(
            self,
            names=names,
            ends=number[self.ends],
            x=None if self.x is None else self.x[order],
            is_target=None if self.is_target is None else self.is_target[order],
            file_ids=numbers if numbers is not None and pd.Index(numbers).is_unique else None,
        )


def whole_numbers(names: np.ndarray) -> np.ndarray | None:
    """The ids as numbers, if all of them are whole ones."""
    texts = pd.Series(names, dtype="str")
    return texts.astype(np.int64).to_numpy() if texts.str.fullmatch("-?[0-9]{1,18}").all() else None
