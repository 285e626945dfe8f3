"""Sources of one graph with no times. A stream in any layout is one too, without its times.

Edges are undirected, self-loops are ignored, and the label −1 means that a node has none. All
features must be finite, and there must be enough classes for two stages. The limits are 1,000
classes and a billion edges.
"""

from dataclasses import replace
from pathlib import Path

from cgl.common.errors import InputError
from cgl.io import other_kinds
from cgl.io.finding import paths_of
from cgl.io.other_kinds import folder_with
from cgl.io.request import (
    PYG_COLLECTIONS,
    PYG_PREFIX,
    Data,
    is_pyg_collection,
    is_pyg_graph,
    options_of,
)
from cgl.io.static import citations, npz, ogb, pyg
from cgl.io.static.graph import StaticGraph
from cgl.io.static.synthetic import synthetic_graph
from cgl.io.streams import plain, read_stream
from cgl.io.streams.ogb import YEARS

_TABLE_OPTIONS = {"decimal", "date_order", "time_unit"}
#: The reader of each layout of a folder, by a file that only it has.
_READERS = {
    "edge.csv.gz": ogb.read,
    "*.content": citations.read_linqs,
    citations.GEOM_NODES: citations.read_geom_gcn,
}


def is_static(data: Data) -> bool:
    """Whether only this package can read what `data` names."""
    return any(map(_is_static, paths_of(data)))


def _is_static(path: Path) -> bool:
    if path.as_posix().startswith(PYG_COLLECTIONS):
        return False
    if path.suffix.lower() == ".npz" or str(path).startswith(PYG_PREFIX):
        return True
    if _has_tables(path) or folder_with(path, YEARS) or any(path.glob("transactions.*")):
        return False
    return any(folder_with(path, mark) for mark in _READERS)


def _has_tables(path: Path) -> bool:
    return any(path.glob("nodes.*"))


def load_graph(data: Data) -> StaticGraph:
    """Whichever layout `data` has. With no source, a synthetic graph."""
    if data.labels is not None or options_of(data).keys() - _TABLE_OPTIONS:
        raise InputError(
            "--labels and the options for transactions or links do not apply to a graph"
        )
    if data.source is None:
        return synthetic_graph()
    if is_pyg_collection(data.source):
        raise InputError(f"the data are {other_kinds.MANY_GRAPHS}, or else pass one of them")
    if is_pyg_graph(data.source):
        return pyg.from_data(data.source)
    if len(paths := paths_of(data)) != 1:
        raise InputError("a graph is one .npz file, one folder, or pyg:NAME")
    try:
        return _read(paths[0], data)
    except InputError as error:
        named = str(error).startswith(str(paths[0]))
        raise InputError(str(error) if named else f"{paths[0]}: {error}") from None


def _read(path: Path, data: Data) -> StaticGraph:
    if not path.exists():
        if (name := path.as_posix()).startswith(PYG_PREFIX):
            return pyg.from_name(name.removeprefix(PYG_PREFIX))
        raise InputError("no such file or folder")
    if path.suffix.lower() == ".npz":
        return npz.read(path)
    tables = _has_tables(path)
    for mark, read in _READERS.items():
        # Tables that were made from a download take its place, unless it is OGB's.
        if (folder := folder_with(path, mark)) and (read is ogb.read or not tables):
            return read(folder)
    stream = plain.read(path, data, needs_times=False) if tables else read_stream(path, data)
    if stream is None:
        raise InputError(_what_it_is(path))
    return replace(StaticGraph.of_stream(stream), synthetic=(path / "SYNTHETIC").exists())


def _what_it_is(path: Path) -> str:
    if path.is_file():
        kind = other_kinds.by_ending(path)
        return f"is {kind}" if kind else "is one file and no .npz; name the folder of the graph"
    if kind := other_kinds.by_content(path):
        return f"seems to be {kind}"
    if folder := folder_with(path, "*.npz"):
        return f"holds no graph as text; name the file {min(folder.glob('*.npz'))}"
    return (
        "is no folder of OGB, LINQS or Geom-GCN, and has no nodes.csv and edges.csv. "
        "Write the graph as those two tables, or pass a PyG Data to sweep.Data"
    )
