"""The split of each graph. It holds for all of the graph's labels, and so in every stage."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from cgl.benchmarks.graphs.fields import GraphFields
from cgl.benchmarks.graphs.order import Order
from cgl.common.errors import InputError
from cgl.common.randomness import stream
from cgl.io.collections.collection import GraphCollection
from cgl.tasks.dataset import SPLITS

TRAIN, VAL, TEST = map(SPLITS.index, ("train", "val", "test"))
_MOST_DRAWS = 100
#: By the name of each class, its graphs in the order of the file.
_Classes = dict[str, np.ndarray]


def split_of(data: GraphCollection, order: Order, settings: GraphFields, seed: int) -> np.ndarray:
    """For each graph, an index into `SPLITS`. Every class that takes part is in all three."""
    graph, y = order.samples()
    members = pd.Series(graph if settings.split == "cglb" else data.same[graph]).groupby(y)
    classes = {order.class_names[label]: each.unique() for label, each in members}
    if settings.split == "stratified":
        return _stratified(len(data), classes, settings, seed)[data.same]
    if settings.scenario != "labels":
        return _first_whole(partial(_in_file_order, len(data), classes, settings), classes, [1] * 3)
    random = np.random.RandomState(seed % 2**32)  # so that a seed draws what it draws in CGLB
    return _first_whole(partial(_at_random, len(data), settings, random), classes, [1] * 3)


def _stratified(count: int, classes: _Classes, settings: GraphFields, seed: int) -> np.ndarray:
    """Validation comes from `split_seed`, so no seed tests a graph that guided a search."""
    part, random = np.full(count, TRAIN, np.int8), stream(settings.split_seed, "validation")
    draw = partial(_held_out, part, VAL, settings.val_share, classes, random)
    part = _first_whole(draw, classes, [2, 1, 0])
    draw = partial(_held_out, part, TEST, settings.test_share, classes, stream(seed, "test"))
    return _first_whole(draw, classes, [1] * 3)


def _held_out(
    part: np.ndarray, split: int, share: float, classes: _Classes, random: np.random.Generator
) -> np.ndarray:
    """`part`, with a share of each class moved from training to `split`.

    A graph can be in many classes. As in iterative stratification (Sechidis et al., 2011), the
    rarest class is divided first, and each later one makes up its share from the graphs left.
    """
    part, turn, is_open = part.copy(), random.random(len(part)), part == TRAIN
    for members in sorted(classes.values(), key=len):
        lacking = max(1, round(share * len(members))) - np.count_nonzero(part[members] == split)
        left = members[is_open[members]]
        part[left[np.argsort(turn[left])[: max(lacking, 0)]]] = split
        is_open[left] = False
    return part


def _in_file_order(count: int, classes: _Classes, settings: GraphFields) -> np.ndarray:
    """CGLB's rule for classes: the last graphs of each are tested, and those before validate."""
    part = np.full(count, TRAIN, np.int8)
    for members in classes.values():
        val, test = (
            max(1, int(len(members) * share)) for share in (settings.val_share, settings.test_share)
        )
        part[members[-val - test :]] = VAL
        part[members[-test:]] = TEST
    return part


def _at_random(count: int, settings: GraphFields, random: np.random.RandomState) -> np.ndarray:
    """CGLB's rule for columns of labels, which is DGL's `split_dataset`."""
    train = int(count * (1 - settings.val_share - settings.test_share))
    ends = np.cumsum([train, int(count * settings.val_share)])
    part = np.empty(count, np.int8)
    part[random.permutation(count)] = np.searchsorted(ends, np.arange(count), side="right")
    return part


def _first_whole(draw: Callable[[], np.ndarray], classes: _Classes, least: list[int]) -> np.ndarray:
    """The first draw that gives each split at least so many graphs of every class.

    A task with one class in a split could be neither learnt nor scored.
    """
    for _ in range(_MOST_DRAWS):
        part = draw()
        counts = {name: np.bincount(part[own], minlength=3) for name, own in classes.items()}
        if not (short := [name for name, each in counts.items() if (each < least).any()]):
            return part
    raise InputError(
        f"the class {short[0]} has {len(classes[short[0]]):,} distinct graphs, too few for "
        "training, validation and test to get one each; raise min_class_size to drop it, or change "
        "val_share and test_share"
    )
