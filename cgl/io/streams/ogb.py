"""The raw folder of an OGB node data set that has years, such as ogbn-arxiv.

It holds `edge.csv.gz`, `node_year.csv.gz`, `node-label.csv.gz` and optionally `node-feat.csv.gz`,
directly or in `raw/`. Each year is one step. OGB's own split is not used, because it has no test
node in the early years.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io import other_kinds
from cgl.io.numbers import Numbers, read_numbers
from cgl.io.row_counts import RowCount
from cgl.io.stream import NEVER, Stream
from cgl.io.streams.features import row_number_notes

YEARS = "node_year.csv.gz"
_NOTE = "OGB's own split is not used: it has no test node before the last years."


def read(raw: Path) -> Stream:
    """Each year that has a node is a moment. An edge arrives with its later end."""
    if kind := other_kinds.of_ogb(raw):
        raise InputError(f"seems to be {kind}")
    if not (raw / YEARS).exists():
        raise InputError(
            f"seems to be a graph of OGB without years, since it has no {YEARS}; "
            "read it as a static graph, with benchmark = classes"
        )
    dated = read_numbers(raw / YEARS, ",", 1)
    years, added = np.unique(dated.whole(0), return_inverse=True)
    labels = read_beside(dated, "node-label.csv.gz", 1)
    path = raw / "node-feat.csv.gz"
    features = read_beside(dated, path.name) if path.exists() else None
    ends, of_edges = read_ends(dated)
    edges = np.vstack([ends, added[ends].max(axis=0), np.full(ends.shape[1], NEVER)])
    lives = np.stack([added, np.full(len(added), NEVER)])
    written = labels.whole(0).astype(str)
    text = np.where(written == "-1", "", written)
    x = features.values.astype(np.float32) if features else None
    missing = f"No feature file was found: the folder has no {path.name}."
    notes = (_NOTE, *((missing,) if x is None else row_number_notes(path.name, x)))
    names = np.arange(len(added))
    stream = Stream.of(names, text, None, x, lives, edges, len(years), notes, written)
    tables = [(each.count, names) for each in (dated, labels, features) if each]
    return stream.counting(names, tables, of_edges)


def read_beside(nodes: Numbers, name: str, columns: int | None = None) -> Numbers:
    """Another file in which line i belongs to node i, as it does in that of `nodes`."""
    found = read_numbers(nodes.path.with_name(name), ",", columns)
    if (rows := len(found.rows)) != len(nodes.rows):
        raise InputError(
            f"{found.path}: has {rows:,} rows, and {nodes.path.name} has {len(nodes.rows):,}"
        )
    return found


def read_ends(nodes: Numbers) -> tuple[np.ndarray, RowCount]:
    """The [2, E] ends of the edges among these nodes, and the count of their rows."""
    edges, size = read_numbers(nodes.path.with_name("edge.csv.gz"), ",", 2), len(nodes.rows)
    if not len(edges.rows):
        raise InputError(f"{edges.path}: is empty")
    source = f"{nodes.path.name}, which has {size:,} rows"
    return edges.nodes(slice(None), pd.RangeIndex(size), source).T, edges.count
