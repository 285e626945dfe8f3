"""Which classes arrive in which stage, and how each is split."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from cgl.common.arrays import UNLABELLED
from cgl.common.errors import InputError
from cgl.common.phrases import listed
from cgl.common.randomness import stream
from cgl.io.static.graph import StaticGraph
from cgl.io.stream import NO_SPLIT
from cgl.tasks.dataset import SPLITS

_DROPPED = -1


class ClassOrder:
    """The stages of one seed. Raises `InputError` if the classes cannot make two of them."""

    def __init__(self, data: StaticGraph, settings: Any, seed: int) -> None:
        self._data, self._settings, self._seed = data, settings, seed
        self.sizes = np.bincount(data.label[data.label != UNLABELLED], minlength=len(data.classes))
        usable = np.flatnonzero(self.sizes >= settings.min_class_size)
        per_stage = settings.classes_per_stage
        in_stages = len(usable) // per_stage * per_stage
        if len(usable) < 2 * per_stage:
            raise InputError(
                f"two stages of {per_stage} classes need {2 * per_stage}, and the data have "
                f"{len(usable)} with at least {settings.min_class_size} nodes; lower "
                "classes_per_stage"
            )
        if settings.scenario == "task" and per_stage == 1:
            raise InputError(
                "a task of one class leaves nothing to predict; raise classes_per_stage"
            )
        #: The classes that a seed may use. A random order can leave over any of them.
        self._in_play = usable if settings.class_order == "random" else usable[:in_stages]
        for label in self._in_play if settings.split_by == "share" else ():
            if sum(self._held_out(label)) >= (size := self.sizes[label]):
                raise InputError(
                    f"the class {data.classes[label]} has {size} nodes, too few for a training, a "
                    f"validation and a test node; drop it with --set min_class_size={size + 1}"
                )
        if settings.class_order == "random":
            usable = stream(seed, "class order").permutation(usable)
        used, self._left_over = np.split(usable, [in_stages])
        #: From 0, and −1 for a class that is dropped.
        self.stage_of_class = np.full(len(data.classes), _DROPPED)
        self.stage_of_class[used] = np.arange(len(used)) // per_stage

    def stages(self, y: np.ndarray) -> np.ndarray:
        """The stage that brings each of these labels, from 0, or −1 if none does."""
        return np.where(y == UNLABELLED, _DROPPED, self.stage_of_class[y])

    def nodes(self) -> np.ndarray:
        """The nodes that take part, in order of arrival.

        The whole graph also has those of no stage, which come first and belong to no split.
        """
        stage = self.stages(self._data.label)
        left_out = 0 if self._settings.edges == "whole" else np.count_nonzero(stage == _DROPPED)
        return np.argsort(stage, kind="stable")[left_out:]

    def nodes_so_far(self) -> list[int]:
        """How many of them have arrived by the end of each stage."""
        used = self.stage_of_class != _DROPPED
        new = np.bincount(self.stage_of_class[used], self.sizes[used])
        if self._settings.edges == "whole":
            return [len(self._data.label)] * len(new)
        return new.cumsum().astype(int).tolist()

    def split(self, nodes: np.ndarray) -> np.ndarray:
        """The split of each of the nodes that take part.

        Validation comes from `split_seed`, so no seed tests a node that guided a search.
        """
        y = self._data.label[nodes]
        part = self._by_share(y) if self._settings.split_by == "share" else self._by_count()[nodes]
        part[self.stages(y) == _DROPPED] = NO_SPLIT
        return part

    def notes(self) -> list[str]:
        """Which classes and nodes are dropped, and why."""
        settings, notes = self._settings, []
        if len(small := np.flatnonzero(self.sizes < settings.min_class_size)):
            cause = f"have fewer than {settings.min_class_size} nodes"
            notes.append(f"These classes {cause}, and are dropped: {self._named(small)}.")
        if len(self._left_over) and settings.class_order == "label":
            names = self._named(self._left_over)
            notes.append(f"These classes fill no whole stage, and are dropped: {names}.")
        elif len(self._left_over):
            notes.append(
                f"Each seed's random order leaves {len(self._left_over)} of the classes over, "
                "which that seed drops; samples.parquet shows the ones that it used."
            )
        if unlabelled := np.count_nonzero(self._data.label == UNLABELLED):
            notes.append(f"{unlabelled:,} nodes have no label, so no stage brings them.")
        return notes

    def _by_share(self, y: np.ndarray) -> np.ndarray:
        """Drawn class by class, so that no other class affects it."""
        part = np.full(len(y), SPLITS.index("train"), np.int8)
        for label in np.flatnonzero(self.stage_of_class != _DROPPED):
            name, (val, test) = self._data.classes[label], self._held_out(label)
            members = np.flatnonzero(y == label)
            members = stream(self._settings.split_seed, "validation", name).permutation(members)
            part[members[:val]] = SPLITS.index("val")
            tested = stream(self._seed, "test", name).permutation(members[val:])[:test]
            part[tested] = SPLITS.index("test")
        return part

    def _by_count(self) -> np.ndarray:
        """For all nodes of the data. The nodes drawn from a class that is left over are lost."""
        settings, y = self._settings, self._data.label
        pool = np.flatnonzero(np.isin(y, self._in_play))
        shuffled = stream(settings.split_seed, "validation").permutation(pool)
        val, rest = np.split(shuffled, [settings.val_count])
        train = stream(self._seed, "train").permutation(rest)[: settings.train_count]
        part = np.full(len(y), SPLITS.index("test"), np.int8)
        part[val], part[train] = SPLITS.index("val"), SPLITS.index("train")
        for label in np.flatnonzero(self.stage_of_class != _DROPPED).tolist():
            lacking = np.setdiff1d(range(len(SPLITS)), part[y == label])
            if len(lacking):
                raise InputError(
                    f"drawing {settings.train_count:,} training and {settings.val_count:,} "
                    f"validation nodes from {len(pool):,} leaves the class {self._named([label])} "
                    f"no {SPLITS[lacking[0]]} node under seed {self._seed}; change train_count or "
                    "val_count, or drop the class with min_class_size"
                )
        return part

    def _held_out(self, label: Any) -> tuple[int, ...]:
        """How many validation and test nodes a class has."""
        shares = self._settings.val_share, self._settings.test_share
        return tuple(max(1, round(share * self.sizes[label])) for share in shares)

    def _named(self, labels: Iterable[int]) -> str:
        return listed(f"{self._data.classes[each]} (size {self.sizes[each]:,})" for each in labels)
