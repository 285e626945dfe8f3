"""Cut timed edges into stages, each with the graph before it and its targets. No seed enters."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cgl.benchmarks.scaling import scaled_by_stage
from cgl.benchmarks.structure import structural_features
from cgl.common.arrays import distinct
from cgl.common.errors import InputError
from cgl.data.node_graphs import NodeGraph, normalised
from cgl.io.edge_lists import EdgeList


@dataclass(frozen=True, eq=False)
class LinkStage:
    """What one stage asks a model to predict, and all that the model may read for it."""

    number: int  # from 1
    graph: NodeGraph  # of all earlier rows. The first stage, which has no targets, has its own
    ends: np.ndarray  # [2, targets], sorted by source and then by target
    repeated: np.ndarray  # [targets] whether the graph has the edge, in either direction
    active: np.ndarray  # [known nodes] whether any row of this stage touches it
    rows: int
    left_out: int  # the rows with an end that the graph does not know
    start: float  # the time of its first row

    @property
    def keys(self) -> np.ndarray:
        """A number for each target, in rising order."""
        return self.ends[0].astype(np.int64) * len(self.graph) + self.ends[1]

    def fewest_rivals(self) -> tuple[int, int]:
        """The source with the fewest possible negatives, and how many it has."""
        targets = np.bincount(self.ends[0], minlength=1)
        return int(targets.argmax()), len(self.graph) - 1 - int(targets.max())


def bounds_of(time: np.ndarray, stages: int) -> np.ndarray:
    """The first row of each stage, and the number of rows. Rows of one time are never split."""
    size, larger = divmod(len(time), stages)
    firsts = np.arange(stages) * size + np.minimum(np.arange(stages), larger)
    if not size:
        raise InputError(f"{len(time):,} edges are too few for {stages} stages; lower `stages`")
    bounds = np.append(np.searchsorted(time, time[firsts]), len(time))
    if len(empty := np.flatnonzero(np.diff(bounds) == 0)):
        shared = time[firsts[empty[0]]]
        raise InputError(
            f"stage {empty[0] + 1} of {stages} would have no edge, since "
            f"{np.sum(time == shared):,} of the {len(time):,} edges have the time {shared:.15g}; "
            "lower `stages`"
        )
    return bounds


def cut(data: EdgeList, stages: int, auto_scale: bool, with_next: bool = False) -> list[LinkStage]:
    """Raises `InputError` if a stage would have no edge. `with_next` adds one that has none yet."""
    bounds, size = bounds_of(data.time, stages), len(data.names)
    groups = [data.ends[:, start:end].astype(np.int64) for start, end in pairwise(bounds)]
    known = np.maximum.accumulate([each.max() + 1 for each in groups]).tolist()
    features = [data.x] * stages
    if data.x is not None and auto_scale:
        features = [*scaled_by_stage(data.x, known)]
    groups += [groups[0][:, :0]] * with_next
    starts = [*data.time[bounds[:-1]], np.inf]
    found: list[LinkStage] = []
    edges = np.empty(0, np.int64)
    for number, (rows, next_rows) in enumerate(pairwise(groups), 2):
        count, x = known[number - 2], features[number - 2]
        edges = distinct(edges, rows.min(axis=0) * size + rows.max(axis=0))
        adjacency = normalised(np.stack(np.divmod(edges, size)), count)
        graph = NodeGraph(
            structural_features(adjacency) if x is None else x[:count],
            adjacency,
            data.names[:count],
            activity=np.bincount(rows.ravel(), minlength=count),
        )
        if not found:
            none, first = np.empty((2, 0), np.int32), (rows.shape[1],) * 2
            found.append(
                LinkStage(1, graph, none, none[0] > 0, np.ones(count, bool), *first, starts[0])
            )
        inside = next_rows[:, (next_rows < count).all(axis=0)]
        ends = np.stack(np.divmod(distinct(inside[0] * size + inside[1]), size))
        found.append(
            LinkStage(
                number,
                graph,
                ends.astype(np.int32),
                repeated=among(ends.min(axis=0) * size + ends.max(axis=0), edges),
                active=np.bincount(next_rows.ravel(), minlength=count)[:count] > 0,
                rows=next_rows.shape[1],
                left_out=next_rows.shape[1] - inside.shape[1],
                start=starts[number - 1],
            )
        )
    return found


def among(keys: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """As `np.isin`, for an array that is sorted and not empty."""
    return ordered[np.minimum(np.searchsorted(ordered, keys), len(ordered) - 1)] == keys
