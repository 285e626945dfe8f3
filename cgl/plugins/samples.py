"""Training samples as a plug-in strategy handles them, the same on both benchmarks."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from cgl.graphs import Graphs, joined
from cgl.lesson import LARGEST
from cgl.node_graphs import NodeSamples


@dataclass(frozen=True, eq=False)
class Samples:
    """Index them as a NumPy array, and join them with `+`. Each keeps the graph it came with."""

    labels: np.ndarray
    weights: np.ndarray  # in the loss
    _sets: tuple[Any, ...]  # each `Graphs`, or each `NodeSamples`
    _places: np.ndarray  # [samples, 2]: which set, and where in it

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[chosen])
        return type(self)(self.labels[rows], self.weights[rows], self._sets, self._places[rows])

    def __add__(self, other: Self) -> Self:
        sets = list(dict.fromkeys(self._sets + other._sets))
        moved = other._places.copy()
        moved[:, 0] = np.array([sets.index(each) for each in other._sets])[moved[:, 0]]
        pairs = (self.labels, other.labels), (self.weights, other.weights), (self._places, moved)
        labels, weights, places = map(np.concatenate, pairs)
        return type(self)(labels, weights, tuple(sets), places)

    def weighted(self, weights: np.ndarray | float) -> Self:
        """The same samples, with these weights in the loss."""
        return replace(self, weights=np.full(len(self), weights, np.float32))


def offer(samples: Graphs | NodeSamples) -> Samples:
    """The samples for a strategy to choose from. Nothing that it does can change them."""
    places = np.column_stack([np.zeros(len(samples), np.int64), np.arange(len(samples))])
    return Samples(samples.y.copy(), samples.weight.copy(), (samples,), places)


def parts_of(samples: Samples) -> list[Any]:
    """For each set, what was chosen of it. A sample chosen twice stands in two parts."""
    return [
        replace(
            samples._sets[number][samples._places[rows, 1]],
            y=samples.labels[rows],
            weight=samples.weights[rows],
        )
        for number, rows in _groups(samples)
    ]


def positions(samples: Samples) -> np.ndarray:
    """For each sample of `parts_of`, in that order, its position among `samples`."""
    return np.concatenate([np.empty(0, np.int64), *(rows for _, rows in _groups(samples))])


def _groups(samples: Samples) -> list[tuple[int, np.ndarray]]:
    table = pd.DataFrame(samples._places, columns=["set", "place"])
    table["copy"] = table.groupby(["set", "place"]).cumcount()
    return [(number, part.index.to_numpy()) for (number, _), part in table.groupby(["set", "copy"])]


def check(samples: Samples, classes: int) -> None:
    """Raise `ValueError` unless every label is a class and every weight is finite."""
    labels, weights = np.asarray(samples.labels), np.asarray(samples.weights)
    if not labels.shape == weights.shape == (len(samples._places),):
        raise ValueError("the selected samples need one label and one weight each")
    if len(wrong := np.flatnonzero(~np.isin(labels, np.arange(classes)))):
        raise ValueError(
            f"selected sample {wrong[0]} has the label {labels[wrong[0]]}, "
            f"and the classes are 0 to {classes - 1}"
        )
    if len(wrong := np.flatnonzero(~(np.abs(weights) <= LARGEST))):
        raise ValueError(f"selected sample {wrong[0]} has the weight {weights[wrong[0]]}")


def graphs_of(samples: Samples) -> Graphs | None:
    """The chosen samples of the phishing benchmark, if there are any."""
    return joined(parts_of(samples)) if len(samples) else None
