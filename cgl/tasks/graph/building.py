"""Build a dataset of graphs from PyG's `Data`, with every check that the engines rely on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cgl.api.context import packed
from cgl.api.samples import Subgraph
from cgl.api.strategy import Centres
from cgl.common.errors import InputError
from cgl.tasks.dataset import SPLITS
from cgl.tasks.given_stages import EDGE_FEATURES, checked_stages
from cgl.tasks.graph.dataset import SubgraphDataset
from cgl.tasks.graph.samples import Graphs, WholeGraphs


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
    stage, part = checked_stages(len(graphs), y, stage, split, classes)
    content = [Subgraph(np.asarray(each.x), np.asarray(each.edge_index)) for each in graphs]
    try:
        arrays = packed(content, content[0].x.shape[-1])
        sums = [_edge_sums(graphs, name, arrays.node_ptr) for name in EDGE_FEATURES]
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
