"""The likeliest new neighbours of each node, on the graph of all edges so far."""

import numpy as np
import pandas as pd
from scipy.special import expit

from cgl.common.arrays import UNLABELLED
from cgl.common.errors import InputError
from cgl.graphs.node_graph import NodeGraph
from cgl.tasks.base import Query
from cgl.tasks.link.dataset import LinkDataset
from cgl.tasks.link.ranking import link_scores
from cgl.tasks.link.samples import PairSamples

_TOP = 10
_PAIRS_AT_ONCE, _MOST_PAIRS = 2**21, 10**10


def new_neighbours(query: Query) -> pd.DataFrame:
    """Train each seed's model through all stages, and score each source with every candidate."""
    first = query.dataset(0)
    assert isinstance(first, LinkDataset)
    timeline, stage = first.timeline, len(first) + 1
    graph, candidates = timeline.graph(stage), timeline.candidates(stage)
    sources = _wanted_sources(query, timeline.names, timeline.is_target)
    if len(sources) * len(candidates) > _MOST_PAIRS:
        raise InputError(
            f"{len(sources):,} nodes with {len(candidates):,} candidates each are more than the "
            f"limit of {_MOST_PAIRS:,} pairs; list the nodes that you need with --accounts"
        )
    seeds = range(1 if query.is_rule else query.seeds)
    models = [query.trained(query.dataset(seed) if seed else first, seed) for seed in seeds]
    size, tables = max(_PAIRS_AT_ONCE // len(candidates), 1), []
    for piece in np.split(sources, range(size, len(sources), size)):
        ends = np.repeat(piece, len(candidates)), np.tile(candidates, len(piece))
        pairs = PairSamples.of(timeline, ends, stage, UNLABELLED)
        scores = np.array([link_scores(logits(pairs)) for logits in models], np.float64)
        scores = scores if query.is_rule else expit(scores)
        by_source = scores.reshape(len(models), len(piece), -1)
        tables.append(_likeliest(graph, piece, candidates, by_source, query.options["top"] or _TOP))
    return pd.concat(tables).sort_values(["id", "rank"], ignore_index=True)


def _wanted_sources(query: Query, names: np.ndarray, is_target: np.ndarray | None) -> np.ndarray:
    """On two sides, the node `source:7` may also be listed by its own id, `7`."""
    sources, spellings = np.arange(len(names)), [names]
    if is_target is not None:
        sources = sources[~is_target]
        spellings.append(pd.Index(names).astype(str).str.removeprefix("source:").to_numpy())
    labels = np.full(len(sources), UNLABELLED)
    sources = sources[np.any([query.wanted(each[sources], labels) for each in spellings], axis=0)]
    query.check_found(np.concatenate([each[sources] for each in spellings]))
    return sources


def _likeliest(
    graph: NodeGraph, sources: np.ndarray, candidates: np.ndarray, scores: np.ndarray, top: int
) -> pd.DataFrame:
    """From [seeds, sources, candidates] scores. Of equal ones, the earliest node leads."""
    assert graph.names is not None
    means = scores.mean(axis=0)
    means[graph.adjacency[sources][:, candidates].nonzero()] = -np.inf  # itself and its neighbours
    best = np.argsort(-means, axis=1, kind="stable")[:, :top]
    row, place = np.nonzero(np.take_along_axis(means, best, axis=1) > -np.inf)
    own = pd.DataFrame(scores[:, row, best[row, place]])
    ends = {"id": graph.names[sources[row]], "neighbour": graph.names[candidates[best[row, place]]]}
    return pd.DataFrame(ends | {"rank": place + 1, "mean": own.mean(), "std": own.std()})
