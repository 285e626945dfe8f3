"""A table of nodes and a table of edges, with the times at which they come and go.

They are `nodes.csv` and `edges.csv`, or the same as Parquet files or workbooks. A node has an `id`
and a `label`, which can be any text. It has no label if that cell is empty, or holds `-1`,
`unknown`, `nan`, `na`, `n/a` or `null`. Its optional `split` is `train`, `val`, `test` or empty. An
edge has a `source` and a `target`.

Both tables may have the columns `time` and `removed`, and at least one must have `time`. Without
it, a node arrives with its first edge, and an edge with the later of its two nodes.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io.request import Data
from cgl.io.stream import NEVER, Stream
from cgl.io.streams import times
from cgl.io.streams.features import read_features, split_off_indexes
from cgl.io.streams.named import Named, open_named
from cgl.io.tables import only_file
from cgl.io.values import ADDRESS, Kind

_LABEL = Kind(
    """CASE WHEN {0} IS NULL OR TRY_CAST({0} AS DOUBLE) = -1
                 OR regexp_full_match({0}, '[-\u2212]1([.,]0+)?')
                 OR lower({0}) IN ('unknown', 'nan', 'na', 'n/a', 'null') THEN ''
            ELSE regexp_replace(nfc_normalize({0}), '^([0-9]+)[.,]0+$', '\\1') END""",
    "a class",
)
_SPLIT = Kind(
    """CASE coalesce(lower({0}), '') WHEN 'train' THEN 0 WHEN 'val' THEN 1 WHEN 'valid' THEN 1
            WHEN 'validation' THEN 1 WHEN 'test' THEN 2 WHEN '' THEN -1 END""",
    "train, val, test or nothing",
)
_NODE_COLUMNS = ("id", "label", "split", *times.COLUMNS)
_EDGE_COLUMNS = ("source", "target", *times.COLUMNS)


def read(folder: Path, data: Data, needs_times: bool = True) -> Stream:
    """With no time of its own, a node comes with its first edge, and an edge with its later end."""
    with (
        open_named(only_file(folder, "nodes"), "id") as node_file,
        open_named(only_file(folder, "edges"), "source") as edge_file,
    ):
        return _read(node_file, edge_file, data, needs_times)


def _read(node_file: Named, edge_file: Named, data: Data, needs_times: bool) -> Stream:
    nodes, written_labels = _nodes(node_file), node_file.texts("label").to_numpy()
    features, indexes = split_off_indexes(node_file, node_file.others(_NODE_COLUMNS))
    x = None
    if features:
        x, decimal = read_features(node_file, list(features), nodes.index, data.decimal)
        data = replace(data, decimal=decimal)
    columns = times.read_times(node_file, data)
    edges = edge_file.named({"source": ADDRESS, "target": ADDRESS})
    columns += times.read_times(edge_file, data)
    ignored = edge_file.others(_EDGE_COLUMNS)
    if not node_file.has("time") and not edge_file.has("time"):
        if needs_times:
            raise InputError(
                f"neither {node_file.path.name} nor {edge_file.path.name} has a 'time'; "
                "a graph without times is read with benchmark = classes"
            )
        nodes, columns = nodes.assign(time=0.0), []
    columns, notes = times.on_one_clock(columns, data.time_unit) if columns else ([], [])
    for column in columns:
        table = nodes if column.file is node_file else edges
        table[column.name] = column.times

    known = pd.Index(nodes["id"])
    ends = np.stack(
        [
            edge_file.positions(edges[end], known, node_file.path.name)
            for end in ("source", "target")
        ]
    )
    sums = nodes["id"].str.fullmatch(r"(grand )?(totals?|sum):?", case=False)
    sums &= np.bincount(ends.ravel(), minlength=len(nodes)) == 0
    node_file.refuse(sums, lambda _: "looks like a row of totals; delete it, or rename the node")
    if "time" not in nodes:
        first = np.full(len(nodes), np.inf)
        np.minimum.at(first, ends.ravel(), np.tile(edges["time"].to_numpy(), 2))
        nodes = nodes.assign(time=first)
    lives = _life(node_file, nodes)
    both_from, both_until = lives[0, ends].max(axis=0), lives[1, ends].min(axis=0)
    edges = edges if "time" in edges else edges.assign(time=both_from)
    edge_file.refuse(edges["time"] < both_from, lambda _: "the edge is older than one of its ends")
    edge_file.refuse(edges["time"] >= both_until, lambda _: "one of its ends is removed by then")
    links = _life(edge_file, edges)

    moments = np.unique(np.concatenate([lives.ravel(), links.ravel()]))
    moments = moments[np.isfinite(moments)]
    lives, links = (
        np.where(np.isinf(each), NEVER, np.searchsorted(moments, each)) for each in (lives, links)
    )
    if 0 < lives[0].max() < links[0].min():
        notes.append(
            f"All nodes arrive before the first edge, so the first {links[0].min():,} steps have "
            "no edge. Check that both tables count time in the same way."
        )
    notes += _column_notes(list(features.values()), indexes, list(ignored.values()))
    stream = Stream.of(
        known.to_numpy(),
        nodes["label"].to_numpy(),
        nodes["split"].to_numpy() if "split" in nodes else None,
        x,
        lives,
        np.vstack([ends, links]),
        len(moments),
        written_labels=written_labels,
    )
    stream = replace(stream, notes=(*stream.notes, *notes), feature_names=tuple(features.values()))
    (of_nodes,), (of_edges,) = node_file.row_counts(), edge_file.row_counts()
    return stream.counting(known.to_numpy(), [(of_nodes, np.arange(len(known)))], of_edges)


def _nodes(file: Named) -> pd.DataFrame:
    kinds = {"id": ADDRESS, "label": _LABEL}
    if file.has("split"):
        kinds["split"] = _SPLIT
    nodes = file.named(kinds)

    def twice(row: int) -> str:
        same = nodes[nodes["id"] == nodes["id"][row]]
        splits = "split" in nodes and same["split"].nunique() > 1
        return f"node {nodes['id'][row]} is {'in two splits' if splits else 'listed twice'}"

    file.refuse(nodes["id"].duplicated(), twice)
    return nodes


def _life(file: Named, table: pd.DataFrame) -> np.ndarray:
    removed = table.get("removed", pd.Series(np.inf, table.index))
    early = (removed <= table["time"]) & np.isfinite(table["time"])
    file.refuse(early, lambda _: "'removed' must be later than the time at which it is added")
    return np.stack([table["time"], removed])


def _column_notes(features: list[str], indexes: list[str], of_edges: list[str]) -> list[str]:
    """What became of the columns that we do not know, so that a misspelt one is noticed."""
    notes = []
    if features:
        shown = features if len(features) <= 8 else [*features[:4], "…", *features[-3:]]
        notes.append(f"The node features are the columns {', '.join(shown)}.")
    if indexes:
        notes.append(
            f"These columns of the nodes are an index, and no feature: {', '.join(indexes)}."
        )
    if of_edges:
        notes.append(f"These columns of the edges are ignored: {', '.join(of_edges)}.")
    return notes
