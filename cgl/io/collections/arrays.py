"""The nodes and edges of graphs that are not read from SMILES.

An edge has the direction that it is given, as in PyG, so an undirected one is listed both ways.
Self-loops are dropped, an edge that is listed twice counts once, and a graph with no node is
dropped. Nodes that have no features get 17: their degree as one of 0 to 14 or as higher, and the
logarithm of one plus their degree.
"""

import numpy as np

from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.collections.collection import GraphCollection
from cgl.io.collections.labels import Labels
from cgl.io.collections.same import first_copies
from cgl.io.row_counts import RowCount

_DEGREES = 16


def collection_of(
    name: str,
    graph_of: np.ndarray,
    x: np.ndarray,
    edges: np.ndarray,
    edge_x: np.ndarray,
    labels: Labels,
    first_id: int,
    inputs: tuple[RowCount, ...],
) -> GraphCollection:
    """From each node's graph, and edges that stay within a graph. Features may have no column.

    The graphs are called by their numbers, from `first_id`. The first of the `inputs` is that of
    the graphs, and the second that of the edges.
    """
    size, notes = len(x), labels.notes
    if not size:
        raise InputError(f"{name}: no graph has a node")
    order = np.argsort(graph_of, kind="stable")
    x, (source, target) = x[order].astype(np.float32), np.argsort(order)[edges]
    proper = np.flatnonzero(source != target)
    pairs, first = np.unique(source[proper] * size + target[proper], return_index=True)
    edges, edge_x = np.stack(np.divmod(pairs, size)), edge_x[proper[first]].astype(np.float32)
    if one_way := np.count_nonzero(~np.isin(edges[1] * size + edges[0], pairs, assume_unique=True)):
        notes += (f"{one_way:,} edges are listed in one direction only, and are used that way.",)
    if not x.shape[1]:
        limits.check_collection(name, features=size * (_DEGREES + 1))
        x = _degree_features(np.bincount(edges[1], minlength=size))
        notes += ("The nodes have no features, so their degrees are used.",)

    kept, sizes = np.unique(graph_of, return_counts=True)
    node_ptr = np.append(0, sizes.cumsum())
    of_graphs, of_edges, *others = inputs
    of_graphs = of_graphs.dropping(no_nodes=len(labels.values) - len(kept))
    of_edges = of_edges.dropping(
        self_loops=len(source) - len(proper), repeated=len(proper) - len(pairs)
    )
    return GraphCollection(
        x,
        edges,
        edge_x,
        node_ptr,
        np.searchsorted(edges[0], node_ptr),
        np.array([str(each + first_id) for each in kept]),
        first_copies(x, edges, edge_x, node_ptr),
        labels.values[kept],
        labels.columns,
        labels.classes,
        notes=notes,
        inputs=(of_graphs, of_edges, *others),
    )


def _degree_features(degree: np.ndarray) -> np.ndarray:
    x = np.eye(_DEGREES, _DEGREES + 1, dtype=np.float32)[np.minimum(degree, _DEGREES - 1)]
    x[:, -1] = np.log1p(degree)
    return x
