"""The raw folder of an OGB node data set, such as ogbn-arxiv or ogbn-products.

It holds `edge.csv.gz`, `node-feat.csv.gz` and `node-label.csv.gz`, directly or in `raw/`.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cgl.common.errors import InputError
from cgl.io import other_kinds
from cgl.io.numbers import read_numbers
from cgl.io.static.graph import StaticGraph
from cgl.io.streams.ogb import read_beside, read_ends

_NOTE = "OGB's own split is not used: each class is split anew."


def read(raw: Path) -> StaticGraph:
    """Line i of each file of nodes belongs to node i."""
    if kind := other_kinds.of_ogb(raw):
        raise InputError(f"seems to be {kind}")
    if not (path := raw / "node-feat.csv.gz").exists():
        raise InputError(
            f"seems to be a graph of OGB without node features, as ogbn-proteins is; this "
            f"benchmark needs them, in a {path.name}"
        )
    features = read_numbers(path, ",")
    features = replace(features, values=features.values.astype(np.float32))  # half the memory
    labels = read_beside(features, "node-label.csv.gz", 1)
    ends, of_edges = read_ends(features)
    inputs = features.count, labels.count, of_edges
    return StaticGraph.of(features.values, ends, labels.whole(0), notes=(_NOTE,), inputs=inputs)
