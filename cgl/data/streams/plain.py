"""A table of nodes and a table of edges, with the times at which they come and go."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cgl.data.stream import NEVER, Stream
from cgl.data.streams.named import Named
from cgl.data.tables import only_file
from cgl.data.values import ADDRESS, ISO_TIME, Kind
from cgl.errors import InputError

_TIME = Kind(
    f"CASE WHEN isfinite(TRY_CAST({{0}} AS DOUBLE)) THEN CAST({{0}} AS DOUBLE) ELSE {ISO_TIME} END",
    "a number, or a date such as 2018-04-03",
)
_REMOVED = Kind(
    f"CASE WHEN {{0}} IS NULL THEN 'inf'::DOUBLE ELSE {_TIME.sql} END",
    f"nothing, {_TIME.expected}",
)
_LABEL = Kind(
    """CASE WHEN {0} IS NULL OR TRY_CAST({0} AS DOUBLE) = -1
                 OR lower({0}) IN ('unknown', 'nan', 'na', 'n/a', 'null') THEN ''
            ELSE regexp_replace({0}, '^([0-9]+)[.,]0+$', '\\1') END""",
    "a class",
)
_SPLIT = Kind(
    """CASE coalesce(lower({0}), '') WHEN 'train' THEN 0 WHEN 'val' THEN 1 WHEN 'valid' THEN 1
            WHEN 'validation' THEN 1 WHEN 'test' THEN 2 WHEN '' THEN -1 END""",
    "train, val, test or nothing",
)
_FEATURE = Kind(
    "CASE WHEN abs(TRY_CAST({0} AS DOUBLE)) < 3.4e38 THEN CAST({0} AS DOUBLE)::FLOAT END",
    "a finite number with a decimal point, since every further column is a feature",
)
_TIMES = {"time": _TIME, "removed": _REMOVED}


def read(folder: Path) -> Stream:
    """With no time of its own, a node comes with its first edge, and an edge with its later end."""
    node_file = Named(only_file(folder, "nodes"), "id")
    edge_file = Named(only_file(folder, "edges"), "source")
    nodes, features = _nodes(node_file)
    given = edge_file.headers()
    kinds = {"source": ADDRESS, "target": ADDRESS} | {n: k for n, k in _TIMES.items() if n in given}
    edges = edge_file.read(kinds)
    if "time" not in nodes and "time" not in edges:
        raise InputError(
            f"{folder}: neither {node_file.path.name} nor {edge_file.path.name} has a 'time'"
        )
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

    times = np.unique(np.concatenate([lives.ravel(), links.ravel()]))
    times = times[np.isfinite(times)]
    lives, links = (np.where(np.isinf(t), NEVER, np.searchsorted(times, t)) for t in (lives, links))
    stream = Stream.of(
        known.to_numpy(),
        nodes["label"].to_numpy(),
        nodes["split"].to_numpy() if "split" in nodes else None,
        nodes[features].to_numpy(np.float32) if features else None,
        lives,
        np.vstack([ends, links]),
        len(times),
    )
    return replace(stream, notes=stream.notes + _notes(features, given, kinds))


def _nodes(file: Named) -> tuple[pd.DataFrame, list[str]]:
    given = file.headers()
    kinds = {"id": ADDRESS, "label": _LABEL}
    kinds |= {name: kind for name, kind in (_TIMES | {"split": _SPLIT}).items() if name in given}
    features = [name for name in given if name not in kinds]
    nodes = file.read(kinds | dict.fromkeys(features, _FEATURE))

    def twice(row: int) -> str:
        same = nodes[nodes["id"] == nodes["id"][row]]
        splits = "split" in nodes and same["split"].nunique() > 1
        return f"node {nodes['id'][row]} is {'in two splits' if splits else 'listed twice'}"

    file.refuse(nodes["id"].duplicated(), twice)
    return nodes, features


def _life(file: Named, table: pd.DataFrame) -> np.ndarray:
    removed = table.get("removed", pd.Series(np.inf, table.index))
    early = (removed <= table["time"]) & np.isfinite(table["time"])
    file.refuse(early, lambda _: "'removed' must be later than the time at which it is added")
    return np.stack([table["time"], removed])


def _notes(features: list[str], given: list[str], kinds: dict[str, Kind]) -> tuple[str, ...]:
    """What became of the columns that we do not know, so that a misspelt one is noticed."""
    shown = ", ".join(features if len(features) <= 8 else [*features[:4], "…", *features[-3:]])
    ignored = ", ".join(name for name in given if name not in kinds)
    return tuple(
        [f"The node features are the columns {shown}."] * bool(shown)
        + [f"These columns of the edges are ignored: {ignored}."] * bool(ignored)
    )
