"""A plug-in that saves what each stage offers, so that other loops train on the same samples."""

from pathlib import Path
from typing import ClassVar

import numpy as np
from scipy import sparse

from sweep import plugin

Arrays = dict[str, np.ndarray]


class ExportNew(plugin.Strategy):
    name = "export_new"

    class Fields(plugin.Fields):
        export_folder: str = ""
        export_old_nodes: bool = True  # not needed if no edge joins them to the new ones

    def select(
        self, stage: int, offered: plugin.Samples, random: np.random.Generator
    ) -> plugin.Samples:
        step = self.stage_context.step
        if step is None:
            arrays = _subgraphs(offered)
        else:
            arrays = _nodes(step, offered, 0 if self.settings.export_old_nodes else step.first_new)
        arrays |= {"y": offered.labels.astype(np.int64)}
        arrays |= {"classes": np.array(self.stage_context.classes)}
        path = Path(self.settings.export_folder, f"{stage:04d}.npz")
        np.savez(path, **arrays)  # type: ignore[arg-type]
        return offered[:0]


class ExportReappearing(ExportNew):
    name = "export_reappearing"
    centres: ClassVar = "reappearing"


class ExportAll(ExportNew):
    name = "export_all"
    centres: ClassVar = "all"


def _nodes(step: plugin.Step, offered: plugin.Samples, first: int) -> Arrays:
    edges = step.graph.edge_index()
    return {
        "x": sparse.csr_array(step.graph.x[first : len(step.graph)]).toarray(),
        "edges": edges[:, edges[0] >= first] - first,
        "nodes": offered.nodes - first,
    }


def _subgraphs(samples: plugin.Samples) -> Arrays:
    graphs = [samples.subgraph(index) for index in range(len(samples))]
    return {
        "x": np.concatenate([each.x for each in graphs]),
        "edges": np.concatenate([each.edges for each in graphs], axis=1),
        "node_counts": np.array([len(each.x) for each in graphs]),
        "edge_counts": np.array([each.edges.shape[1] for each in graphs]),
    }
