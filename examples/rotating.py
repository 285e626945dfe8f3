"""A benchmark of one's own, on synthetic data: the features of two classes turn a little at each
stage. A benchmark on real data would read the files in `self.data.paths` instead.
"""

from typing import Any

import numpy as np
from torch_geometric.data import Data

from sweep import plugin


class Rotating(plugin.Benchmark):
    """Each stage adds nodes of two classes, whose mean features lie opposite each other on a
    circle and turn by a fixed angle. Each node links to three others of its stage and class."""

    name = "rotating"
    classes = ("left", "right")

    class Fields(plugin.Fields):
        rotating_stages: int = plugin.Field(4, ge=2, le=100)
        rotating_degrees: float = plugin.Field(50.0, ge=0, le=360)

    def build(self, settings: Any, centres: Any, seed: int) -> Any:
        random, each = np.random.default_rng(seed), 100  # nodes of one class in one stage
        group = np.repeat(np.arange(2 * settings.rotating_stages), each)
        stage, y = 1 + group // 2, group % 2
        angle = np.radians(settings.rotating_degrees * stage + 180 * y)
        x = np.column_stack([np.cos(angle), np.sin(angle)]) + random.normal(0, 0.7, (len(y), 2))
        source = np.repeat(np.arange(len(y)), 3)
        target = each * group[source] + random.integers(each, size=len(source))
        split = self.random_split(y, stage, seed)  # no seed tests a node that guided a search
        graph = Data(x=x, edge_index=np.stack([source, target]), y=y)
        return plugin.node_dataset(graph, stage, split, classes=2)
