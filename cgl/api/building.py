"""Build a stage dataset from PyG's `Data`, with every check that the engines rely on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cgl.api.context import packed
from cgl.api.datasets import SPLITS, NodeDataset, SubgraphDataset
from cgl.api.samples import Subgraph
from cgl.api.strategy import Centres
from cgl.common.arrays import UNLABELLED
from cgl.common.errors import InputError
from cgl.data.graphs import Graphs, WholeGraphs
from cgl.data.growing import GrowingSteps
from cgl.data.node_graphs import NodeGraph
from cgl.io.stream import NO_SPLIT

_EDGE_FEATURES = ("edge_attr", "edge_weight")


def node_dataset(graph: Any, stage: Any, split: Any, classes: int) -> NodeDataset:
    """The stages of a graph that grows. An edge arrives with the later of its two ends.

    Args:
        graph: A PyG `Data` with `x`, `edge_index` and `y`, where −1 means no label. One with
            `edge_attr` or `edge_weight` is refused, since no model would read them.
        stage: For each node, the stage in which it arrives, from 1.
        split: For each node, `"train"`, `"val"`, `"test"`, or `""` for none of them.
        classes: How many classes there are.
    """
    for name in _EDGE_FEATURES:
        if getattr(graph, name, None) is not None:
            raise InputError(
                f"node_dataset cannot use {name}, since the models read no features of edges; "
                f"delete graph.{name} to train without it"
            )
    x, y, edges = np.asarray(graph.x, np.float32), np.asarray(graph.y), np.asarray(graph.edge_index)
    stage, part = _checked(len(x), y, stage, split, classes)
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


def subgraph_dataset(
    graphs: Sequence[Any], stage: Any, split: Any, classes: int, centres: Centres
) -> SubgraphDataset:
    """The stages of a collection of small graphs, each of which is one sample.

    Models read no features of edges. So `edge_attr` and `edge_weight` are summed over the edges
    that arrive at each node, and become further columns of its `x`. A graph has no centre: its
    `Samples.features`, which `no_graph` reads, are the sums over all its nodes.

    Args:
        graphs: A PyG `Data` for each sample, with `x`, `edge_index` and one label `y`.
        stage: For each graph, the stage in which it arrives, from 1.
        split: For each graph, `"train"`, `"val"`, `"test"`, or `""` for none of them.
        classes: How many classes there are.
        centres: What `build` was given. With `"all"`, a stage offers all training graphs so far.
    """
    y = np.array([int(each.y) for each in graphs])
    stage, part = _checked(len(graphs), y, stage, split, classes)
    content = [Subgraph(np.asarray(each.x), np.asarray(each.edge_index)) for each in graphs]
    try:
        arrays = packed(content, content[0].x.shape[-1])
        sums = [_edge_sums(graphs, name, arrays.node_ptr) for name in _EDGE_FEATURES]
        arrays = arrays._replace(x=np.hstack([arrays.x, *sums]))
    except ValueError as error:
        raise InputError(str(error)) from None
    every = WholeGraphs.made(arrays, y, np.arange(len(y)).astype(str))

    def members(number: int, split: str) -> Graphs:
        arrived = stage <= number if (split, centres) == ("train", "all") else stage == number
        return every[np.flatnonzero(arrived & (part == SPLITS.index(split)))]

    stages = [{s: members(n, s) for s in SPLITS} for n in range(1, stage.max() + 1)]
    return SubgraphDataset(stages, classes, validates_new_only=True)


def _edge_sums(graphs: Sequence[Any], name: str, node_ptr: np.ndarray) -> np.ndarray:
    """[nodes, columns]: the attribute `name`, summed over the edges that arrive at each node."""
    sums = np.zeros((node_ptr[-1], 0), np.float32)
    if all(getattr(each, name, None) is None for each in graphs):
        return sums
    for number, graph in enumerate(graphs):
        if not len(targets := np.asarray(graph.edge_index, np.int64).reshape(2, -1)[1]):
            continue
        if getattr(graph, name, None) is None:
            raise ValueError(f"graph {number} has no {name}, and other graphs have")
        values = np.asarray(getattr(graph, name), np.float32)
        if len(values) != len(targets):
            raise ValueError(
                f"graph {number} has {len(targets)} edges, and {len(values)} rows of {name}"
            )
        values = values.reshape(len(targets), -1)
        if not sums.shape[1]:
            sums = np.zeros((node_ptr[-1], values.shape[1]), np.float32)
        if values.shape[1] != sums.shape[1] or not np.isfinite(values).all():
            raise ValueError(f"the {name} of graph {number} needs {sums.shape[1]} finite columns")
        np.add.at(sums, node_ptr[number] + targets, values)
    return sums


def _checked(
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
