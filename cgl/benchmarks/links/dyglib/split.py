"""Cut events into DyGLib's parts and batches. No seed of a trial enters."""

import random
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from cgl.benchmarks.links.dyglib.negatives import Negatives
from cgl.benchmarks.links.stages import MOST_STAGES
from cgl.benchmarks.scaling import needed_scalings
from cgl.common.errors import InputError
from cgl.graphs.history import History
from cgl.graphs.timeline import Timeline
from cgl.io.edge_lists import EdgeList

_VAL_SHARE, _TEST_SHARE, _HELD_OUT_SHARE = 0.15, 0.15, 0.1
_NODE_SEED, _VAL_SEED, _TEST_SEED = 2020, 0, 2


@dataclass(frozen=True, eq=False)
class Split:
    """Stage 1 is the training part, and each batch of validation and then of test is a stage."""

    timeline: Timeline  # of all events
    training: Timeline  # of the training part alone, without the held-out nodes' events
    held_out: np.ndarray  # those nodes
    last_validation: int  # the stage of the last batch of validation
    targets: np.ndarray  # the distinct ones of all events, from which random negatives come
    negatives: np.ndarray  # [kinds, 2, the events after stage 1]

    @classmethod
    def of(cls, data: EdgeList, batch: int, auto_scale: bool) -> Self:
        """From the rows as they are written. Raises `InputError` if a part would be empty."""
        if not data.directed:
            raise InputError(
                "the protocol dyglib takes each row as an edge from its source to its target, and "
                "these data have no direction; read a table of edges with --direction directed, or "
                "use protocol = live"
            )
        ends, time = data.ends, data.time.astype(np.float64, copy=False)
        cuts = np.quantile(time, [1 - _VAL_SHARE - _TEST_SHARE, 1 - _TEST_SHARE])
        val, test = np.searchsorted(time, cuts, side="right")
        if not val < test < len(time):
            raise InputError(
                f"the protocol dyglib cuts at the times {cuts[0]:.15g} and {cuts[1]:.15g}, which "
                f"leaves no event for {'validation' if val == test else 'test'}"
            )
        val_bounds = np.append(np.arange(val, test, batch), test)
        test_bounds = np.append(np.arange(test, len(time), batch), len(time))
        bounds = np.concatenate([[0], val_bounds, test_bounds[1:]])
        if len(bounds) - 1 > MOST_STAGES:
            raise InputError(
                f"events_per_batch = {batch} gives {len(bounds) - 1:,} stages, and the limit is "
                f"{MOST_STAGES:,}; raise it to {-((val - len(time)) // (MOST_STAGES - 3)):,}"
            )
        ids = np.arange(1, len(data.names) + 1) if data.file_ids is None else data.file_ids
        held_out = _held_out(ends[:, val:], ids)
        withheld = np.isin(ends, held_out).any(axis=0) & (np.arange(len(time)) < val)
        if not len(kept := np.flatnonzero(~withheld[:val])):
            raise InputError("the protocol dyglib holds out an end of every training event")

        sampler = Negatives(ends, time, ids)
        parts = (val_bounds, _VAL_SEED, time[kept[-1]]), (test_bounds, _TEST_SEED, time[test - 1])
        negatives = np.concatenate([sampler.of_part(*each) for each in parts], axis=2)
        size, x = len(ids), data.x
        if x is not None and auto_scale:  # once, by the nodes that have arrived as training ends
            x = next(needed_scalings(x, [int(ends[:, :val].max()) + 1])).applied(x)
        timeline = Timeline(
            names=data.names,
            ends=ends,
            time=time,
            bounds=bounds,
            known=np.full(len(bounds) - 1, size),
            first_rows=csr_array((0, 0)),
            features=None if x is None else [x] * (len(bounds) - 1),
            is_target=data.is_target,
            directed=True,
            edge_x=data.edge_x,
            history=History.of(ends, time, size, directed=True),
            withheld=withheld,
        )
        training = _first_stage(timeline, kept)
        return cls(timeline, training, held_out, len(val_bounds), sampler.targets, negatives)

    def sizes(self) -> tuple[int, int, int]:
        """How many events the training, the validation and the test part have."""
        val, test, end = self.timeline.bounds[[1, self.last_validation, -1]].tolist()
        return len(self.training.time), test - val, end - test


def _held_out(later: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """A tenth of all nodes, from the ends of these events. The sets' order is part of the draw."""
    sources, targets = (set(ids[each].tolist()) for each in later)
    active, count = tuple(sources | targets), int(_HELD_OUT_SHARE * len(ids))
    if len(active) < count:
        raise InputError(
            f"the protocol dyglib holds out {count:,} of the nodes that have an event after the "
            f"training part, and there are only {len(active):,}"
        )
    return np.flatnonzero(np.isin(ids, random.Random(_NODE_SEED).sample(active, count)))


def _first_stage(timeline: Timeline, rows: np.ndarray) -> Timeline:
    """These rows as the one stage of a timeline of their own. Nodes keep their numbers."""
    ends = np.ascontiguousarray(timeline.ends[:, rows])
    return replace(
        timeline,
        ends=ends,
        time=timeline.time[rows],
        bounds=np.array([0, len(rows)]),
        known=timeline.known[:1],
        edge_x=None if timeline.edge_x is None else timeline.edge_x[rows],
        history=History.of(ends, timeline.time[rows], len(timeline.names), directed=True),
        withheld=None,
    )
