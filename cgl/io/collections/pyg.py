"""A list or a `Dataset` of PyG's `Data`, and PyG's own collections by name.

Each `Data` needs an `edge_index`, and may have `x` and `edge_attr`. Its `y` is one class, or a row
with one label for each task, in which NaN is a gap. A graph with no `y` has no label. A graph is
called by its position, from 0.

A name is written as `pyg:TUDataset/MUTAG` or `pyg:MoleculeNet/Tox21`. Its files are downloaded on
first use, into `pyg/` in the cache folder, and are then read as any TU folder or table of SMILES.
Any other class of PyG gives the graphs that it has with its default arguments.
"""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from http.client import HTTPException
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from scipy import sparse

from cgl.common.errors import InputError, unknown
from cgl.io import cache, limits
from cgl.io.collections import smiles, tu
from cgl.io.collections.arrays import collection_of
from cgl.io.collections.collection import GraphCollection
from cgl.io.collections.labels import Labels
from cgl.io.request import is_pyg_graph
from cgl.io.row_counts import RowCount
from cgl.io.static.pyg import as_array, dataset_named, split_name

_NAME = "the PyG graphs"
#: MoleculeNet's label, where its table has other columns of classes too.
_LABEL = {"bace": "Class", "hiv": "HIV_active"}
_REGRESSION = ("esol", "freesolv", "lipo")


def from_graphs(graphs: Any) -> GraphCollection:
    """Raises `InputError` that names the first graph that cannot be used."""
    limits.check_collection(_NAME, graphs=len(graphs))
    parts, starts = [], [0]
    for number, graph in enumerate(graphs):
        try:
            x, edges, edge_x, y = _arrays(graph)
        except InputError as error:
            raise InputError(f"{_place(number)}: {error}") from None
        parts.append((x, edges + starts[-1], edge_x, y))
        starts.append(starts[-1] + len(x))
        limits.check_collection(_NAME, nodes=starts[-1], features=starts[-1] * x.shape[1])
    if not parts:
        raise InputError(f"{_NAME}: there are none")
    xs, ends, edge_xs, ys = zip(*parts, strict=True)
    known = _joined("y", ys)
    y = np.full((len(parts), max(known.shape[1], 1)), np.nan)
    y[[len(each) > 0 for each in ys], : known.shape[1]] = known
    edges = np.concatenate(ends, axis=1)
    return collection_of(
        _NAME,
        np.repeat(np.arange(len(parts)), np.diff(starts)),
        _joined("x", xs),
        edges,
        _joined("edge_attr", edge_xs),
        Labels.of_numbers(_NAME, y, _place),
        0,
        (RowCount("graphs", len(parts)), RowCount("edge_index", edges.shape[1])),
    )


def _place(number: int) -> str:
    return f"PyG graph {number} (from 0)"


def _arrays(graph: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Its x, edge_index, edge_attr and y. Absent features have no column, an absent y no row."""
    if not is_pyg_graph(graph) or getattr(graph, "edge_index", None) is None:
        raise InputError("is no Data with an edge_index")
    edges = as_array(graph.edge_index)
    if edges.size and (edges.ndim != 2 or len(edges) != 2 or edges.dtype.kind not in "iu"):
        raise InputError(
            f"its edge_index is {edges.shape} of {edges.dtype}, not [2, edges] integers"
        )
    edges = edges.reshape(2, -1).astype(np.int64)
    x = _features("x", graph.x, graph.num_nodes or 0)
    if ((edges < 0) | (edges >= len(x))).any():
        raise InputError(f"an edge names a node that is not among its {len(x):,}, from 0")
    y = np.empty((0, 0)) if graph.y is None else np.atleast_2d(as_array(graph.y))
    if y.ndim > 2 or len(y) > 1 or y.dtype.kind not in "biuf":
        raise InputError(f"its y is {y.shape} of {y.dtype}, not one number or one row of them")
    return x, edges, _features("edge_attr", graph.edge_attr, edges.shape[1]), y[: y.size]


def _features(key: str, given: Any, rows: int) -> np.ndarray:
    if given is None:
        return np.empty((rows, 0), np.float32)
    values = as_array(given)
    values = values.toarray() if sparse.issparse(values) else values
    values = values[:, None] if values.ndim == 1 else values
    if values.ndim != 2 or len(values) != rows or values.dtype.kind not in "biuf":
        raise InputError(
            f"its {key} is {values.shape} of {values.dtype}, not {rows} rows of numbers"
        )
    if not (np.abs(values) <= np.finfo(np.float32).max).all():
        raise InputError(f"its {key} holds a value that is not finite in single precision")
    return values


def _joined(key: str, matrices: tuple[np.ndarray, ...]) -> np.ndarray:
    """The rows of all graphs. Those that have rows must have equally many columns."""
    filled = {number: each for number, each in enumerate(matrices) if len(each)}
    first = next(iter(filled), 0)
    for number, each in filled.items():
        if each.shape[1] != matrices[first].shape[1]:
            raise InputError(
                f"{_place(number)}: its {key} has {each.shape[1]} columns, and that of graph "
                f"{first} has {matrices[first].shape[1]}"
            )
    return np.concatenate(list(filled.values()) or matrices[:1])


def from_name(text: str, columns: Mapping[str, str]) -> GraphCollection:
    """Such as `TUDataset/MUTAG`. `columns` are the roles in a table of MoleculeNet."""
    from torch_geometric.data import download_url, extract_zip  # slow to import
    from torch_geometric.datasets import MoleculeNet, TUDataset

    kind, *names = split_name(text)
    if kind == "TUDataset" and names:
        raw = cache.folder() / "pyg" / kind / names[0] / "raw"

        def fetch(url: str, folder: str) -> None:
            extract_zip(download_url(url, folder, log=False), folder, log=False)

        url = f"{TUDataset.url}/{names[0]}.zip"
        return tu.read(_downloaded(raw, f"{names[0]}_graph_indicator.txt", url, fetch))
    if kind == "MoleculeNet" and names:
        if (name := names[0].lower()) in _REGRESSION:
            raise InputError("its labels are measurements, and regression is not supported")
        if name not in MoleculeNet.names:
            valid = [each for each in MoleculeNet.names if each not in _REGRESSION]
            raise InputError(unknown("data set of MoleculeNet", name, valid))
        _, file, stem, *_ = MoleculeNet.names[name]
        raw, url = cache.folder() / "pyg" / kind / name / "raw", MoleculeNet.url.format(file)
        path = _downloaded(raw, f"{stem}.csv*", url, partial(download_url, log=False))
        return smiles.read([path], {"label": _LABEL.get(name, ""), **columns})
    if len(graphs := dataset_named(text)) == 1:
        raise InputError("is one graph; its nodes are classified with benchmark = classes")
    found = from_graphs(graphs)
    note = "Where PyG keeps a data set in several splits, only its default one is read."
    return replace(found, notes=(*found.notes, note))


def _downloaded(raw: Path, pattern: str, url: str, fetch: Callable[[str, str], object]) -> Path:
    """This file of the folder `raw`, which appears only once the download is whole."""
    if not any(raw.glob(pattern)):
        try:
            raw.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=raw.parent) as scratch:
                fetch(url, str(Path(scratch, "raw")))
                min(Path(scratch).rglob(pattern)).parent.rename(raw)
        except (OSError, ValueError, HTTPException, BadZipFile) as error:
            raise InputError(
                f"could not download {url} ({type(error).__name__}: {error}). Its files belong "
                f"in {raw}"
            ) from None
    return min(raw.glob(pattern))
