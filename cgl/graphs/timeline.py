"""One graph that grows edge by edge, which all stages share."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from scipy.sparse import csr_array

from cgl.common.arrays import Features
from cgl.common.errors import InputError
from cgl.graphs.history import History
from cgl.graphs.node_graph import NodeGraph
from cgl.graphs.structure import structural_features

NO_GRAPHS = (
    "the protocol dyglib reads each pair at its own time, so its stages have no graph. A GNN, a "
    "rule that reads a graph, and `predict` all need one; use protocol = live for them"
)
_GRAPHS_KEPT = 2  # a stage trains on its own graph, and is then tested on the next


@dataclass(frozen=True, eq=False)
class Timeline:
    """Timed edges in stages, which count from 1. Nodes are in the order of their first edge.

    A stage's graph is cut from the final one when it is asked for, so the memory does not grow with
    the number of stages.
    """

    names: np.ndarray  # [nodes]
    ends: np.ndarray  # [2, rows] source and target, in order of time
    time: np.ndarray  # [rows]
    bounds: np.ndarray  # [stages + 1] the first row of each stage, and the number of rows
    known: np.ndarray  # [stages] how many nodes there are once each stage has ended
    #: The final undirected graph with self-loops. An entry is 1 + the row in which its two nodes
    #: first meet, and 0 for a self-loop. It is empty where pairs have times of their own.
    first_rows: csr_array
    features: Sequence[Features] | None  # as each stage ends, unless the data have none
    is_target: np.ndarray | None  # [nodes] on the targets' side, if the graph has two sides
    directed: bool
    edge_x: np.ndarray | None  # [rows, features]
    history: History
    #: [rows] whether training may not see each, where it reads a timeline of its own without them.
    withheld: np.ndarray | None = None

    def size(self, stage: int) -> int:
        """How many nodes the graph before this stage has."""
        return int(self.known[max(stage - 2, 0)])

    def candidates(self, stage: int) -> np.ndarray:
        """Those of these nodes that can be an edge's target, in rising order."""
        nodes = np.arange(self.size(stage), dtype=np.int32)
        return nodes if self.is_target is None else nodes[self.is_target[: len(nodes)]]

    def rows(self, stage: int) -> np.ndarray:
        """[2, rows]: the edges of this stage."""
        return self.ends[:, self.bounds[stage - 1] : self.bounds[stage]]

    def graph(self, stage: int) -> NodeGraph:
        """That of all edges before this stage. The first stage, which has none, gets its own."""
        if not self.first_rows.shape[0]:
            raise InputError(NO_GRAPHS)
        kept, stage = _graphs.setdefault(self, {}), max(stage, 2)
        graph = kept[stage] = kept.pop(stage) if stage in kept else self._cut(stage)
        for oldest in [*kept][:-_GRAPHS_KEPT]:
            del kept[oldest]
        return graph

    def _cut(self, stage: int) -> NodeGraph:
        size, final = self.size(stage), self.first_rows
        ptr = final.indptr[: size + 1]
        inside = final.data[: ptr[-1]] <= self.bounds[stage - 1]
        degrees = np.add.reduceat(inside, ptr[:-1], dtype=ptr.dtype)
        columns, scale = final.indices[: ptr[-1]][inside], degrees**-0.5
        values = (np.repeat(scale, degrees) * scale[columns]).astype(np.float32)
        ptr = np.append(0, np.cumsum(degrees)).astype(ptr.dtype)
        adjacency = csr_array((values, columns, ptr), (size, size))
        x = self.features[stage - 2][:size] if self.features else structural_features(adjacency)
        activity = np.bincount(self.rows(stage - 1).ravel(), minlength=size)
        return NodeGraph(x, adjacency, self.names[:size], activity)


#: The graphs that were last asked for. They lie here so that a timeline stays plain data.
_graphs = WeakKeyDictionary[Timeline, dict[int, NodeGraph]]()


def first_meetings(ends: np.ndarray, size: int) -> csr_array:
    """`Timeline.first_rows`, of these [2, rows] edges among `size` nodes."""
    low, high = np.sort(ends, axis=0)
    rows = np.unique(low.astype(np.int64) * size + high, return_index=True)[1].astype(np.int32)
    rows = rows[low[rows] != high[rows]]
    nodes, low, high = np.arange(size, dtype=np.int32), low[rows], high[rows]
    places = np.concatenate([low, high, nodes]), np.concatenate([high, low, nodes])
    return csr_array((np.concatenate([rows + 1, rows + 1, 0 * nodes]), places), (size, size))
