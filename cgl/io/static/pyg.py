"""A PyG `Data`, and PyG's own data sets by name.

A `Data` needs `x`, `edge_index` and `y`. A name is written as `pyg:CoraFull`, `pyg:Amazon/Photo` or
`pyg:KarateClub`, and PyG downloads that data set on first use, into `pyg/` in the cache folder.
"""

import contextlib
import inspect
import re
import sys
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from cgl.common.errors import InputError, unknown
from cgl.io import cache
from cgl.io.pyg_labels import ELLIPTIC_NOTE, without_unknown
from cgl.io.row_counts import RowCount
from cgl.io.static.graph import OWN_SPLIT_NOTE, StaticGraph


def from_data(graph: Any) -> StaticGraph:
    """It needs `x`, `edge_index` and `y`, where −1 means no label."""
    if missing := [name for name in ("x", "edge_index", "y") if name not in graph]:
        raise InputError(f"the Data has no {missing[0]}")
    x, ends, y = (as_array(graph[name]) for name in ("x", "edge_index", "y"))
    if ends.ndim != 2 or len(ends) != 2:
        raise InputError(f"the Data's edge_index has the shape {ends.shape}, not [2, edges]")
    notes: tuple[str, ...] = (OWN_SPLIT_NOTE,) if "train_mask" in graph else ()
    if (known := without_unknown(graph, y)) is not None:
        y, notes = known, (*notes, ELLIPTIC_NOTE)
    inputs = RowCount("y", y.size), RowCount("edge_index", ends.shape[1])
    return StaticGraph.of(x, ends, y, notes=notes, inputs=inputs)


def from_name(text: str) -> StaticGraph:
    """Such as `CoraFull`, or `Amazon/Photo` for a class that takes a name. PyG may download it."""
    if len(graphs := dataset_named(text)) != 1:
        raise InputError(
            f"has {len(graphs):,} graphs, and this benchmark takes one; use benchmark = graphs"
        )
    return from_data(graphs[0])


def split_name(text: str) -> list[str]:
    """The class that a `pyg:` name gives, and then the name within that class, if any."""
    if not re.fullmatch(r"\w+(/\w[\w-]*)?", text):
        raise InputError("write pyg:CLASS or pyg:CLASS/NAME, such as pyg:Amazon/Photo")
    return text.split("/")


def dataset_named(text: str) -> Any:
    """PyG's `Dataset` of this name."""
    from torch_geometric import datasets  # slow to import

    name, *arguments = split_name(text)
    kind: Any = getattr(datasets, name, None)
    if name not in datasets.__all__ or not callable(kind):
        raise InputError(unknown("data set of PyG", name, datasets.homo_datasets))
    root = cache.folder() / "pyg" / name
    if "root" in inspect.signature(kind).parameters:
        arguments = [str(root), *arguments]
    elif name != "KarateClub" or arguments:  # which PyG has in its code
        raise InputError(
            "is no published graph of PyG. To use one that PyG generates, pass it to sweep.Data"
        )
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return kind(*arguments)
    except Exception as error:  # each class fails in its own way
        raise InputError(
            f"PyG could not load it ({type(error).__name__}: {error}). Its files belong in {root}"
        ) from None


def as_array(value: Any) -> Any:
    """A tensor or a list as an array of NumPy, or of SciPy if it is sparse."""
    if not hasattr(value, "detach"):
        return np.asarray(value)
    value = value.detach().cpu()
    if "sparse" not in str(value.layout):
        return value.numpy()
    entries = value.to_sparse_coo().coalesce()
    return coo_array((entries.values().numpy(), tuple(entries.indices().numpy())), value.shape)
