"""Stages that share one copy of the graphs, however many labels each graph has."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.graphs.node_graph import Step
from cgl.graphs.sample_set import PackedGraphs, SampleSet, class_weights
from cgl.io.collections.collection import GraphCollection
from cgl.tasks.base import Query, Wanted
from cgl.tasks.classification import HeldOut, ranked
from cgl.tasks.dataset import HELD_OUT, SPLITS, Scope
from cgl.tasks.graph.dataset import SubgraphDataset
from cgl.tasks.graph.samples import Graphs, WholeGraphs


def whole_graphs(data: GraphCollection, edge_features: bool) -> WholeGraphs:
    """All graphs, with no label."""
    content = PackedGraphs(data.x, data.edges, data.node_ptr, data.edge_ptr, data.node_ptr[:-1])
    graphs = WholeGraphs.made(content, np.zeros(len(data), np.int64), data.names)
    return graphs.with_edge_features(data.edge_x) if edge_features else graphs


@dataclass(frozen=True, eq=False)
class IndexedStages(Sequence[dict[str, Graphs]]):
    """A sample is a graph with one of its labels. A set is copied out only when it is asked for."""

    graphs: WholeGraphs
    graph: np.ndarray  # [samples] which of them
    y: np.ndarray  # [samples]
    stage: np.ndarray  # [samples] from 1
    part: np.ndarray  # [samples] index into SPLITS

    def __len__(self) -> int:
        return int(self.stage.max())

    def __getitem__(self, index: Any) -> Any:
        stage = range(1, len(self) + 1)[index]
        return {split: self.samples(self.rows(split, stage, stage)) for split in SPLITS}

    def rows(self, split: str, first: int, last: int) -> np.ndarray:
        """The samples of one split that these stages bring."""
        arrives = (first <= self.stage) & (self.stage <= last)
        return np.flatnonzero(arrives & (self.part == SPLITS.index(split)))

    def samples(self, rows: np.ndarray) -> WholeGraphs:
        """Those samples as a set of their own."""
        return replace(self.graphs[self.graph[rows]], y=self.y[rows])


@dataclass(frozen=True, kw_only=True)
class CollectionDataset(SubgraphDataset):
    """Each stage brings classes of its own. All strategies are offered their samples from it."""

    stages: IndexedStages
    #: [graphs, columns] of the columns that take part, which are one or else one for each task.
    labels: np.ndarray
    same: np.ndarray  # [graphs] as in `GraphCollection`
    balanced: bool  # whether the classes weigh the same in the loss
    revisits: bool  # whether the strategy asks for all samples so far
    tasks: np.ndarray | None = None
    classes_are_new: bool = True
    estimator_for_each_task: bool = True

    @property
    def features(self) -> int:
        return self.stages.graphs.x.shape[1]

    @property
    def example(self) -> WholeGraphs:
        return self.stages.graphs.example

    def offered(self, stage: int, scope: Scope, step: Step | None = None) -> Graphs:
        samples = self._in_scope("train", stage, scope)
        if not self.balanced:
            return samples
        return replace(samples, weight=class_weights(samples.y).astype(np.float32))

    def is_revisited(self, stage: int, step: Step | None, samples: SampleSet) -> np.ndarray:
        """An old graph with a new label is a new sample. Only the scope `all` offers old ones."""
        so_far = self.stages.rows("train", 1, stage)
        if not (self.revisits and np.array_equal(samples.y, self.stages.y[so_far])):
            return np.zeros(len(samples), bool)
        return self.stages.stage[so_far] < stage

    def validation(self, stage: int, scope: Scope, step: Step | None = None) -> list[Graphs]:
        return [self._in_scope("val", stage, scope)]

    def evaluation(self, stage: int, step: Step | None = None) -> Iterator[HeldOut]:
        stages = self.stages
        rows = np.concatenate([stages.rows(split, 1, stage) for split in HELD_OUT])
        yield HeldOut(stages.samples(rows), stages.stage[rows], np.array(SPLITS)[stages.part[rows]])

    def members(self) -> pd.DataFrame:
        """Each sample once, in the stage that brings it."""
        stages, names = self.stages, self.stages.graphs.names
        first = self.same[stages.graph]
        return pd.DataFrame(
            {
                "stage": stages.stage,
                "split": np.array(SPLITS)[stages.part],
                "sample": names[stages.graph],
                "label": stages.y,
                "copy_of": pd.Series(names[first]).where(first != stages.graph),
            }
        )

    def test_digest(self) -> str:
        stages = self.stages
        rows = stages.rows("test", 1, len(self))
        tested = np.stack([each[rows] for each in (stages.graph, stages.y, stages.stage)])
        return hashlib.sha256(tested.tobytes()).hexdigest()[:16]

    def unlabelled(self, wanted: Wanted) -> Graphs:
        """The graphs that are wanted in any column."""
        graphs = self.stages.graphs
        masks = [wanted(graphs.names, column) for column in self.labels.T]
        return graphs[np.flatnonzero(np.any(masks, axis=0))]

    def check_ranking(self, query: Query) -> None:
        for column, _ in self._asked(query) if query.options["of_class"] else ():
            names = self.stages.graphs.names
            query.check_found(names[query.wanted(names, column)])

    def ranking(self, query: Query, names: np.ndarray, logits: np.ndarray) -> pd.DataFrame:
        """Where the task is told, each task has rows of its own, or the one that is named has."""
        every, tables = self.stages.graphs.names, []
        for column, own in self._asked(query):
            rows = np.isin(names, every[query.wanted(every, column)])
            classes = [query.benchmark.classes[each] for each in own]
            # A model that has forgotten a task's classes has no preference among them.
            table = ranked(
                names[rows],
                np.nan_to_num(logits[:, rows][:, :, own]),
                classes,
                query.options["of_class"],
            )
            is_plain = query.options["of_class"] or "class" in table
            tables.append(table if is_plain else table.assign(**{"class": classes[1]}))
        return pd.concat(tables, ignore_index=True)

    def _asked(self, query: Query) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each set of classes to choose among: the labels of its column, and the classes."""
        classes, name = np.unique(self.stages.y), query.options["of_class"]
        sets = [classes] if self.tasks is None else np.split(classes, len(self))
        columns = np.broadcast_to(self.labels.T, (len(sets), len(self.labels)))
        found = [
            (column, own)
            for column, own in zip(columns, sets, strict=True)
            if not name or query.benchmark.classes.index(name) in own
        ]
        if not found:
            raise InputError(f"--class {name}: no stage of this scenario brings that class")
        return found

    def _in_scope(self, split: str, stage: int, scope: Scope) -> WholeGraphs:
        first = 1 if scope.centres == "all" else stage
        return self.stages.samples(self.stages.rows(split, first, stage))
