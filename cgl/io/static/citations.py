"""The text files in which LINQS and Geom-GCN publish graphs such as Cora and Texas.

A folder holds `NAME.content` and `NAME.cites`, or `out1_node_feature_label.txt` and
`out1_graph_edges.txt`, directly or in `raw/`.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cgl.common.arrays import Features
from cgl.common.errors import InputError
from cgl.io.numbers import filled_lines, parse_numbers
from cgl.io.row_counts import RowCount
from cgl.io.static.graph import StaticGraph
from cgl.io.stream import classes_of

GEOM_NODES, _GEOM_EDGES = "out1_node_feature_label.txt", "out1_graph_edges.txt"
_MOST_FEATURES = 10**7


def read_linqs(folder: Path) -> StaticGraph:
    """A line of NAME.content has a paper's id, features and class, and one of NAME.cites two ids.

    CiteSeer cites papers that it does not describe, so such edges are dropped and counted.
    """
    content, *others = sorted(folder.glob("*.content"))
    if others:
        raise InputError(f"holds {content.name} and {others[0].name}; give each graph a folder")
    lines, names, features, labels = _nodes(content, list(filled_lines(content)))
    x = parse_numbers(content, zip(lines, features, strict=True), None).values
    cites = content.with_suffix(".cites")
    ends = _ends(cites, list(filled_lines(cites)), names)
    known = (ends >= 0).all(axis=0)
    if not known.any():
        raise InputError(f"{cites}: no line joins two nodes of {content.name}")
    edges = RowCount(cites.name, ends.shape[1]).dropping(unknown_nodes=(~known).sum())
    return _graph(x, ends[:, known], names, labels, content, edges)


def read_geom_gcn(folder: Path) -> StaticGraph:
    """Below a header, a line has a node's id, its features with commas between them, and its class.

    Where the header gives a `feature_amount`, as Actor's does, they are the places of the ones.
    """
    path = folder / GEOM_NODES
    header, rows = _below_header(path)
    lines, names, features, labels = _nodes(path, rows)
    x: Features
    if "feature_amount" in header:
        x = _ones_at(path, zip(lines, features, strict=True))
    else:
        x = parse_numbers(path, zip(lines, features, strict=True), ",").values
    _, rows = _below_header(folder / _GEOM_EDGES)
    ends = _ends(folder / _GEOM_EDGES, rows, names)
    if (unknown := (ends < 0).any(axis=0)).any():
        line = rows[unknown.argmax()][0]
        raise InputError(f"{folder / _GEOM_EDGES}, line {line}: names a node not in {GEOM_NODES}")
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


def _below_header(path: Path) -> tuple[str, list[tuple[int, str]]]:
    rows = list(filled_lines(path))
    if rows and "node_id" in rows[0][1]:
        return rows[0][1], rows[1:]
    return "", rows


def _nodes(
    path: Path, rows: list[tuple[int, str]]
) -> tuple[list[int], np.ndarray, list[str], np.ndarray]:
    """The line, the id, the text of the features and the class of each node."""
    if not rows:
        raise InputError(f"{path}: lists no node")
    found: dict[str, tuple[int, str, str]] = {}
    for line, text in rows:
        gap = "\t" if "\t" in text else None  # between tabs, a class may hold spaces
        name, *rest = text.strip().split(gap, 1)
        fields = [field.strip() for field in "".join(rest).rsplit(gap, 1)]
        if len(fields) < 2 or not fields[0]:
            raise InputError(f"{path}, line {line}: expected an id, features and a class")
        if (name := name.strip()) in found:
            raise InputError(f"{path}, line {line}: node {name[:80]} is listed twice")
        found[name] = line, fields[0], fields[1]
    lines, features, labels = zip(*found.values(), strict=True)
    return list(lines), np.array(list(found)), list(features), np.array(labels)


def _ends(path: Path, rows: list[tuple[int, str]], names: np.ndarray) -> np.ndarray:
    """[2, E] positions among `names`, and −1 for any other node."""
    ids = []
    for line, text in rows:
        if len(pair := text.split()) != 2:
            raise InputError(f"{path}, line {line}: expected the ids of two nodes")
        ids += pair
    if not ids:
        raise InputError(f"{path}: lists no edge")
    return pd.Index(names).get_indexer(ids).reshape(-1, 2).T


def _ones_at(path: Path, rows: Iterator[tuple[int, str]]) -> csr_array:
    places, starts = [], [0]
    for line, text in rows:
        cells = [cell.strip() for cell in text.split(",")]
        if not all(cell.isdecimal() and len(cell) < 20 for cell in cells):
            raise InputError(f"{path}, line {line}: expected the numbers of features, from 0")
        if max(own := sorted(set(map(int, cells)))) >= _MOST_FEATURES:
            raise InputError(
                f"{path}, line {line}: is past the limit of {_MOST_FEATURES:,} features"
            )
        places += own
        starts.append(len(places))
    return csr_array((np.ones(len(places), np.float32), places, starts))
