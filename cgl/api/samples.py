"""Samples as a strategy handles them, the same on every benchmark."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from cgl.api.backend import current_backend
from cgl.api.terms import Lesson, Quantity, State
from cgl.common.arrays import UNLABELLED, Features, dense, spans, stacked
from cgl.graphs.node_graph import NodeGraph
from cgl.graphs.pairs import Pairs
from cgl.graphs.sample_set import PairReader, SampleSet, class_weights


class Subgraph(NamedTuple):
    """One sample as a small graph of its own."""

    x: Features  # [nodes, features], sparse where the data are sparse
    edges: np.ndarray  # [2, edges] source and target, as rows of x
    centre: int = 0  # the row of the node that the label belongs to


@dataclass(frozen=True, eq=False)
class Samples:
    """Labelled nodes, subgraphs or pairs. Index them as a NumPy array, and join them with `+`.

    A sample keeps the graph of the stage that it came from, so a slice is a complete memory.
    """

    labels: np.ndarray  # [samples] classes from 0
    weights: np.ndarray  # [samples] in the loss: any finite numbers, also zero or negative
    _sets: tuple[SampleSet, ...] = field(repr=False)
    _places: np.ndarray = field(repr=False)  # [samples, 2]: which set, and where in it

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[chosen])
        labels, weights, places = self.labels[rows], self.weights[rows], self._places[rows]
        return type(self)(labels, weights, self._sets, places)

    def __add__(self, other: Self) -> Self:
        sets = list(dict.fromkeys(self._sets + other._sets))
        moved = other._places.copy()
        moved[:, 0] = np.array([sets.index(each) for each in other._sets])[moved[:, 0]]
        pairs = (self.labels, other.labels), (self.weights, other.weights), (self._places, moved)
        labels, weights, places = map(np.concatenate, pairs)
        return type(self)(labels, weights, tuple(sets), places)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self[:]  # the graphs never change

    def weighted(self, weights: np.ndarray | float) -> Self:
        """The same samples, with these weights in the loss."""
        return replace(self, weights=np.full(len(self), weights, np.float32))

    def class_balanced(self) -> Self:
        """The same samples, weighted so that each class counts equally and the mean weight is 1."""
        return self.weighted(class_weights(self.labels))

    def subset(self, chosen: np.ndarray) -> Self:
        """The samples at these positions, in the order that they have here."""
        return self[np.sort(chosen)]

    @property
    def ids(self) -> np.ndarray:
        """The name of each sample's node or account. It is empty for one that a strategy made."""
        return self._gathered(lambda each, at: each.names[at])

    @property
    def distinct_ids(self) -> np.ndarray:
        """As `ids`, but different for each label of a whole graph, which can have several.

        Use these to tell whether a sample was offered before.
        """
        if not self._sets[0].shares_names:
            return self.ids
        named = zip(self.ids, self.labels, strict=True)
        return np.array([name and f"{name} {label}" for name, label in named], str)

    @property
    def nodes(self) -> np.ndarray:
        """Where samples are nodes: the row of each in the graph of its stage."""
        return self._gathered(lambda each, at: each.nodes[at])

    @property
    def graph(self) -> NodeGraph:
        """The graph of which `nodes` names rows. Raises `ValueError` if they lie on several."""
        graphs = {each.graph for each, _ in _groups(self)} or {self._sets[0].graph}
        if len(graphs) > 1:
            raise ValueError("these samples lie on several graphs; compacted() puts them on one")
        return graphs.pop()

    @property
    def features(self) -> np.ndarray:
        """[samples, features]: those of each sample's own node, or the sum over a whole graph's."""
        return dense(self.propagated(0))

    @property
    def has_edge_features(self) -> bool:
        """Whether they are whole graphs whose edges have features. A `Subgraph` holds none."""
        return any(each.edge_width for each in self._sets)

    def propagated(self, steps: int) -> Features:
        """[samples, features]: each sample's row of Â^steps X, sparse where the data are sparse."""
        return self._gathered(lambda each, at: each.propagated(steps, at))

    def neighbour_means(self) -> Features:
        """[samples, features]: the mean over each sample's neighbours, or zeros if it has none."""
        return self._gathered(lambda each, at: each.neighbour_means(at))

    def table(self, with_neighbours: bool = False) -> Features:
        """[samples, columns] for a classifier that reads no graph.

        They are each sample's own features, and `with_neighbours` also its `neighbour_means`. Those
        of a pair are always the `Pairs.features` of its history.
        """
        return self._gathered(lambda each, at: each.table(at, with_neighbours))

    def of_histories(self, read: Callable[[Pairs], np.ndarray]) -> np.ndarray:
        """Where samples are pairs: a row for each, from `read(pairs)`."""
        return self._gathered(lambda each, at: read(each.pairs(at)))

    def of_pairs(self, read: PairReader) -> np.ndarray:
        """Where samples are pairs: a row for each, from `read(graph, sources, targets)`."""
        return self._gathered(lambda each, at: each.of_pairs(read, at))

    def subgraph(
        self, index: int, hops: int = 2, keep: Callable[..., np.ndarray] | None = None
    ) -> Subgraph:
        """One sample's node, the nodes within `hops` edges of it, and all edges among them.

        `keep(degrees)` thins each ring of neighbours: it returns the positions of those that stay.
        A graph from `subgraph_dataset` has no centre, and so is returned whole.
        """
        number, place = self._places[index]
        each = self._sets[number]
        adjacency, nodes = each.graph.adjacency, each.own_nodes(place)
        ring, ptr = nodes, adjacency.indptr
        for _ in range(hops):
            ring = np.setdiff1d(adjacency.indices[spans(ptr, ring)[0]], nodes)
            ring = ring[keep(ptr[ring + 1] - ptr[ring] - 1)] if keep and len(ring) else ring
            nodes = np.append(nodes, ring)
        edges = each.edges_around(place, nodes)
        edges, order = edges[:, np.isin(edges, nodes).all(axis=0)], np.argsort(nodes)
        return Subgraph(each.graph.x[nodes], order[np.searchsorted(nodes[order], edges)])

    def compacted(self) -> "Samples":
        """The same samples on one new graph, which has only the nodes that they are connected to.

        Each graph takes a pass in every step, so do this to a memory of made samples as it grows.
        """
        if not len(self):
            return self
        parts, positions = sets_of(self)
        homes = [each.joins_with for each in parts]
        numbers = np.array([homes.index(home) for home in homes])
        groups = ([parts[i] for i in np.flatnonzero(numbers == n)] for n in np.unique(numbers))
        first, *others = (samples_of(each[0].joined(each)) for each in groups)
        order = np.argsort(np.repeat(numbers, [*map(len, parts)]), kind="stable")
        return sum(others, first)[np.argsort(positions[order])]

    def logits(self, state: State) -> np.ndarray:
        """[samples, classes] under the weights `state`, in evaluation mode.

        Where samples are nodes, a class that these weights never trained on has the logit −∞.
        """
        engine, _, rows = current_backend().prepared(self)
        return engine.logits(state)[rows]

    def embeddings(self, state: State) -> np.ndarray:
        """[samples, width]: what the classifier reads under `state`, in evaluation mode."""
        engine, _, rows = current_backend().prepared(self, in_torch=True)
        return engine.embeddings(state)[rows]

    def importance(
        self,
        state: State,
        of: Quantity,
        order: np.ndarray,
        size: int | None = None,
        training: bool = False,
    ) -> State:
        """For each parameter, the mean over batches of a squared gradient.

        Args:
            state: The weights at which the gradients are taken.
            of: `"loss"` for the cross-entropy, `"output"` for the mean squared logit, or
                `"topology"` for the norm of the model's edge coefficients. `"loss+topology"` is the
                sum of the first and the last, which is always taken in torch.
            order: The positions of the samples to use, in the order that they are batched in.
            size: The size of a batch, or `None` for the size that training uses. Single nodes take
                a pass each, so only the first `importance_nodes` of them are used.
            training: Whether dropout is on and BatchNorm uses each batch's own statistics. That is
                always done in torch, and leaves `state` as it is.
        """
        engine, _, rows = current_backend().prepared(self, training or of == "loss+topology")
        size, mode = size or engine.batch_size or len(order), {"training": True} if training else {}
        return engine.importance(state, of, rows[order], size, **mode)

    def train(
        self,
        state: State,
        lesson: Lesson,
        orders: np.ndarray,
        seed: int,
        lr: float | None = None,
        weight_decay: float | None = None,
    ) -> State:
        """The weights after one epoch from `state` for each row of `orders`, with a new optimiser.

        This is for a method with a phase of its own. The table of costs counts its steps. `lr` and
        `weight_decay` replace the trial's values in this phase.
        """
        given = {"lr": lr, "weight_decay": weight_decay}
        changes = {name: value for name, value in given.items() if value is not None}
        return current_backend().train(self, state, lesson, orders, seed, changes=changes)

    def _gathered(self, read: Callable[[SampleSet, np.ndarray], Any]) -> Any:
        groups = list(_groups(self)) or [(self._sets[0], np.empty(0, np.int64))]
        pieces = [read(each, self._places[rows, 1]) for each, rows in groups]
        if len(pieces) == 1:
            return pieces[0]
        return stacked(pieces)[np.argsort(np.concatenate([rows for _, rows in groups]))]


def samples_of(stored: SampleSet) -> Samples:
    """A benchmark's samples, for a strategy. Nothing that it does can change the stored ones."""
    places = np.column_stack([np.zeros(len(stored), np.int64), np.arange(len(stored))])
    return Samples(stored.y.copy(), stored.weight.copy(), (stored,), places)


def sets_of(samples: Samples) -> tuple[list[SampleSet], np.ndarray]:
    """The samples as engines take them, and the position in `samples` of each of their rows."""
    groups, found = list(_groups(samples)), []
    for each, rows in groups:
        places = samples._places[rows, 1]
        part = each if np.array_equal(places, np.arange(len(each))) else each[places]
        found.append(replace(part, y=samples.labels[rows], weight=samples.weights[rows]))  # type: ignore[type-var]
    return found, np.concatenate([np.empty(0, np.int64), *(rows for _, rows in groups)])


def positions_in_sets(samples: Samples) -> list[tuple[SampleSet, np.ndarray]]:
    """Each set that they were taken from, and the positions in it of those that were taken."""
    which, position = samples._places.T
    return [(each, position[which == number]) for number, each in enumerate(samples._sets)]


def without_labels(samples: Samples) -> Samples:
    """For a hook that is asked about held-out samples."""
    count = len(samples)
    return replace(samples, labels=np.full(count, UNLABELLED), weights=np.ones(count, np.float32))


def _groups(samples: Samples) -> Iterator[tuple[SampleSet, np.ndarray]]:
    """For each set, the positions of its samples. One that occurs twice stands in two groups."""
    for number, each in enumerate(samples._sets):
        rows = np.flatnonzero(samples._places[:, 0] == number)
        while len(rows):
            places = samples._places[rows, 1]
            if (places[1:] > places[:-1]).all():  # as is usual, which spares sorting them
                yield each, rows
                break
            first = np.sort(np.unique(places, return_index=True)[1])
            yield each, rows[first]
            rows = np.delete(rows, first)
