"""Many small graphs, whose classes or columns of labels arrive in turn."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from cgl.api.strategy import Centres
from cgl.benchmarks.base import Benchmark, LoadedData
from cgl.benchmarks.graphs.dataset import CollectionDataset, IndexedStages, whole_graphs
from cgl.benchmarks.graphs.fields import GraphFields
from cgl.benchmarks.graphs.order import Numbering, Order
from cgl.benchmarks.graphs.splits import split_of
from cgl.benchmarks.graphs.summary import summary_of, text_of
from cgl.benchmarks.graphs.words import METRICS, GraphWords
from cgl.common.errors import InputError
from cgl.evaluation.scoring import Metric
from cgl.io.collections import is_collection, load_collection
from cgl.io.collections.collection import GraphCollection
from cgl.io.collections.synthetic import synthetic_collection
from cgl.io.request import Data
from cgl.tasks.graph.samples import WholeGraphs


class GraphBenchmark(Benchmark[GraphFields]):
    """The graph-level scenarios of CGLB (Zhang, Song and Tao, 2022)."""

    name = "graphs"
    Fields = GraphFields
    sample_kind = "subgraph"
    words = GraphWords
    common_defaults: ClassVar = {
        "gnn": "gcn_residual",  # the best of five on validation graphs of Aromaticity and Tox21
        "width": 64,
        "dropout": 0.0,
        "epochs": 50,
        "lr": 0.001,
        "batch_size": 64,
    }
    presets: ClassVar = {"split": {"cglb": {"val_share": 0.1, "test_share": 0.1}}}
    unused_fields = (
        ({"scenario": ["labels"]}, ["classes_per_stage"]),
        ({"split": ["cglb"]}, ["split_seed"]),
    )

    def __init__(self, data: GraphCollection) -> None:
        self.data, self.classes = data, Numbering(data).names

    @classmethod
    def load(cls, request: Data) -> GraphCollection:
        return load_collection(request)

    @classmethod
    def load_pyg(cls, graph: Any) -> GraphCollection:
        return load_collection(Data(graph))

    @classmethod
    def claims(cls, request: Data) -> bool:
        return is_collection(request)

    @classmethod
    def suits(cls, data: LoadedData) -> bool:
        return isinstance(data, GraphCollection)

    @classmethod
    def small_examples(cls) -> dict[str, tuple[LoadedData, dict[str, Any]]]:
        data = synthetic_collection(graphs=48, classes=4, tasks=3)
        return {"whole graphs": (data, {"scenario": "labels", "min_class_size": 5})}

    @classmethod
    def metrics_for(cls, settings: GraphFields) -> Sequence[Metric]:
        return METRICS

    @classmethod
    def check(cls, values: Mapping[str, Any], hooks: Sequence[str]) -> None:
        if values["scenario"] == "task" and values["classes_per_stage"] == 1:
            raise InputError(
                "a task of one class leaves nothing to predict; raise classes_per_stage"
            )
        if values["scenario"] == "labels" and values["label_column"]:
            raise InputError(
                "label_column needs scenario = class or task, since labels reads every column"
            )

    def defaults(self) -> dict[str, Any]:
        return {"scenario": "labels" if len(self.data.columns) > 1 else "class"}

    def notes(self, settings: GraphFields, centres: Centres) -> list[str]:
        return self.summary(settings)["notes"]

    def build(self, settings: GraphFields, centres: Centres, seed: int) -> CollectionDataset:
        """Its samples are the same for all `centres`, which decide what a stage is asked for."""
        data, order = self.data, Order(self.data, settings)
        graph, y = order.samples()
        graphs = self._with_edge_features if settings.edge_features else whole_graphs(data, False)
        part = split_of(data, order, settings, seed)[graph]
        return CollectionDataset(
            stages=IndexedStages(graphs, graph, y, order.stage_of_class[y] + 1, part),
            classes=len(order.stage_of_class),
            labels=np.ascontiguousarray(data.labels[:, order.columns]),
            same=data.same,
            balanced=settings.balance == "weight",
            revisits=centres == "all",
            tasks=None if settings.scenario == "class" else order.stage_of_class,
        )

    @cached_property
    def _with_edge_features(self) -> WholeGraphs:
        return whole_graphs(self.data, True)

    def summary(self, settings: GraphFields) -> dict[str, Any]:
        return summary_of(self.data, settings)

    def summary_text(self, summary: dict[str, Any]) -> str:
        return text_of(summary)
