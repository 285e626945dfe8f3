"""The labels of a PyG `Data`, where PyG gives "no label" a number of its own.

PyG's Elliptic data use 2 for "unknown". They are recognised by masks that leave out exactly the
nodes with a 2 or, without masks, by their 165 features.
"""

from typing import Any

import numpy as np

from cgl.common.arrays import UNLABELLED

ELLIPTIC_NOTE = 'The label 2 is read as no label, since PyG\'s Elliptic data use it for "unknown".'
_UNKNOWN = 2
_ELLIPTIC_FEATURES = 165


def without_unknown(graph: Any, y: np.ndarray) -> np.ndarray | None:
    """`y` with −1 for "unknown" if the graph is PyG's Elliptic, and else None.

    A `Data` does not tell where it came from. Elliptic's has the labels 0, 1 and 2, and masks that
    leave out exactly the nodes with 2. If its masks were deleted, it still has its 165 features.
    """
    if y.dtype.kind not in "iuf" or np.unique(y).tolist() != [0, 1, _UNKNOWN]:
        return None
    unknown = y == _UNKNOWN
    names = [name for name in ("train_mask", "val_mask", "test_mask") if name in graph]
    masks = [np.array(graph[name].tolist(), bool).ravel() for name in names]
    if masks:
        fits = all(len(mask) == y.size for mask in masks)
        is_elliptic = fits and (np.any(masks, axis=0) != unknown.ravel()).all()
    else:
        is_elliptic = "x" in graph and tuple(graph["x"].shape[1:]) == (_ELLIPTIC_FEATURES,)
    return np.where(unknown, UNLABELLED, y.astype(np.int64)) if is_elliptic else None
