"""The links that one stage asks a model to predict, and the negatives that they train beside."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cgl.common.arrays import distinct
from cgl.graphs.node_graph import NodeGraph
from cgl.graphs.timeline import Timeline
from cgl.tasks.link.samples import LINK, NO_LINK, PairSamples


@dataclass(frozen=True, eq=False)
class Targets:
    """The distinct ordered pairs of a stage whose two ends have an edge in an earlier one.

    An edge with no direction is a target in both. The *rivals* of a source are the stage's
    candidates other than itself and its targets.
    """

    number: int  # of the stage, from 1
    timeline: Timeline
    ends: np.ndarray  # [2, targets], sorted by source and then by target
    repeated: np.ndarray  # [targets] whether the graph has the edge, in either direction
    left_out: int  # the rows with an end that the graph does not know

    @classmethod
    def of(cls, timeline: Timeline, stage: int) -> Self:
        """The first stage has none."""
        rows, size = timeline.rows(stage), timeline.size(stage)
        inside = rows[:, (rows < size).all(axis=0) & (stage > 1)].astype(np.int64)
        ways = [inside] if timeline.directed else [inside, inside[::-1]]
        keys = distinct(*(sources * size + targets for sources, targets in ways))
        ends = np.stack(np.divmod(keys, size)).astype(np.int32)
        met = timeline.first_rows[ends[0], ends[1]] if ends.size else np.empty(0)
        left_out = rows.shape[1] - inside.shape[1]
        return cls(stage, timeline, ends, met <= timeline.bounds[stage - 1], left_out)

    def __len__(self) -> int:
        return len(self.repeated)

    @property
    def start(self) -> float:
        """The time of the stage's first row."""
        return float(self.timeline.time[self.timeline.bounds[self.number - 1]])

    @property
    def graph(self) -> NodeGraph:
        """That of all earlier stages."""
        return self.timeline.graph(self.number)

    @property
    def size(self) -> int:
        """How many nodes that graph has."""
        return self.timeline.size(self.number)

    @property
    def keys(self) -> np.ndarray:
        """A number for each target, in rising order."""
        return self.ends[0].astype(np.int64) * self.size + self.ends[1]

    def rival_counts(self) -> np.ndarray:
        """For each target, how many rivals its source has. A hub can have none."""
        candidates, sources = self.timeline.candidates(self.number), self.ends[0]
        own = np.bincount(sources, minlength=1)[sources] + np.isin(sources, candidates)
        return len(candidates) - own

    def with_negatives(
        self, chosen: np.ndarray, count: int, random: np.random.Generator
    ) -> PairSamples:
        """The chosen targets, and for each `count` uniform draws among its source's rivals."""
        sources, targets = self.ends[:, chosen]
        owners = np.repeat(sources[self.rival_counts()[chosen] > 0], count)
        ends = np.append(sources, owners), np.append(targets, self._negatives(owners, random))
        y = np.repeat([LINK, NO_LINK], [len(sources), len(owners)])
        return PairSamples.of(self.timeline, ends, self.number, y)

    def _negatives(self, sources: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A rival of each source. A pair's number is source × candidates + its target's place."""
        candidates, sources = self.timeline.candidates(self.number), sources.astype(np.int64)
        width = len(candidates)
        targets = self.ends[0].astype(np.int64) * width + np.searchsorted(candidates, self.ends[1])
        loops = candidates.astype(np.int64) * width + np.arange(width)
        barred = np.sort(np.append(targets, loops))
        ptr = np.searchsorted(barred, np.arange(self.size + 1) * width)
        # Counting only the free pairs of all sources in order, the draw is one of a source's own.
        free = sources * width - ptr[sources] + random.integers(width - np.diff(ptr)[sources])
        keys = free + np.searchsorted(barred - np.arange(len(barred)), free, side="right")
        return candidates[keys % width]
