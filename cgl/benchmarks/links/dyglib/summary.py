"""What `describe` and a sweep's first lines say of a split."""

from typing import Any

from tabulate import tabulate

from cgl.benchmarks.links.dyglib.split import Split
from cgl.io.edge_lists import EdgeList

#: A manifest records this in a note, and nowhere else.
NO_EDGE_FEATURES = "The data have no edge features."


def notes_of(data: EdgeList, split: Split) -> list[str]:
    """What the user should know."""
    trained, val, test = split.sizes()
    notes = [
        *data.notes,
        f"The parts have {trained:,} events for training, {val:,} for validation and {test:,} for "
        f"test. A further {split.timeline.bounds[1] - trained:,} of the training period have one "
        f"of the {len(split.held_out):,} held-out nodes as an end, and are not trained on.",
    ]
    if data.edge_x is None:
        notes.append(NO_EDGE_FEATURES)
    if data.file_ids is None:
        notes.append(
            "The ids are not distinct whole numbers, so the nodes count from 1 as they arrive. "
            "Under another numbering, DyGLib holds out other nodes and draws other negatives."
        )
    return notes


def parts_of(split: Split) -> list[dict[str, Any]]:
    """A row for each of the three parts."""
    line, last = split.timeline, split.last_validation
    stages = {"training": (1, 1), "validation": (2, last), "test": (last + 1, len(line.known))}
    return [
        {"part": name, "first_stage": first, "last_stage": end}
        | {"first_time": float(line.time[line.bounds[first - 1]]), "events": size}
        for (name, (first, end)), size in zip(stages.items(), split.sizes(), strict=True)
    ]


def text_of(summary: dict[str, Any]) -> str:
    """What `describe` prints."""
    head = "SYNTHETIC data. " * summary["synthetic"] + (
        f"{summary['edges']:,} timed edges among {summary['nodes']:,} nodes, under DyGLib's "
        "protocol. Each batch of validation and of test is a stage."
    )
    headers = {name: name.replace("_", " ") for name in summary["parts"][0]}
    table = tabulate(summary["parts"], headers, intfmt=",", floatfmt=".15g")
    return "\n\n".join([" ".join([head, *summary["reading"]]), table, *summary["notes"]])
