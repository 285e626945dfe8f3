"""Cut timed edges into stages. No seed enters."""

import numpy as np

from cgl.benchmarks.scaling import scaled_by_stage
from cgl.common.errors import InputError
from cgl.graphs.history import History
from cgl.graphs.timeline import Timeline, first_meetings
from cgl.io.edge_lists import EdgeList

MOST_STAGES = 1000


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


def periods_of(time: np.ndarray, length: float) -> np.ndarray:
    """As `bounds_of`, for periods of this length from the first edge. Empty ones are left out."""
    bounds = np.flatnonzero(np.diff((time - time[0]) // length, prepend=-1, append=np.inf))
    if len(bounds) - 1 > MOST_STAGES:
        raise InputError(
            f"stage_length = {length:g} gives {len(bounds) - 1:,} stages, and the limit is "
            f"{MOST_STAGES:,}; the times span {time[-1] - time[0]:g} of their unit"
        )
    return bounds


def timeline_of(data: EdgeList, bounds: np.ndarray, auto_scale: bool) -> Timeline:
    """The edges in the stages that begin at these rows."""
    known = np.maximum.accumulate(np.maximum.reduceat(data.ends.max(axis=0), bounds[:-1]) + 1)
    features = None
    if data.x is not None:
        features = scaled_by_stage(data.x, known.tolist()) if auto_scale else [data.x] * len(known)
    size = len(data.names)
    # Where the graph has two sides, an edge always leads from the first to the second.
    directed = data.directed or data.is_target is not None
    return Timeline(
        names=data.names,
        ends=data.ends,
        time=data.time.astype(np.float64, copy=False),
        bounds=bounds,
        known=known,
        first_rows=first_meetings(data.ends, size),
        features=features,
        is_target=data.is_target,
        directed=directed,
        edge_x=data.edge_x,
        history=History.of(data.ends, data.time, size, directed),
    )
