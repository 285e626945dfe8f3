"""The likeliest new neighbours of each node, on the graph of all edges so far."""

import numpy as np
import pandas as pd
from scipy.special import expit

from cgl.benchmarks.links.benchmark import LinkBenchmark
from cgl.benchmarks.links.ranking import link_scores
from cgl.common.arrays import UNLABELLED
from cgl.common.errors import InputError
from cgl.data.node_graphs import NodeGraph
from cgl.data.pairs import PairSamples
from cgl.settings import Settings
from cgl.training.loop import StageSequence
from sweep.config.sources import build
from sweep.ranking.request import Request

_TOP = 10
_PAIRS_AT_ONCE, _MOST_PAIRS = 2**21, 10**10
_OF_OTHERS = (
    "of_class",
    "labelled_too",
    "share",
    "since",
    "before",
    "stage_starts",
    "save",
    "resume",
    "explain",
)


def rank_links(
    benchmark: LinkBenchmark, settings: Settings, request: Request, seeds: int
) -> pd.DataFrame:
    """Train each seed's model through all stages, and score each node with every other."""
    for option in _OF_OTHERS:
        if getattr(request, option) not in (None, (), False):
            flag = option.removeprefix("of_").replace("_", "-")
            raise InputError(f"--{flag} has no meaning where links are predicted")
    graph = benchmark.last_graph(settings.benchmark.fields)
    assert graph.names is not None
    sources = np.flatnonzero(request.wanted(graph.names, np.full(len(graph), UNLABELLED)))
    request.check_found(graph.names[sources])
    if len(sources) * len(graph) > _MOST_PAIRS:
        raise InputError(
            f"{len(sources):,} nodes with {len(graph):,} candidates each are more than the limit "
            f"of {_MOST_PAIRS:,} pairs; list the nodes that you need with --accounts"
        )
    models = []
    for seed in range(1 if settings.strategy.is_reference else request.seeds or seeds):
        models.append(
            StageSequence(build(benchmark, settings, seed), settings, seed, request.device)
        )
        for _ in models[-1]:
            pass
    size, stage = max(_PAIRS_AT_ONCE // len(graph), 1), models[0].stage + 1
    tables = []
    for piece in np.split(sources, range(size, len(sources), size)):
        ends = np.repeat(piece, len(graph)), np.tile(np.arange(len(graph)), len(piece))
        pairs = PairSamples.of(graph, ends, stage, UNLABELLED)
        scores = np.array([link_scores(each.logits(pairs)) for each in models], np.float64)
        scores = scores if settings.strategy.is_reference else expit(scores)
        by_source = scores.reshape(len(models), len(piece), -1)
        tables.append(_likeliest(graph, piece, by_source, request.top or _TOP))
    return pd.concat(tables).sort_values(["id", "rank"], ignore_index=True)


def _likeliest(graph: NodeGraph, sources: np.ndarray, scores: np.ndarray, top: int) -> pd.DataFrame:
    """From [seeds, sources, nodes] scores. Of equal ones, the node that arrived first leads."""
    assert graph.names is not None
    means = scores.mean(axis=0)
    means[graph.adjacency[sources].nonzero()] = -np.inf  # its neighbours, and the node itself
    best = np.argsort(-means, axis=1, kind="stable")[:, :top]
    row, place = np.nonzero(np.take_along_axis(means, best, axis=1) > -np.inf)
    own = pd.DataFrame(scores[:, row, best[row, place]])
    ends = {"id": graph.names[sources[row]], "neighbour": graph.names[best[row, place]]}
    return pd.DataFrame(ends | {"rank": place + 1, "mean": own.mean(), "std": own.std()})
