"""A snapshot, shrunk to a few labelled nodes with edges between the similar ones."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cgl.api import NodeGraph, Step, VisibleFields
from cgl.strategies._quotas import class_quotas
from cgl.strategies.ccc.cgc import cluster_means
from cgl.strategies.ccc.propagation import Propagated, ordinary_scale

#: The fields that `condense` reads.
FIELDS = (
    "ccc_ratio",
    "ccc_max_nodes",
    "ccc_condenser",
    "ccc_edge_threshold",
    "cgc_tau",
    "cgc_augment",
)
_CHUNK = 256  # the rows of a similarity matrix that exist at one time
_ROUNDING = 1e-6  # so that equal rows have a similarity of at least 1


@dataclass(frozen=True, eq=False)
class Condensed:
    """A condensed graph and its labels. Its features lie in the space of Â²X."""

    graph: NodeGraph
    y: np.ndarray

    def nearest(self, graph: NodeGraph, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For some nodes of a snapshot, the most similar condensed node, and the cosine."""
        own, propagated = _unit(self.graph.x), Propagated(graph)
        best, cosine = np.empty(len(nodes), np.int64), np.empty(len(nodes))
        for chunk in _chunks(len(nodes)):
            similarity = _unit(propagated.rows(2, nodes[chunk])) @ own.T
            best[chunk], cosine[chunk] = similarity.argmax(axis=1), similarity.max(axis=1)
        return best, np.minimum(cosine, 1)


def condense(step: Step, settings: VisibleFields, random: np.random.Generator) -> Condensed:
    """Condense a snapshot, using its training labels alone. It must have at least one."""
    nodes, propagated = step.trainable(), Propagated(step.graph)
    classes, y, counts = np.unique(step.label[nodes], return_inverse=True, return_counts=True)
    quotas = class_quotas(counts, min(settings.ccc_ratio, settings.ccc_max_nodes / len(nodes)))
    if settings.ccc_condenser == "random":
        picks = [random.permutation(nodes[y == c])[:quota] for c, quota in enumerate(quotas)]
        x = propagated.rows(2, np.concatenate(picks))
    else:
        depths = [propagated.rows(depth, nodes) for depth in range(3)]
        x = cluster_means(depths, y, quotas, settings.cgc_tau, settings.cgc_augment, random)
    pairs, weights = similarity_edges(x, settings.ccc_edge_threshold)
    graph = NodeGraph.of(x, pairs, weights)
    return Condensed(graph, np.repeat(classes, quotas).astype(np.int64))


def similarity_edges(x: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Each pair of rows whose cosine is at least `threshold`, once, and that cosine."""
    unit, pairs, weights = _unit(x), [], []
    for chunk in _chunks(len(x)):
        similarity = unit[chunk] @ unit.T
        row, column = np.nonzero(np.triu(similarity >= threshold - _ROUNDING, chunk.start + 1))
        pairs.append(np.stack([row + chunk.start, column]))
        weights.append(similarity[row, column])
    return np.hstack(pairs), np.concatenate(weights)


def _unit(rows: np.ndarray) -> np.ndarray:
    rows = rows * ordinary_scale(rows)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows / np.where(lengths > 0, lengths, 1)


def _chunks(size: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, size, _CHUNK))
