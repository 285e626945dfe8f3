"""Build a dataset of nodes from PyG's `Data`, with every check that the engines rely on."""

from typing import Any

import numpy as np

from cgl.common.arrays import UNLABELLED
from cgl.common.errors import InputError
from cgl.graphs.node_graph import NodeGraph
from cgl.tasks.dataset import SPLITS
from cgl.tasks.given_stages import EDGE_FEATURES, checked_stages
from cgl.tasks.node.dataset import NodeDataset
from cgl.tasks.node.growing import GrowingSteps


def node_dataset(graph: Any, stage: Any, split: Any, classes: int) -> NodeDataset:
    """The stages of a graph that grows. An edge arrives with the later of its two ends.

    Args:
        graph: A PyG `Data` with `x`, `edge_index` and `y`, where −1 means no label. One with
            `edge_attr` or `edge_weight` is refused, since no model would read them.
        stage: For each node, the stage in which it arrives, from 1.
        split: For each node, `"train"`, `"val"`, `"test"`, or `""` for none of them.
        classes: How many classes there are.
    """
    for name in EDGE_FEATURES:
        if getattr(graph, name, None) is not None:
            raise InputError(
                f"node_dataset cannot use {name}, since the models read no features of edges; "
                f"delete graph.{name} to train without it"
            )
    x, y, edges = np.asarray(graph.x, np.float32), np.asarray(graph.y), np.asarray(graph.edge_index)
    stage, part = checked_stages(len(x), y, stage, split, classes)
    if x.ndim != 2 or not np.isfinite(x).all():
        raise InputError("x must be a [nodes, features] matrix of finite numbers")
    if edges.ndim != 2 or len(edges) != 2 or not np.isin(edges, np.arange(len(x))).all():
        raise InputError(f"edge_index must be [2, edges], with nodes from 0 to {len(x) - 1}")
    order = np.argsort(stage, kind="stable")
    whole = NodeGraph.of(x[order], np.argsort(order)[edges])
    return growing_dataset(
        whole, order.astype(str), y[order], stage[order] - 1, part[order], classes
    )


def growing_dataset(
    whole: NodeGraph,
    names: np.ndarray,
    y: np.ndarray,
    stage: np.ndarray,
    part: np.ndarray,
    classes: int,
    **options: Any,
) -> NodeDataset:
    """From checked arrays in order of arrival, with stages from 0. `options` are the dataset's."""
    count, y = int(stage[-1]) + 1, y.astype(np.int64)
    visible = np.where(part == SPLITS.index("train"), y, UNLABELLED).astype(np.int16)
    steps = GrowingSteps(whole, np.searchsorted(stage, np.arange(count + 1)), visible)
    lives = np.stack([stage, np.full(len(stage), count)])
    return NodeDataset(steps, classes, names, y, part, lives, **options)
