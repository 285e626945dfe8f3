"""The raw folder of an OGB node data set, such as ogbn-arxiv or ogbn-products.

It holds `edge.csv.gz`, `node-feat.csv.gz` and `node-label.csv.gz`, directly or in `raw/`.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io import other_kinds
from cgl.io.numbers import read_numbers
from cgl.io.row_counts import RowCount
from cgl.io.static.graph import StaticGraph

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
    x = read_numbers(path, ",").values.astype(np.float32)
    labels = read_numbers(raw / "node-label.csv.gz", ",", 1)
    if len(labels.values) != len(x):
        raise InputError(
            f"{labels.path}: has {len(labels.values):,} rows, and node-feat.csv.gz has {len(x):,}"
        )
    source = f"node-feat.csv.gz, which has {len(x):,} rows"
    edges = read_numbers(raw / "edge.csv.gz", ",", 2)
    ends = edges.nodes(slice(None), pd.RangeIndex(len(x)), source)
    inputs = RowCount(path.name, len(x)), labels.count, edges.count
    del edges  # which takes gigabytes for a large graph
    return StaticGraph.of(x, ends.T, labels.whole(0), notes=(_NOTE,), inputs=inputs)
