"""What became of each graph, for `describe` and for the notes of a sweep."""

from typing import Any

import numpy as np
from tabulate import tabulate

from cgl.benchmarks.graphs.fields import GraphFields
from cgl.benchmarks.graphs.order import Order
from cgl.benchmarks.graphs.splits import TRAIN, split_of
from cgl.common.arrays import UNLABELLED
from cgl.io.collections.collection import GraphCollection
from cgl.tasks.dataset import SPLITS


def summary_of(data: GraphCollection, settings: GraphFields) -> dict[str, Any]:
    """As `describe --json` prints it, with the split of the seed 0.

    Each graph is counted under one of `in_stages`, `no_label` and `in_dropped_classes`. Those in
    the stages that repeat an earlier one of them are also counted under `repeats`.
    """
    order = Order(data, settings)
    (graph, y), part = order.samples(), split_of(data, order, settings, seed=0)
    stages = []
    for number, own in enumerate(order.stages, 1):
        sizes = np.bincount(part[graph[np.isin(y, own)]], minlength=len(SPLITS)).tolist()
        row = {"stage": number, "classes": [order.class_names[each] for each in own]}
        stages.append(row | dict(zip(SPLITS, sizes, strict=True)))

    used = np.unique(graph)
    read = data.labels if settings.scenario == "labels" else data.labels[:, order.columns]
    no_label = int((read == UNLABELLED).all(axis=1).sum())
    trained, held_out = used[part[used] == TRAIN], used[part[used] != TRAIN]
    counts = {
        "in_stages": len(used),
        "no_label": no_label,
        "in_dropped_classes": len(data) - len(used) - no_label,
        "repeats": len(used) - len(np.unique(data.same[used])),
        "held_out_copies": int(np.isin(data.same[held_out], data.same[trained]).sum()),
    }
    return data.counts() | {
        "synthetic": data.synthetic,
        "edges": data.edges.shape[1],
        "features": data.x.shape[1],
        "edge_features": data.edge_x.shape[1],
        "scenario": settings.scenario,
        "classes": order.class_names,
        "class_counts": dict(zip(order.class_names, order.sizes.tolist(), strict=True)),
        **counts,
        "stages": stages,
        "notes": [*data.notes, *order.notes, *_notes(counts, settings)],
    }


def text_of(summary: dict[str, Any]) -> str:
    """What `describe` prints."""
    head = (
        "{graphs:,} graphs, with {nodes:,} nodes of {features:,} features and {edges:,} directed "
        "edges of {edge_features:,} features. In the scenario {scenario}, {in_stages:,} are in a "
        "stage, {no_label:,} have no label, and {in_dropped_classes:,} are only in dropped classes."
    ).format(**summary)
    rows = [each | {"classes": ", ".join(each["classes"])} for each in summary["stages"]]
    table = tabulate(rows, "keys", intfmt=",", disable_numparse=[1])
    marked = f"SYNTHETIC data. {head}" if summary["synthetic"] else head
    return "\n\n".join([marked, table, *summary["notes"]])


def _notes(counts: dict[str, int], settings: GraphFields) -> list[str]:
    notes = []
    if counts["no_label"]:
        notes.append(f"Graphs that have no label, and so are in no stage: {counts['no_label']:,}.")
    if counts["repeats"]:
        where = "All copies of a graph lie in one split"
        if settings.split == "cglb":
            where = (
                "CGLB's split ignores that. Held-out graphs that are copies of training graphs, "
                f"with the seed 0: {counts['held_out_copies']:,}"
            )
        notes.append(f"Graphs that repeat an earlier one: {counts['repeats']:,}. {where}.")
    return notes
