"""Sources of one graph with no times. docs/classes.md describes the layouts."""

from dataclasses import replace
from pathlib import Path

from cgl.data.finding import paths_of
from cgl.data.request import PYG_PREFIX, Data, is_pyg_graph, options_of
from cgl.data.static import npz, ogb, pyg
from cgl.data.static.graph import StaticGraph
from cgl.data.static.synthetic import synthetic_graph
from cgl.data.streams import plain, read_stream
from cgl.errors import InputError

_TABLE_OPTIONS = {"decimal", "date_order", "time_unit"}


def is_static(data: Data) -> bool:
    """Whether only this package can read what `data` names."""
    names = [str(each) for each in paths_of(data)]
    return any(n.lower().endswith(".npz") or n.startswith(PYG_PREFIX) for n in names)


def load_graph(data: Data) -> StaticGraph:
    """Whichever layout `data` has. With no source, a synthetic graph."""
    if data.labels is not None or options_of(data).keys() - _TABLE_OPTIONS:
        raise InputError("--labels and the options for transactions do not apply to a graph")
    if data.source is None:
        return synthetic_graph()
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
    for raw in (path, path / "raw"):
        if (raw / "edge.csv.gz").exists():
            return ogb.read(raw)
    tables = any(path.glob("nodes.*"))
    if stream := plain.read(path, data, needs_times=False) if tables else read_stream(path, data):
        return replace(StaticGraph.of_stream(stream), synthetic=(path / "SYNTHETIC").exists())
    raise InputError(
        "is no .npz file, no folder of OGB, and no folder with a nodes.csv and an edges.csv"
    )
