"""Any data that have timed edges, as one list of them.

A text or Parquet file, a workbook or a DataFrame is a table of edges. A table with values, amounts
or hashes is read as transactions, and so is JSON. Self-loops are dropped and counted.

A node stream brings its features. Its edges count in both directions, and its removals are ignored.
If its folder has no labelled table of nodes, the table of edges is read alone, with its direction.
Of PyG's `TemporalData`, or a `Data` with `edge_time`, `x` gives the features of the nodes, and
`msg` those of the edges.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cgl.benchmarks.links.synthetic import synthetic_edges
from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.cells import Frame, Source, form_of
from cgl.io.edge_lists import EdgeList
from cgl.io.edges import layouts, sides, tables
from cgl.io.finding import name_of, paths_of
from cgl.io.other_kinds import MANY_GRAPHS
from cgl.io.request import Data, is_pyg_collection, is_pyg_graph, options_of
from cgl.io.row_counts import RowCount
from cgl.io.stream import NEVER, Stream
from cgl.io.streams import read_stream
from cgl.io.streams.named import open_named
from cgl.io.tables import bare, only_file
from cgl.io.transactions import pickles
from cgl.io.transactions.folders import find
from cgl.io.transactions.logs import read_transactions

_OF_ANY_TABLE = {
    *("column from", "column to", "column timestamp"),
    *("time_unit", "decimal", "date_order", "sides", "direction"),
}


def read_edges(request: Data) -> EdgeList:
    """Without self-loops. Raises `InputError` for data that have no times, or only one."""
    return read_rows(request).without_loops()


def read_rows(request: Data) -> EdgeList:
    """Every row, with self-loops, and with the rows of one time in the order of the data."""
    source, paths = request.source, paths_of(request)
    if request.labels is not None:
        raise InputError("--labels: the benchmark links reads no labels")
    if source is None:
        if options_of(request):
            raise InputError("a reading option needs --data: the synthetic data are in no file")
        return synthetic_edges()
    if is_pyg_collection(source):
        raise InputError(f"the data are {MANY_GRAPHS}")
    if is_pyg_graph(source):
        return rows_of_pyg(source, request)
    if len(paths) == 1 and paths[0].is_dir() and not any(paths[0].glob("transactions.*")):
        if any(paths[0].glob("edges.*")) and not _has_labels(paths[0]):
            found = read_rows(replace(request, source=only_file(paths[0], "edges")))
            note = "With no labelled table of nodes, the folder's table of edges is read alone."
            return replace(found, notes=(*found.notes, note))
        if stream := read_stream(paths[0], request):
            return _of_stream(str(paths[0]), stream, request)
    if table := _edge_table(request):
        return tables.read(table, request)
    return _of_transactions(request)


def is_bare_list(request: Data) -> bool:
    """Whether the data, with these options, can only be timed edges. A weight may be an amount."""
    if request.sides or request.direction:
        return True
    if not (table := _edge_table(request)):
        return False
    if not (header := tables.header_of(table, request.columns)):
        return True
    return layouts.names_edges(header, request.columns) and "weight" not in map(bare, header)


def of_pyg(graph: Any) -> EdgeList:
    """A `TemporalData`, or a `Data` whose edges have an `edge_time` or a `time`."""
    return rows_of_pyg(graph, Data()).without_loops()


def rows_of_pyg(graph: Any, request: Data) -> EdgeList:
    """As `read_rows`."""

    def array(name: str) -> np.ndarray:
        return graph[name].detach().cpu().numpy()

    keys = set(graph.keys())
    if not ({"src", "dst"} <= keys or "edge_index" in keys):
        raise InputError("the PyG data have neither src and dst nor an edge_index")
    ends = np.stack([array("src"), array("dst")]) if "src" in keys else array("edge_index")
    times = [array(name) for name in ("t", "edge_time", "time") if name in keys]
    if not times or times[0].shape != ends.shape[1:]:
        raise InputError("the PyG data have no times: give each edge a t or an edge_time")
    names, places = np.unique(ends, return_inverse=True)
    x = array("x").astype(np.float32) if "x" in keys else None
    if x is not None:
        if x.ndim != 2 or names.min() < 0 or names.max() >= len(x) or not np.isfinite(x).all():
            raise InputError("the PyG data's x needs a row of finite numbers for each node")
        x = x[names]
    edge_x = array("msg").astype(np.float32) if "msg" in keys else None
    if edge_x is not None:
        edge_x = edge_x[:, None] if edge_x.ndim == 1 else edge_x
        if edge_x.ndim != 2 or len(edge_x) != len(times[0]) or not np.isfinite(edge_x).all():
            raise InputError("the PyG data's msg needs a row of finite numbers for each edge")
        edge_x = edge_x if edge_x.size else None
    ends = places.reshape(2, -1)
    found = sides.with_header(ends)
    return sides.edge_list(
        "the PyG data", names, ends, times[0], request, found, x=x, edge_x=edge_x
    )


def _has_labels(folder: Path) -> bool:
    if not any(folder.glob("nodes.*")):
        return False
    with open_named(only_file(folder, "nodes"), "id") as nodes:
        return nodes.has("label")


def _is_table(path: Path) -> bool:
    """Whether it is a file that may be a list of edges. JSON is read as transactions."""
    if not path.is_file() or path.suffix.lower() in pickles.ENDINGS:
        return False
    try:
        return form_of(path) != "json"
    except InputError:  # the reader of transactions says what is wrong with it
        return False


def _edge_table(request: Data) -> Source | None:
    """One table that is no log of transactions. An option that only a log has asks for one."""
    if set(options_of(request)) - _OF_ANY_TABLE:
        return None
    source: Source = paths_of(request)
    if isinstance(request.source, pd.DataFrame):
        source = Frame(name_of(request), request.source)
    elif len(paths := paths_of(request)) != 1 or not _is_table(paths[0]):
        return None
    return None if layouts.is_log(tables.header_of(source, request.columns)) else source


def _of_stream(name: str, stream: Stream, request: Data) -> EdgeList:
    """A stream's edges have no direction, so each is a row in both."""
    if request.sides == "two" or request.direction == "directed":
        raise InputError(
            f"{name}: a node stream has one side and no direction; name its table of edges instead"
        )
    ends, time = np.hstack([stream.edges[:2], stream.edges[1::-1]]), np.tile(stream.edges[2], 2)
    found = EdgeList.as_written(name, stream.names, ends, time, x=stream.x, inputs=stream.inputs)
    notes = [*stream.notes, "The edges of a node stream have no direction, so each counts in both."]
    if (stream.edges[3] != NEVER).any():
        notes.append("The stream removes edges. Here they stay in the graph.")
    reading = ("The graph has one side and no direction, because it is a node stream.",)
    return replace(found, synthetic=stream.synthetic, notes=tuple(notes), reading=reading)


def _of_transactions(request: Data) -> EdgeList:
    files, name = find(request).files, name_of(request)
    limits.check_bytes(name, sum(path.stat().st_size for path in files))
    source: list[Path] | Frame = files
    if isinstance(request.source, pd.DataFrame):
        source = Frame(name, request.source)
    elif not files:
        raise InputError("the list of data files is empty")
    elif len(files) == 1 and files[0].suffix.lower() in pickles.ENDINGS:
        source = Frame(name, pickles.read_graph(files[0])[0])
    read = read_transactions(source, request, name, needs_labels=False)
    codes, names = pd.factorize(pd.concat([read.table["from"], read.table["to"]]))
    ends = codes.reshape(2, -1)
    time = read.table["timestamp"].to_numpy(np.float64)
    return sides.edge_list(
        name,
        names.to_numpy(),
        ends,
        time,
        request,
        sides.with_header(ends),
        synthetic=any((path.parent / "SYNTHETIC").exists() for path in files[:1]),
        notes=tuple(read.notes),
        inputs=(*read.files, RowCount("all that were kept", len(time))),
        reading=tuple(read.columns),
    )
