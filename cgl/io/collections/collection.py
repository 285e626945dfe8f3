"""Many small graphs with their labels."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cgl.io.row_counts import RowCount


@dataclass(frozen=True, eq=False)
class GraphCollection:
    """Graph g owns the nodes `node_ptr[g]:node_ptr[g + 1]` (at least one), and so for edges."""

    x: np.ndarray  # [N, F] float32
    edges: np.ndarray  # [2, E] int64 source and target, as rows of x; none twice, and no self-loop
    edge_x: np.ndarray  # [E, D] float32, where D is 0 if the edges have no features
    node_ptr: np.ndarray  # [G + 1]
    edge_ptr: np.ndarray  # [G + 1]
    names: np.ndarray  # [G] distinct ids
    same: np.ndarray  # [G] the number of the first graph that is the same one, or else its own
    labels: np.ndarray  # [G, columns] index into that column's `classes`, or UNLABELLED
    columns: list[str]  # the name of each column of labels
    classes: list[list[str]]  # of each column, in order. Numbers are ordered by their value
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    inputs: tuple[RowCount, ...] = ()  # what became of the rows of each input

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content."""
        digest = hashlib.sha256(json.dumps([self.columns, self.classes]).encode())
        digest.update(json.dumps(self.names.tolist()).encode())
        for array in (self.x, self.edges, self.edge_x, self.node_ptr, self.same, self.labels):
            digest.update(f"{array.shape}".encode() + array.tobytes())
        return digest.hexdigest()

    def counts(self) -> dict[str, int]:
        """Its sizes, by what is counted."""
        return {"graphs": len(self), "nodes": len(self.x), "label_columns": len(self.columns)}
