"""Warnings about labelled nodes that can be read, but whose results would mislead.

A feature nearly gives the label away if, among up to 4,000 nodes that are sorted by it, the next
has the same class at least 90% of the time, averaged over the classes. Stages are nearly ordered by
class if the mutual information between the two is at least halfway from chance to its maximum.
Class names that differ only in letter case, spacing, Unicode form or a final full stop stay
separate classes, and so does one such as `None`, `?` or `missing`. Each of these gets a warning.
"""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.special import entr

from cgl.benchmarks.scaling import needed_scalings
from cgl.common.arrays import UNLABELLED, Features
from cgl.common.randomness import stream as random_stream
from cgl.io.static.graph import StaticGraph
from cgl.io.stream import Stream

#: Class names that more often mean that the label is missing.
_NO_LABEL = {
    *("none", "unlabeled", "unlabelled", "missing", "?", "-", "--", "#n/a", "<na>", "\\n"),
    *("(1)", "1-"),  # as a spreadsheet can write -1
}
_FEWEST_NODES = 30  # below this, chance alone makes a column or a stage look telling
_MOST_NODES = 4000  # the size of the sample in which each column is tried
_FEWEST_IN_CLASS = 5
_GIVES_AWAY = 0.9  # the balanced accuracy of one column
_ORDERED = 0.5  # of normalised mutual information; Cora has 0.64, and DBLP and arXiv under 0.1
_COLUMNS_AT_ONCE = 256


def label_notes(data: Stream | StaticGraph) -> list[str]:
    """Warn of class names that look like one class, or like no label at all."""
    alike = defaultdict(list)
    for name in data.classes:
        folded = unicodedata.normalize("NFKC", name).casefold()
        visible = (each for each in folded if unicodedata.category(each) != "Cf")
        alike["".join("".join(visible).split()).rstrip(".")].append(name)
    notes = []
    if groups := [names for names in alike.values() if len(names) > 1]:
        shown = _listed((" and ".join(_told_apart(names)) for names in groups), "; ")
        notes.append(
            "Some class names differ only in letter case, spacing, Unicode form or a full stop, "
            f"and count as separate classes: {shown}. If they mean the same, spell them alike."
        )
    if missing := [name for name in data.classes if name.casefold() in _NO_LABEL]:
        notes.append(
            f"These labels count as classes: {_listed(map(repr, missing))}. If they mean that a "
            "node has no label, leave those cells empty."
        )
    return notes


def leak_notes(data: Stream | StaticGraph) -> list[str]:
    """Warn of each feature that alone nearly gives the label away."""
    if data.x is None:
        return []
    scores = _column_scores(data.x, data.label)
    telling = [i for i in np.argsort(-scores, kind="stable") if scores[i] >= _GIVES_AWAY]
    if not telling:
        return []
    shown = _listed(f"{_feature_name(data, i)} ({scores[i]:.0%})" for i in telling)
    return [
        "One feature alone nearly gives the label away, with this balanced accuracy: "
        f"{shown}. Remove it if it is a row number or was derived from the label."
    ]


def scale_notes(data: Stream | StaticGraph, sizes: Sequence[int], auto_scale: bool) -> list[str]:
    """Name the features that need scaling, where stages end after `sizes` of the data's nodes."""
    if data.x is None:
        return []
    *_, last = needed_scalings(data.x, sizes)
    if not len(last.columns):
        return []
    shown = _listed(_feature_name(data, column) for column in last.columns)
    if auto_scale:
        return [f"These features are very large or very small, and so are standardised: {shown}."]
    return [
        f"These features are very large or very small, which can make training fail: {shown}. "
        "auto_scale = true standardises them."
    ]


def class_order_notes(arrival: np.ndarray, label: np.ndarray) -> list[str]:
    """Warn if the stage in which a node arrives tells much of its class.

    The measure is their mutual information as a share of the smaller entropy, less what shuffled
    labels reach, since tiny stages are pure by chance.
    """
    arrival, label = arrival[label != UNLABELLED], label[label != UNLABELLED]
    if len(label) < _FEWEST_NODES:
        return []
    counts = _contingency_table(arrival, label)
    most = min(_entropy(counts.sum(axis=0)), _entropy(counts.sum(axis=1)))
    shuffled = _contingency_table(arrival, random_stream(0, "class order").permutation(label))
    chance = _mutual_information(shuffled)
    if most - chance < 1e-9 or _mutual_information(counts) - chance < _ORDERED * (most - chance):
        return []
    return [
        f"The stages are nearly ordered by class: {counts.max(axis=1).sum() / len(label):.0%} of "
        "the labelled nodes are of the commonest class among their stage's new nodes, though the "
        f"largest class has {counts.sum(axis=0).max() / len(label):.0%} overall. The stream acts "
        "like a class-incremental task, and its forgetting says little about gradual drift."
    ]


def _column_scores(x: Features, label: np.ndarray) -> np.ndarray:
    """Each column's balanced accuracy if a node takes the class of the next one in its order.

    The nodes are shuffled first, so that the order of the file cannot break ties. A column that
    is not tried scores 0.
    """
    scores = np.zeros(x.shape[1])
    rows = random_stream(0, "column scores").permutation(np.flatnonzero(label != UNLABELLED))
    rows = rows[:_MOST_NODES]
    rows = rows[np.bincount(label[rows])[label[rows]] >= _FEWEST_IN_CLASS]
    _, classes, sizes = np.unique(label[rows], return_inverse=True, return_counts=True)
    if len(rows) < _FEWEST_NODES or len(sizes) < 2:
        return scores
    sample = x[rows]
    weight = 1 / (len(sizes) * sizes[classes])
    # Zeros can stand for one class only, so a column of nearly all zeros cannot tell the others.
    filled = np.asarray((sample != 0).sum(axis=0)).ravel()
    tried = np.flatnonzero(filled >= (len(rows) - sizes.max()) / 2)
    for start in range(0, len(tried), _COLUMNS_AT_ONCE):
        columns = tried[start : start + _COLUMNS_AT_ONCE]
        block = sample[:, columns]
        block = block.toarray() if isinstance(block, csr_array) else block
        order = np.argsort(block.T, axis=1, kind="stable")
        # Each node is judged by its neighbour on either side, and those at the ends by their one.
        same = classes[order[:, 1:]] == classes[order[:, :-1]]
        same = np.pad(same, ((0, 0), (1, 1)), "edge").astype(np.float32)
        scores[columns] = (weight[order] * (same[:, 1:] + same[:, :-1]) / 2).sum(axis=1)
    return scores


def _contingency_table(stage: np.ndarray, label: np.ndarray) -> np.ndarray:
    counts = np.zeros((stage.max() + 1, label.max() + 1))
    np.add.at(counts, (stage, label), 1)
    return counts


def _entropy(counts: np.ndarray) -> float:
    return float(entr(counts / counts.sum()).sum())


def _mutual_information(counts: np.ndarray) -> float:
    return _entropy(counts.sum(axis=0)) + _entropy(counts.sum(axis=1)) - _entropy(counts)


def _feature_name(data: Stream | StaticGraph, column: int) -> str:
    return repr(data.feature_names[column]) if data.feature_names else f"column {column + 1}"


def _told_apart(names: list[str]) -> list[str]:
    """The names in quotes, with escapes if they would look the same on screen."""
    composed = {unicodedata.normalize("NFC", name) for name in names}
    return list(map(repr if len(composed) == len(names) else ascii, names))


def _listed(items: Iterable[str], separator: str = ", ") -> str:
    every = list(items)
    if len(every) > 5:
        return f"{separator.join(every[:5])} and {len(every) - 5:,} more"
    return separator.join(every)
