"""A folder of the TU collection, such as MUTAG or ENZYMES.

It holds `NAME_A.txt`, `NAME_graph_indicator.txt` and `NAME_graph_labels.txt`: directly, in `raw/`
or one folder down. The features are those of PyG's `read_tu_data`: a node has its line of
`NAME_node_attributes.txt` and then, one-hot, that of `NAME_node_labels.txt`, where these files are
there, and likewise an edge. A graph is called by its number, from 1.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.collections.arrays import collection_of
from cgl.io.collections.collection import GraphCollection
from cgl.io.collections.labels import Labels
from cgl.io.numbers import Numbers, read_numbers
from cgl.io.row_counts import RowCount

_MARK = "_graph_indicator.txt"
#: The end of the name of each of its files.
PART = re.compile(r"_(A|(graph|node|edge)_(indicator|labels|attributes))\.txt$")


def indicators(folder: Path) -> list[Path]:
    """The file `NAME_graph_indicator.txt` of each data set that lies nearest to `folder`."""
    for place in ("", "raw/", "*/", "*/raw/"):
        if found := sorted(folder.glob(f"{place}[!.]*{_MARK}")):
            return found
    return []


def read(indicator: Path) -> GraphCollection:
    """The data set to which this file belongs."""
    name, prefix = str(indicator.parent), indicator.name.removesuffix(_MARK)

    def file(part: str) -> Path:
        return indicator.with_name(f"{prefix}_{part}.txt")

    if not file("graph_labels").exists() and file("graph_attributes").exists():
        raise InputError(f"{name}: has no {file('graph_labels').name}; regression is not supported")
    graphs = read_numbers(file("graph_labels"), ",")
    limits.check_collection(name, graphs=len(graphs.rows))
    nodes = read_numbers(indicator, ",", 1)
    limits.check_collection(name, nodes=len(nodes.rows))
    graph_of = nodes.whole(0) - 1
    nodes.refuse(graph_of < 0, lambda _: "graphs are numbered from 1")
    if (count := graph_of.max(initial=-1) + 1) != len(graphs.rows) or not count:
        raise InputError(
            f"{graphs.path}: has {len(graphs.rows):,} lines, and {indicator.name} numbers "
            f"{count:,} graphs; each graph needs one line"
        )
    links = read_numbers(file("A"), ",", 2)
    known = f"{indicator.name}, which has the nodes 1 to {len(graph_of):,}"
    edges = links.nodes(slice(None), pd.RangeIndex(1, len(graph_of) + 1), known).T
    ends = graph_of[edges] + 1
    links.refuse(
        ends[0] != ends[1],
        lambda row: f"joins graph {ends[0, row]} to {ends[1, row]}, by {indicator.name}",
    )
    x, of_nodes = _features(nodes, file("node_attributes"), file("node_labels"))
    edge_x, of_edges = _features(links, file("edge_attributes"), file("edge_labels"))
    labels = Labels.of_numbers(name, graphs.whole(), lambda row: f"{graphs.path}, graph {row + 1}")
    inputs = graphs.count, links.count, nodes.count, *of_nodes, *of_edges
    return collection_of(name, graph_of, x, edges, edge_x, labels, 1, inputs)


def _features(owners: Numbers, attributes: Path, labels: Path) -> tuple[np.ndarray, list[RowCount]]:
    """For each line of `owners`, from those of the two files that exist."""
    size = len(owners.rows)
    parts, counts = [np.empty((size, 0), np.float32)], []
    for path in filter(Path.exists, (attributes, labels)):
        found = read_numbers(path, ",")
        if len(found.rows) != size:
            raise InputError(
                f"{path}: has {len(found.rows):,} lines, and {owners.path.name} has {size:,}; "
                "they must have equally many"
            )
        counts.append(found.count)
        if path == attributes:
            parts.append(found.values)
            continue
        for column in found.whole().T:
            width = sum(part.shape[1] for part in parts) + int(np.ptp(column)) + 1
            limits.check_columns(f"{path}, as one-hot features", width)
            limits.check_collection(str(path), features=size * width)
            parts.append(column[:, None] == np.arange(column.min(), column.max() + 1))
    return np.hstack(parts, dtype=np.float32), counts
