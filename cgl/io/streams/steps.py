"""The folders of ContinualGNN and PI-GNN: one file of new edges for each step.

They hold `stream_edges/0`, `stream_edges/1` and so on, `labels`, `train_nodes`, `valid_nodes` or
`val_nodes`, `test_nodes`, and optionally `attributes`. A step with no edge needs an empty file. A
node arrives with its first edge.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.io.numbers import Numbers, read_numbers
from cgl.io.row_counts import total
from cgl.io.stream import NEVER, NO_SPLIT, Stream
from cgl.io.streams.features import row_number_notes
from cgl.io.text import BLANKS

_ALL, _FIRST = slice(None), slice(1)


def read(folder: Path) -> Stream:
    """A node exists from the first step in which an edge touches it."""
    steps = [read_numbers(path, BLANKS, 2) for path in _step_files(folder / "stream_edges")]
    labels = read_numbers(folder / "labels", BLANKS, 2)
    validation = "valid_nodes" if (folder / "valid_nodes").exists() else "val_nodes"
    splits = [
        read_numbers(folder / n, BLANKS, 1) for n in ("train_nodes", validation, "test_nodes")
    ]
    x, tables = None, []
    if (folder / "attributes").exists():
        attributes = read_numbers(folder / "attributes", BLANKS)
        x = attributes.values
        tables.append((attributes.count, np.arange(len(x))))
        known, source = pd.RangeIndex(len(x)), f"attributes, which has {len(x):,} rows"
    else:  # nothing lists the nodes, and unlabelled ones occur in edges alone
        ids = [each.whole().ravel() for each in steps] + [labels.whole(0)]
        known, source = pd.Index(np.unique(np.concatenate(ids))), "labels or any edge"

    ends = [each.nodes(_ALL, known, source) for each in steps]
    when = np.repeat(np.arange(len(ends)), [len(each) for each in ends])
    edges = np.vstack([np.concatenate(ends).T, when, np.full(len(when), NEVER)])
    lives = np.full((2, len(known)), NEVER)
    np.minimum.at(lives[0], edges[:2].ravel(), np.tile(when, 2))

    written = _labels(labels, known, source)
    text = np.where(written == "-1", "", written)
    part = np.full(len(known), NO_SPLIT)
    for index, split in enumerate(splits):
        nodes = split.nodes(_ALL, known, source).ravel()
        _check_split(split, nodes, part, splits)
        part[nodes] = index
    notes = () if x is None else row_number_notes("attributes", x)
    if empty := [each.path.name for each in steps if not len(each.rows)]:
        notes += (f"The files of these steps are empty: {', '.join(empty)}.",)
    tables += [(each.count, each.nodes(_FIRST, known, source)) for each in (labels, *splits)]
    names = known.to_numpy()
    stream = Stream.of(names, text, part, x, lives, edges, len(steps), notes, written)
    return stream.counting(names, tables, total("stream_edges", [each.count for each in steps]))


def _step_files(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if not path.name.startswith(".")]
    if odd := sorted(path for path in files if not path.name.isdecimal()):
        raise InputError(f"{odd[0]}: the name of a step's file must be its number")
    if not files:
        raise InputError(f"{folder}: holds no step files")
    files.sort(key=lambda path: int(path.name))
    for step, path in enumerate(files):
        if int(path.name) < step:
            raise InputError(f"{path}: is the same step as {files[step - 1].name}")
        if int(path.name) > step:
            raise InputError(
                f"{folder / str(step)}: is missing, though step {path.name} is there; "
                "steps count from 0, and one with no edges needs an empty file"
            )
    return files


def _labels(labels: Numbers, known: pd.Index, source: str) -> np.ndarray:
    nodes, classes = labels.nodes(_FIRST, known, source).ravel(), labels.whole(1)
    first = pd.Series(classes).groupby(nodes).transform("first").to_numpy()
    labels.refuse(
        classes != first,
        lambda row: f"node {known[nodes[row]]} has two labels, {first[row]} and {classes[row]}",
    )
    text = np.full(len(known), "", object)
    text[nodes] = classes.astype(str)
    return text


def _check_split(split: Numbers, nodes: np.ndarray, part: np.ndarray, every: list[Numbers]) -> None:
    split.refuse(
        part[nodes] != NO_SPLIT,
        lambda row: (
            f"node {split.values[row, 0]:.0f} is in two splits; "
            f"{every[part[nodes[row]]].path.name} lists it too"
        ),
    )
