"""The default graphs: seeded and synthetic.

They are 600 short chains, with one column of eight classes and four columns of two. They model no
real molecules.
"""

import numpy as np

from cgl.common.arrays import UNLABELLED, pointers
from cgl.common.randomness import stream
from cgl.io.collections.collection import GraphCollection

_FEWEST_NODES, _MOST_NODES = 6, 14
_OWN_KIND = 0.5  # the share of a graph's nodes whose kind is its class
_EDGE_KINDS = 3
_GAPS = 0.15  # the share of empty cells in each column of two classes


def synthetic_collection(
    seed: int = 0, graphs: int = 600, classes: int = 8, tasks: int = 4
) -> GraphCollection:
    """Chains of nodes, whose features are the one-hot kinds of the nodes and of the edges.

    The column `kind` has the `classes`: a graph has many nodes of its own class's kind. Each of the
    `tasks` further columns has two classes, and gaps. The first says whether a graph has many edges
    of the first kind, so only the edges' features tell it. Each other one says whether a random
    weighting of the graph's nodes is high. About a third of the graphs are positive.
    """
    rng = stream(seed, "synthetic collection")
    kind = rng.permutation(graphs) % classes
    sizes = rng.integers(_FEWEST_NODES, _MOST_NODES + 1, graphs)
    owner = np.repeat(np.arange(graphs), sizes)
    is_own = rng.random(len(owner)) < _OWN_KIND
    node_kind = np.where(is_own, kind[owner], rng.integers(classes, size=len(owner)))

    left = np.flatnonzero(owner[:-1] == owner[1:])  # each is joined to the next node, both ways
    edges = np.stack([left, left + 1, left + 1, left], axis=1).reshape(-1, 2).T
    edge_kind = rng.integers(_EDGE_KINDS, size=len(left))

    scores = [np.bincount(owner[left], edge_kind == 0) / (sizes - 1)]
    scores += [
        np.bincount(owner, rng.normal(size=classes)[node_kind]) / sizes for _ in range(tasks)
    ]
    columns = [kind]
    for score in scores[:tasks]:
        positive = score > np.quantile(score, 2 / 3)
        columns.append(np.where(rng.random(graphs) < _GAPS, UNLABELLED, positive))
    return GraphCollection(
        x=np.eye(classes, dtype=np.float32)[node_kind],
        edges=np.ascontiguousarray(edges),
        edge_x=np.eye(_EDGE_KINDS, dtype=np.float32)[edge_kind.repeat(2)],
        node_ptr=pointers(owner, graphs),
        edge_ptr=pointers(owner[edges[0]], graphs),
        names=np.arange(graphs).astype(str),
        same=np.arange(graphs),
        labels=np.column_stack(columns),
        columns=["kind", *(f"task{number}" for number in range(1, tasks + 1))],
        classes=[[str(each) for each in range(classes)], *(["0", "1"] for _ in range(tasks))],
        synthetic=True,
    )
