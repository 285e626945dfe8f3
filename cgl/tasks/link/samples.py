"""Pairs of nodes as samples. A pair's class says whether an edge will join its two ends."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import block_diag

from cgl.common.arrays import Features, stacked
from cgl.graphs.node_graph import NodeGraph
from cgl.graphs.pairs import Pairs
from cgl.graphs.sample_set import EDGE_BYTES, LABEL_BYTES, Footprint, PairReader, SampleSet
from cgl.graphs.timeline import Timeline

NO_LINK, LINK = 0, 1


@dataclass(frozen=True, eq=False)
class PairSamples(SampleSet):
    """Ordered pairs. Each is read on the graph that stood before the stage which it belongs to.

    Its history ends there too, unless the pair has a time of its own.
    """

    kind = "pair"

    timeline: Timeline
    sources: np.ndarray
    targets: np.ndarray
    stages: np.ndarray  # from 1
    y: np.ndarray
    weight: np.ndarray
    times: np.ndarray | None = None  # each knows the events strictly before its own

    @classmethod
    def of(
        cls, timeline: Timeline, ends: Sequence[np.ndarray], stage: int, y: np.ndarray | int
    ) -> Self:
        """These sources and targets of one stage, each of the weight 1."""
        count = len(ends[0])
        stages, labels = np.full(count, stage, np.int16), np.full(count, y, np.int8)
        return cls(timeline, ends[0], ends[1], stages, labels, np.ones(count, np.float32))

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(self.timeline, *(column[chosen] for column in self._columns))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        if len({part.storage for part in parts}) > 1:
            raise ValueError("pairs of different timelines cannot form one set")
        columns = zip(*(part._columns for part in parts), strict=True)
        return cls(parts[-1].timeline, *map(np.concatenate, columns))

    @property
    def joins_with(self) -> Hashable:
        return self.storage  # pairs must stay on their own timeline

    @property
    def _columns(self) -> list[np.ndarray]:
        always = [self.sources, self.targets, self.stages, self.y, self.weight]
        return always if self.times is None else [*always, self.times]

    @property
    def names(self) -> np.ndarray:
        """Such as `4:alice>bob`, since the same two nodes can be a sample of several stages.

        A pair that has a time is known by that instead, as in `alice>bob@17.0`.
        """
        names = self.timeline.names
        if self.times is not None:
            ends = np.char.add(np.char.add(names[self.sources], ">"), names[self.targets])
            times, place = np.unique(self.times, return_inverse=True)
            return np.char.add(ends, np.array([f"@{each}" for each in times.tolist()], str)[place])
        stages = np.array([f"{stage}:" for stage in range(self.stages.max(initial=0) + 1)])
        sources = np.char.add(stages[self.stages], names[self.sources])
        return np.char.add(np.char.add(sources, ">"), names[self.targets])

    def by_stage(self, chosen: np.ndarray) -> Iterator[tuple[NodeGraph, np.ndarray]]:
        """The graph of each stage that has any of these samples, with their places in `chosen`."""
        stages = self.stages[chosen]
        order = np.argsort(stages, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(stages[order])) + 1):
            yield self.timeline.graph(stages[places[0]] if len(places) else 1), places

    @cached_property
    def graph(self) -> NodeGraph:
        """The graphs of its stages side by side. It is made only for a strategy that asks."""
        graphs = [graph for graph, _ in self.by_stage(np.arange(len(self)))]
        if len(graphs) == 1:
            return graphs[0]
        names = np.concatenate([self.timeline.names[: len(each)] for each in graphs])
        adjacency = block_diag([each.adjacency for each in graphs], format="csr")
        return NodeGraph(stacked([each.x for each in graphs]), adjacency, names)

    @cached_property
    def nodes(self) -> np.ndarray:
        """Each source's row in `graph`."""
        stages, place = np.unique(self.stages, return_inverse=True)
        return self.sources + np.cumsum([0, *map(self.timeline.size, stages)])[place]

    def pairs(self, chosen: np.ndarray) -> Pairs:
        line, stages = self.timeline, self.stages[chosen]
        if self.times is None:
            cuts = line.bounds[stages - 1]
            times = line.time[np.maximum(cuts - 1, 0)]
        else:
            cuts = np.searchsorted(line.time, times := self.times[chosen])
        return Pairs(self.sources[chosen], self.targets[chosen], times, cuts, stages, line)

    def table(self, chosen: np.ndarray, with_neighbours: bool) -> Features:
        return self.pairs(chosen).features()

    def of_pairs(self, read: PairReader, chosen: np.ndarray) -> np.ndarray:
        rows, places = [], []
        for graph, own in self.by_stage(chosen):
            rows.append(read(graph, self.sources[chosen[own]], self.targets[chosen[own]]))
            places.append(own)
        return rows[0] if len(rows) == 1 else stacked(rows)[np.argsort(np.concatenate(places))]

    @property
    def storage(self) -> Hashable:
        """A loaded state holds copies of a trial's timelines. Of two, just one withholds rows."""
        return PairSamples, self.timeline.withheld is None

    def footprint(self, others: Sequence[tuple[Self, np.ndarray]], layers: int) -> Footprint:
        """Each pair with its label, and what the GNN reads of both ends in each stage's graph."""
        every = self.joined([each[np.unique(positions)] for each, positions in others])
        nodes, size = 0, (EDGE_BYTES + LABEL_BYTES) * len(every)
        for graph, own in every.by_stage(np.arange(len(every))) if layers and len(every) else ():
            read = Footprint.around(
                graph, np.union1d(every.sources[own], every.targets[own]), layers
            )
            nodes, size = nodes + read.nodes, size + read.bytes
        return Footprint(nodes, size)

    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        size = len(self.timeline.names)
        keys = (self.stages.astype(np.int64) * size + self.sources) * size + self.targets
        if self.times is not None:
            pair, time = (np.unique(each, return_inverse=True)[1] for each in (keys, self.times))
            keys = time * len(self) + pair
        return np.unique(keys, return_index=True, return_inverse=True)[1:]
