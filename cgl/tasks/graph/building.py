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

    `edge_attr` and `edge_weight` are the features of the edges, for the models that read such. For
    all models, their sums over the edges that arrive at each node become further columns of its
    `x`. A graph has no centre: its `Samples.features`, which `no_graph` reads, are the sums over
    all its nodes.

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
        edge_x = np.hstack(
            [_edge_features(graphs, name, arrays.edge_ptr) for name in EDGE_FEATURES]
        )
    except ValueError as error:
        raise InputError(str(error)) from None
    every = WholeGraphs.made(arrays, y, np.arange(len(y)).astype(str)).with_edge_features(edge_x)

    def members(number: int, split: str) -> Graphs:
        arrived = stage <= number if (split, centres) == ("train", "all") else stage == number
        return every[np.flatnonzero(arrived & (part == SPLITS.index(split)))]

    stages = [{s: members(n, s) for s in SPLITS} for n in range(1, stage.max() + 1)]
    return SubgraphDataset(stages, classes, validates_new_only=True)


def _edge_features(graphs: Sequence[Any], name: str, edge_ptr: np.ndarray) -> np.ndarray:
    """[edges, columns]: the attribute `name` as `packed` has the edges. Those of repeats add up."""
    found = np.zeros((edge_ptr[-1], 0), np.float32)
    if all(getattr(each, name, None) is None for each in graphs):
        return found
    for number, graph in enumerate(graphs):
        edges = np.asarray(graph.edge_index, np.int64).reshape(2, -1)
        if not (count := edges.shape[1]):
            continue
        if getattr(graph, name, None) is None:
            raise ValueError(f"graph {number} has no {name}, and other graphs have")
        values = np.asarray(getattr(graph, name), np.float32)
        if len(values) != count:
            raise ValueError(f"graph {number} has {count} edges, and {len(values)} rows of {name}")
        values = values.reshape(count, -1)
        if not found.shape[1]:
            found = np.zeros((edge_ptr[-1], values.shape[1]), np.float32)
        if values.shape[1] != found.shape[1] or not np.isfinite(values).all():
            raise ValueError(f"the {name} of graph {number} needs {found.shape[1]} finite columns")
        places = np.unique(edges, axis=1, return_inverse=True)[1].ravel()
        np.add.at(found, edge_ptr[number] + places, values)
    return found
