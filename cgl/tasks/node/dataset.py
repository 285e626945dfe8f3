"""Stage datasets of nodes."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cgl.common.arrays import Features
from cgl.graphs.node_graph import NodeGraph, Step
from cgl.graphs.sample_set import SampleSet, class_weights
from cgl.tasks.base import Wanted
from cgl.tasks.classification import ClassDataset, HeldOut
from cgl.tasks.dataset import HELD_OUT, SPLITS, Scope
from cgl.tasks.node.samples import NodeSamples, unlabelled_samples


@dataclass(frozen=True, eq=False)
class NodeDataset(ClassDataset):
    """The graphs that strategies see, and the held-out labels that only scoring does.

    Nodes are in order of arrival. Held-out ones are always scored on the current graph.
    """

    steps: Sequence[Step]
    classes: int
    names: np.ndarray
    label: np.ndarray
    part: np.ndarray  # index into SPLITS, or NO_SPLIT
    lives: np.ndarray  # [2, nodes] the stage, from 0, in which each is added, and removed
    balanced: bool = False  # whether the classes of a stage weigh the same in its loss
    tasks: np.ndarray | None = None
    stages_given_away: float | None = None
    classes_are_new: bool = False

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def features(self) -> int:
        return self.steps[0].graph.x.shape[1]

    def largest_feature(self, stage: int) -> float:
        x = self.step(stage).graph.x
        return float(np.abs(x if isinstance(x, np.ndarray) else x.data).max(initial=0))

    def step(self, stage: int) -> Step:
        """It has no row of a later node's features."""
        step = self.steps[stage - 1]
        graph, size = step.graph, len(step.graph)
        return replace(
            step, graph=NodeGraph(_head(graph.x, size), graph.adjacency, self.names[:size])
        )

    def offered(self, stage: int, scope: Scope, step: Step | None) -> NodeSamples:
        step = step or self.step(stage)
        nodes = step.trainable(_in_scope(step, scope))
        return NodeSamples.of(
            step, nodes, class_weights(step.label[nodes]) if self.balanced else 1.0
        )

    def is_revisited(self, stage: int, step: Step | None, samples: SampleSet) -> np.ndarray:
        step = step or self.step(stage)
        return (samples.nodes < step.first_new) & (samples.graph is step.graph)

    def validation(self, stage: int, scope: Scope, step: Step | None) -> list[NodeSamples]:
        step = step or self.step(stage)
        nodes = np.intersect1d(self.held_out(stage, "val"), _in_scope(step, scope))
        return [self._labelled(step, nodes)]

    def evaluation(self, stage: int, step: Step | None) -> Iterator[HeldOut]:
        """The held-out nodes that are present. Each belongs to the stage in which it appeared."""
        step = step or self.step(stage)
        sets = [self.held_out(stage, split) for split in HELD_OUT]
        nodes, splits = np.concatenate(sets), np.repeat(HELD_OUT, list(map(len, sets)))
        yield HeldOut(self._labelled(step, nodes), self.lives[0, nodes] + 1, splits)

    def unlabelled(self, wanted: Wanted) -> NodeSamples:
        present = (self.lives[0] < len(self)) & (len(self) <= self.lives[1])
        nodes = np.flatnonzero(present & wanted(self.names, self.label))
        return unlabelled_samples(self.step(len(self)).graph, nodes)

    def held_out(self, stage: int, split: str) -> np.ndarray:
        """The nodes of a split that are present in `stage` (from 1)."""
        present = (self.lives[0] < stage) & (stage <= self.lives[1])
        return np.flatnonzero(present & (self.part == SPLITS.index(split)))

    def members(self) -> pd.DataFrame:
        """Training nodes in each stage that touches them, and held-out ones in their first."""
        sets = []
        for stage, step in enumerate(self.steps, 1):
            sets.append((stage, "train", step.trainable(step.changed)))
            for split in HELD_OUT:
                nodes = self.held_out(stage, split)
                sets.append((stage, split, nodes[nodes >= step.first_new]))
        return self._table_of(sets)

    def _table_of(self, sets: list[tuple[int, str, np.ndarray]]) -> pd.DataFrame:
        return pd.concat(
            pd.DataFrame({"sample": self.names[nodes], "label": self.label[nodes]}).assign(
                stage=stage, split=split
            )
            for stage, split, nodes in sets
        )

    def test_digest(self) -> str:
        tested = self.part == SPLITS.index("test")
        content = self.names[tested].tobytes() + self.lives[:, tested].tobytes()
        return hashlib.sha256(content).hexdigest()[:16]

    def _labelled(self, step: Step, nodes: np.ndarray) -> NodeSamples:
        return NodeSamples(step.graph, nodes, self.label[nodes], np.ones(len(nodes)))


@dataclass(frozen=True, eq=False)
class FutureNodes(NodeDataset):
    """A stage's new nodes are scored on its graph, by the model of the stage before.

    `part` says whether a node is scored for validation or for the tables. Each step shows the
    labels that have arrived by its end, which is `delay` stages after their nodes.
    """

    search_stages: int | None = None
    delay: int = 0

    def offered(self, stage: int, scope: Scope, step: Step | None) -> NodeSamples:
        """The nodes whose labels have just arrived are among them, whatever the scope."""
        step = step or self.step(stage)
        arrived = step.trainable(np.flatnonzero(self.lives[0] + self.delay == stage - 1))
        return NodeSamples.of(step, np.union1d(super().offered(stage, scope, step).nodes, arrived))

    def validation(self, stage: int, scope: Scope, step: Step | None) -> list[NodeSamples]:
        return []

    def evaluation(self, stage: int, step: Step | None) -> Iterator[HeldOut]:
        if stage < len(self):
            nodes = np.concatenate([self._scored(stage + 1, split) for split in HELD_OUT])
            samples = self._labelled(self.step(stage + 1), nodes)
            yield HeldOut(samples, self.lives[0, nodes] + 1, np.array(SPLITS)[self.part[nodes]])

    def members(self) -> pd.DataFrame:
        sets = []
        for stage in range(1, len(self) + 1):
            sets.append((stage, "train", self.offered(stage, Scope("reappearing"), None).nodes))
            sets += [(stage, split, self._scored(stage, split)) for split in HELD_OUT]
        return self._table_of(sets)

    def test_digest(self) -> str:
        return hashlib.sha256(f"future {super().test_digest()}".encode()).hexdigest()[:16]

    def _scored(self, stage: int, split: str) -> np.ndarray:
        nodes = self.held_out(stage, split)
        return nodes[self.lives[0, nodes] == stage - 1]


def _in_scope(step: Step, scope: Scope) -> np.ndarray:
    """`centres` sets the least that a strategy gets, and `train_nodes` can widen it."""
    nodes = scope.train_nodes
    if scope.centres == "all":
        nodes = "all"
    elif scope.centres == "reappearing" and nodes == "new":
        nodes = "touched"
    return step.in_scope(nodes, scope.region_hops)


def _head(x: Features, rows: int) -> Features:
    if isinstance(x, np.ndarray):
        return x[:rows]
    end = x.indptr[rows]
    return csr_array((x.data[:end], x.indices[:end], x.indptr[: rows + 1]), (rows, x.shape[1]))
