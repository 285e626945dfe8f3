"""The text files in which LINQS and Geom-GCN publish graphs such as Cora and Texas.

A folder holds `NAME.content` and `NAME.cites`, or `out1_node_feature_label.txt` and
`out1_graph_edges.txt`, directly or in `raw/`.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cgl.common.arrays import Features
from cgl.common.errors import InputError
from cgl.io.numbers import parse_numbers, read_lines, refuse_line
from cgl.io.row_counts import RowCount
from cgl.io.static.graph import StaticGraph
from cgl.io.stream import classes_of
from cgl.io.text import BLANKS

GEOM_NODES, _GEOM_EDGES = "out1_node_feature_label.txt", "out1_graph_edges.txt"
_MOST_FEATURES = 10**7
#: An id, the features and a class. Between tabs, a class may hold spaces.
_BY_TABS, _BY_SPACES = r"^([^\t]+?) *\t(.*\S.*)\t *(.+)$", r"^(\S+) +(.+) (\S+)$"


def read_linqs(folder: Path) -> StaticGraph:
    """A line of NAME.content has a paper's id, features and class, and one of NAME.cites two ids.

    CiteSeer cites papers that it does not describe, so such edges are dropped and counted.
    """
    content, *others = sorted(folder.glob("*.content"))
    if others:
        raise InputError(f"holds {content.name} and {others[0].name}; give each graph a folder")
    names, features, labels = _nodes(content, _lines(content))
    x = parse_numbers(content, [features], BLANKS).values
    cites = content.with_suffix(".cites")
    ends = _ends(cites, _lines(cites), names)
    known = (ends >= 0).all(axis=0)
    if not known.any():
        raise InputError(f"{cites}: no line joins two nodes of {content.name}")
    edges = RowCount(cites.name, ends.shape[1]).dropping(unknown_nodes=(~known).sum())
    return _graph(x, ends[:, known], names, np.array(labels.tolist()), content, edges)


def read_geom_gcn(folder: Path) -> StaticGraph:
    """Below a header, a line has a node's id, its features with commas between them, and its class.

    Where the header gives a `feature_amount`, as Actor's does, they are the places of the ones.
    """
    path = folder / GEOM_NODES
    header, rows = _below_header(path)
    names, features, classes = _nodes(path, rows)
    labels = parse_numbers(path, [classes], BLANKS, 1).whole(0).astype(str)
    x: Features
    if "feature_amount" in header:
        x = _ones_at(path, features)
    else:
        x = parse_numbers(path, [features], ",").values
    _, rows = _below_header(folder / _GEOM_EDGES)
    ends = _ends(folder / _GEOM_EDGES, rows, names)
    unknown = pd.Series((ends < 0).any(axis=0), rows.index)
    _refuse(folder / _GEOM_EDGES, unknown, f"names a node not in {GEOM_NODES}")
    # The lines are in any order, and PyG sorts the nodes by their numbers.
    order = np.lexsort((names, np.strings.str_len(names)))
    edges = RowCount(_GEOM_EDGES, len(rows))
    return _graph(x[order], np.argsort(order)[ends], names[order], labels[order], path, edges)


def _graph(
    x: Features,
    ends: np.ndarray,
    names: np.ndarray,
    labels: np.ndarray,
    nodes: Path,
    edges: RowCount,
) -> StaticGraph:
    classes, y = classes_of(np.where(labels == "-1", "", labels))
    inputs = RowCount(nodes.name, len(names)), edges
    return StaticGraph.of(x, ends, y, names, classes, inputs=inputs)


def _lines(path: Path) -> pd.Series:
    return pd.concat(read_lines(path))


def _refuse(path: Path, bad: pd.Series, cause: str) -> None:
    if bad.any():
        refuse_line(path, bad.idxmax(), cause)


def _below_header(path: Path) -> tuple[str, pd.Series]:
    lines = _lines(path)
    if len(lines) and "node_id" in (header := lines.iloc[0].lower()):
        return header, lines.iloc[1:]
    return "", lines


def _nodes(path: Path, lines: pd.Series) -> tuple[np.ndarray, pd.Series, pd.Series]:
    """The id, the text of the features and the class of each node."""
    if lines.empty:
        raise InputError(f"{path}: lists no node")
    cells = lines.str.extract(_BY_TABS if "\t" in lines.iloc[0] else _BY_SPACES)
    _refuse(path, cells[0].isna(), "expected an id, features and a class")
    _refuse(path, cells[0].duplicated(), "its node is listed twice")
    return np.array(cells[0].tolist()), cells[1], cells[2]


def _ends(path: Path, lines: pd.Series, names: np.ndarray) -> np.ndarray:
    """[2, E] positions among `names`, and −1 for any other node."""
    if lines.empty:
        raise InputError(f"{path}: lists no edge")
    pairs = lines.str.split()
    _refuse(path, pairs.str.len() != 2, "expected the ids of two nodes")
    return pd.Index(names).get_indexer(pairs.explode()).reshape(-1, 2).T


def _ones_at(path: Path, features: pd.Series) -> csr_array:
    cells = features.str.split(",").explode().str.strip()
    _refuse(path, ~cells.str.fullmatch("[0-9]{1,18}"), "expected the numbers of features, from 0")
    places = cells.astype(np.int64)
    _refuse(path, places >= _MOST_FEATURES, f"is past the limit of {_MOST_FEATURES:,} features")
    nodes = features.index.get_indexer(places.index)
    return csr_array((np.ones(len(places), bool), (nodes, places)))
