"""The counts that `sweep.describe` shows of a node stream."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.sparse import triu
from tabulate import tabulate

from cgl.benchmarks.nodes.timeline import Timeline
from cgl.common.arrays import UNLABELLED

_MOST_LISTED = 50  # classes, in the text; the JSON has all


def summarise_stream(line: Timeline) -> dict[str, Any]:
    """Totals, and one list for each count by stage. Nothing here depends on a seed."""
    size, rows = len(line.names), []
    labelled = line.label != UNLABELLED
    were, before = np.zeros(size, bool), np.empty(0, np.int64)
    for stage, (graph, changed) in enumerate(zip(line.graphs, line.changed, strict=True)):
        present = (line.lives[0] <= stage) & (stage < line.lives[1])
        edges = triu(graph.adjacency, k=1)
        now = edges.row.astype(np.int64) * size + edges.col
        stayed = np.isin(now, before).sum()
        rows.append(
            {
                "nodes": present.sum(),
                "nodes_added": (present & ~were).sum(),
                "nodes_removed": (were & ~present).sum(),
                "edges": len(now),
                "edges_added": len(now) - stayed,
                "edges_removed": len(before) - stayed,
                "changed": len(changed),
                "labelled": (present & labelled).sum(),
                "classes": len(np.unique(line.label[present & labelled])),
            }
        )
        were, before = present, now
    return {
        "features": line.graphs[0].x.shape[1],
        "unlabelled": int((~labelled).sum()),
        "own_split": line.part is not None,
    } | {f"stage_{name}": [int(row[name]) for row in rows] for name in rows[0]}


def summarise_labels(
    line: Timeline, classes: Sequence[str], no_label_words: Mapping[str, int]
) -> dict[str, Any]:
    """The classes by name, how many nodes each has, and the words that stood for no label."""
    counts = np.bincount(line.label[line.label != UNLABELLED], minlength=len(classes))
    return {
        "classes": list(classes),
        "class_counts": dict(zip(classes, counts.tolist(), strict=True)),
        "no_label_words": dict(no_label_words),
    }


def stream_text(summary: dict[str, Any]) -> str:
    """Format the summary for a terminal."""
    stages = {"stage": range(1, len(summary["stage_nodes"]) + 1)} | {
        name.removeprefix("stage_").replace("_", "\n"): counts
        for name, counts in summary.items()
        if name.startswith("stage_")
    }
    head = (
        "{nodes:,} nodes, {unlabelled:,} of them unlabelled, with {features:,} features and {0} "
        "classes. The split is {1}."
    ).format(
        len(summary["classes"]),
        "the data's own" if summary["own_split"] else "drawn for each seed",
        **summary,
    )
    table = tabulate(stages, headers="keys", intfmt=",")
    if summary["synthetic"]:
        head = f"SYNTHETIC data. {head}"
    return "\n\n".join([head, _labels_text(summary), table, *summary["notes"]])


def _labels_text(summary: dict[str, Any]) -> str:
    def listed(counts: dict[str, int]) -> str:
        shown = [f"{name!r} ({count:,})" for name, count in counts.items()][:_MOST_LISTED]
        if len(counts) > len(shown):
            shown.append(f"and {len(counts) - len(shown):,} more, which --json lists")
        return ", ".join(shown)

    text = f"Classes, with their nodes: {listed(summary['class_counts'])}."
    if summary["no_label_words"]:
        text += f"\nTaken for no label: {listed(summary['no_label_words'])}."
    return text
