"""Checks of the labels, stages and splits that a plug-in's benchmark gives its samples."""

from typing import Any

import numpy as np

from cgl.common.arrays import UNLABELLED
from cgl.common.errors import InputError
from cgl.io.stream import NO_SPLIT
from cgl.tasks.dataset import SPLITS

#: The attributes in which a PyG `Data` has the features of its edges.
EDGE_FEATURES = ("edge_attr", "edge_weight")


def checked_stages(
    count: int, y: np.ndarray, stage: Any, split: Any, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's stage, and the number of its split."""
    stage, split = np.asarray(stage), np.asarray(split, str)
    if not count or not y.shape == stage.shape == split.shape == (count,):
        raise InputError(f"each of the {count} samples needs one label, one stage and one split")
    if not np.array_equal(found := np.unique(stage), np.arange(1, len(found) + 1)):
        raise InputError(f"the stages must be 1, 2, 3, … with no gap, and are {found[:9].tolist()}")
    if len(wrong := np.setdiff1d(split, [*SPLITS, ""])):
        raise InputError(f"unknown split {str(wrong[0])!r}; choose from {', '.join(SPLITS)}")
    if len(wrong := np.setdiff1d(y, np.arange(UNLABELLED, classes))):
        raise InputError(f"a label is {wrong[0]}, and the classes are 0 to {classes - 1}")
    part = np.select([(split == s) & (y >= 0) for s in SPLITS], range(len(SPLITS)), NO_SPLIT)
    if missing := [s for number, s in enumerate(SPLITS) if number not in part]:
        raise InputError(f"no labelled sample is in the split {missing[0]!r}")
    return stage.astype(np.int64), part
