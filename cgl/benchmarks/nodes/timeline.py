"""Cut a stream, or a network of transactions, into snapshots. Nothing here knows of a split.

Transactions are cut into the stages of the phishing benchmark. Each account is a node with that
benchmark's features, from the transactions so far, on a log scale and without the label. A
transaction touches both of its accounts. If no account is labelled normal, one unlabelled account
of the same stage is taken as normal for each phishing account.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from cgl.benchmarks.node_cautions import class_order_notes, label_notes, leak_notes
from cgl.benchmarks.transactions.fields import NetworkFields
from cgl.benchmarks.transactions.merged_edges import MergedEdges
from cgl.benchmarks.transactions.merged_graph import MergedGraph
from cgl.benchmarks.transactions.stages import Stages
from cgl.common.arrays import UNLABELLED, distinct
from cgl.common.errors import InputError
from cgl.common.randomness import stream as random_stream
from cgl.graphs.node_graph import NodeGraph, normalised
from cgl.graphs.structure import structural_features
from cgl.io.stream import NEVER, Stream
from cgl.io.transactions.network import NORMAL, PHISHING


@dataclass(frozen=True, eq=False)
class Timeline:
    """The snapshots of all stages. Nodes are in order of arrival, and stages count from 0."""

    names: np.ndarray
    label: np.ndarray
    part: np.ndarray | None  # the data's own split, if they have one
    lives: np.ndarray  # [2, N] the stage in which each node is added, and removed
    graphs: list[NodeGraph]
    changed: list[np.ndarray]
    notes: tuple[str, ...]  # what the user should know about these data

    @property
    def sizes(self) -> list[int]:
        """How many nodes have arrived by the end of each stage."""
        return [len(graph) for graph in self.graphs]


def of_stream(data: Stream, stages: int) -> Timeline:
    """Group the stream's steps into `stages` stages, each with nearly equally many."""
    if stages > data.moments:
        raise InputError(f"the stream has {data.moments} steps, fewer than the {stages} stages")
    starts = [run[0] for run in np.array_split(np.arange(data.moments), stages)]

    def staged(moments: np.ndarray) -> np.ndarray:
        return np.searchsorted([*starts, NEVER], moments, side="right") - 1

    lives = staged(data.lives)
    adjacencies, changed = _snapshots(lives, data.edges[:2], staged(data.edges[2:]), stages)
    notes = data.notes
    if data.x is None:
        notes += ("The data have no node features, so structural ones (degrees) stand in.",)
    if stages < data.moments:
        notes += (f"The {data.moments:,} steps of the data are merged into {stages} stages.",)
    notes += (*label_notes(data), *leak_notes(data), *class_order_notes(lives[0], data.label))
    graphs = [
        NodeGraph(structural_features(each) if data.x is None else data.x, each)
        for each in adjacencies
    ]
    return Timeline(data.names, data.label, data.part, lives, graphs, changed, notes)


def of_network(stages: Stages, settings: NetworkFields) -> Timeline:
    """Accounts are nodes, with their degrees and amounts on a log scale as features.

    Any transaction changes its accounts' features, so it counts as a change even on an old edge.
    """
    network, count = stages.network, stages.count
    order = np.argsort(stages.origin, kind="stable")
    row = np.argsort(order)
    lives = np.stack([stages.origin[order], np.full(len(order), count)])
    ends = np.sort(row[np.stack([network.sender, network.receiver])], axis=0)
    when = np.repeat(np.arange(count), np.diff(stages.bounds))
    apart = ends[0] != ends[1]
    times = np.stack([when, np.full(len(when), count)])
    adjacencies, _ = _snapshots(lives, ends[:, apart], times[:, apart], count)

    graphs, edges = [], MergedEdges(network)
    for stage, adjacency in enumerate(adjacencies):
        merged = MergedGraph(edges, slice(stages.bounds[stage + 1]), settings.degrees)
        x = merged.features(order[: adjacency.shape[0]], log=True, label_feature=False)[:, 1:]
        graphs.append(NodeGraph(np.ascontiguousarray(x), adjacency))
    changed = [np.sort(row[accounts]) for accounts in stages.active]
    label, notes = _with_negatives(network.label[order].astype(np.int64), lives[0])
    notes += (*network.notes(), *class_order_notes(lives[0], label))
    return Timeline(network.accounts[order].astype(str), label, None, lives, graphs, changed, notes)


def _with_negatives(label: np.ndarray, origin: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    if (label == NORMAL).any():
        return label, ()
    for stage in np.unique(origin):
        pool = np.flatnonzero((origin == stage) & (label == UNLABELLED))
        wanted = np.count_nonzero((origin == stage) & (label == PHISHING))
        label[random_stream(0, "negatives", stage).permutation(pool)[:wanted]] = NORMAL
    note = "No account is labelled normal, so each phishing one is matched by an unlabelled one."
    return label, (note,)


def _snapshots(
    lives: np.ndarray, ends: np.ndarray, times: np.ndarray, stages: int
) -> tuple[list[csr_array], list[np.ndarray]]:
    """Each stage's Â, and its present nodes that are new or at an edge that came or went."""
    size = lives.shape[1]
    keys = ends[0] * size + ends[1]
    before = np.empty(0, np.int64)
    adjacencies, changed = [], []
    for stage in range(stages):
        now = distinct(keys[(times[0] <= stage) & (stage < times[1])])
        so_far = int(np.searchsorted(lives[0], stage, side="right"))
        adjacencies.append(normalised(np.stack(np.divmod(now, size)), so_far))
        touched = lives[0] == stage
        touched[np.concatenate(np.divmod(np.setxor1d(now, before, assume_unique=True), size))] = 1
        changed.append(np.flatnonzero(touched & (stage < lives[1])))
        before = now
    return adjacencies, changed
