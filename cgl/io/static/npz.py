"""Graphs in `.npz` files.

CoraFull, Amazon and Coauthor (Shchur et al., 2018) hold CSR matrices, and the heterophilous graphs
(Platonov et al., 2023) hold dense features and a list of edges.

In the former, the arrays whose names begin with `adj_` and `attr_` hold the edges and the features,
such as `adj_data` or `adj_matrix.data`, or `attr_matrix` holds dense features. `labels` is
required, and `class_names` and `node_names` are optional. As in PyG, every sparse feature above 0
becomes 1. The latter hold `node_features`, `node_labels` and `edges`. A pickled array is never
loaded.
"""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from cgl.common.errors import InputError
from cgl.io import limits
from cgl.io.row_counts import RowCount
from cgl.io.static.graph import OWN_SPLIT_NOTE, StaticGraph

_PARTS = ("data", "indices", "indptr", "shape")
_LAYOUTS = (
    "a graph needs either node_features, node_labels and edges, or else labels, the CSR arrays "
    "adj_data, adj_indices, adj_indptr and adj_shape, and the same four for attr_ or a dense "
    "attr_matrix"
)


class _PickledError(InputError):
    """Loading such an array could run any code."""


def read(path: Path) -> StaticGraph:
    """As PyG reads it: sparse features above 0 become 1, and edges lose their direction."""
    try:
        with zipfile.ZipFile(path) as archive:
            limits.check_bytes(str(path), sum(each.file_size for each in archive.infolist()))
        with np.load(path, allow_pickle=False) as arrays:
            return _of_edge_list(arrays) if "node_features" in arrays else _of_matrices(arrays)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"is damaged, or is no .npz file ({error})") from None


def _of_edge_list(arrays: Any) -> StaticGraph:
    x, y, edges = (_array(arrays, key) for key in ("node_features", "node_labels", "edges"))
    if edges.ndim != 2 or 2 not in edges.shape:
        raise InputError(f"the array edges has the shape {edges.shape}, not [edges, 2]")
    ends = edges.T if edges.shape[1] == 2 else edges
    inputs = RowCount("node_labels", y.size), RowCount("edges", ends.shape[1])
    notes = (OWN_SPLIT_NOTE,) if "train_masks" in arrays else ()
    return StaticGraph.of(x, ends, y, notes=notes, inputs=inputs)


def _of_matrices(arrays: Any) -> StaticGraph:
    if not any(key.startswith("attr_") for key in arrays):
        raise InputError(f"has the arrays {', '.join(arrays) or '(none)'}; {_LAYOUTS}")
    notes: list[str] = []
    if "attr_matrix" in arrays and "attr_data" not in arrays:
        x: Any = _array(arrays, "attr_matrix")
    else:
        x = _matrix(arrays, "attr")
        if (raised := np.isfinite(x.data) & (x.data > 0) & (x.data != 1)).any():
            x.data[raised] = 1
            notes.append("Features above 0 are set to 1, as PyG sets them for this layout.")
    adjacency = _matrix(arrays, "adj")
    if adjacency.shape != (x.shape[:1] * 2):
        raise InputError(f"adj has the shape {adjacency.shape}, and the features {x.shape}")
    edges = RowCount("entries of adj", adjacency.nnz)
    adjacency.eliminate_zeros()
    inputs = RowCount("labels", x.shape[0]), edges.dropping(zeros=edges.rows - adjacency.nnz)
    names, classes = (_names(arrays, key, notes) for key in ("node_names", "class_names"))
    ends, listed = adjacency.tocoo().coords, None if classes is None else classes.ravel().tolist()
    return StaticGraph.of(x, ends, _array(arrays, "labels"), names, listed, tuple(notes), inputs)


def _matrix(arrays: Any, prefix: str) -> csr_array:
    start = f"{prefix}_matrix." if f"{prefix}_matrix.data" in arrays else f"{prefix}_"
    data, indices, indptr, shape = (_array(arrays, start + part) for part in _PARTS)
    try:
        matrix = csr_array((data, indices, indptr), tuple(shape))
        matrix.check_format()
    except (ValueError, TypeError) as error:
        raise InputError(f"the arrays {start}… make no CSR matrix: {error}") from None
    return matrix


def _names(arrays: Any, key: str, notes: list[str]) -> np.ndarray | None:
    try:
        if key not in arrays:
            return None
        names = _array(arrays, key)
        return np.char.decode(names, "utf-8") if names.dtype.kind == "S" else names.astype(str)
    except UnicodeDecodeError:
        raise InputError(f"the array {key} is not UTF-8 text") from None
    except _PickledError:
        notes.append(f"The array {key} is pickled and was not loaded; numbers stand in for it.")
        return None


def _array(arrays: Any, key: str) -> np.ndarray:
    if key not in arrays:
        raise InputError(f"has no array {key}; it has {', '.join(arrays) or 'none'}")
    try:
        return arrays[key]
    except ValueError as error:
        if "pickle" in str(error):
            raise _PickledError(
                f"the array {key} is pickled. Loading it could run any code, so it is refused; "
                "save it as an array of numbers"
            ) from None
        raise InputError(f"the array {key} is damaged ({error})") from None
