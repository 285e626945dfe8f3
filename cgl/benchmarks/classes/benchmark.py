"""One static graph, whose classes arrive a few at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.sparse import csr_array
from tabulate import tabulate

from cgl import api
from cgl.api.strategy import Centres
from cgl.benchmarks.base import Benchmark, LoadedData
from cgl.benchmarks.classes.giveaway import stages_given_away
from cgl.benchmarks.classes.order import ClassOrder
from cgl.benchmarks.classes.scaled_steps import ScaledSteps
from cgl.benchmarks.classes.words import ClassWords
from cgl.benchmarks.node_cautions import label_notes, leak_notes, scale_notes
from cgl.benchmarks.scaling import ScalingFields, needed_scalings, scaled_by_stage
from cgl.common.arrays import UNLABELLED
from cgl.common.errors import InputError
from cgl.graphs.node_graph import NodeGraph, Step, normalised_pattern
from cgl.io.request import Data
from cgl.io.static import is_static, load_graph
from cgl.io.static.graph import StaticGraph
from cgl.io.static.synthetic import synthetic_graph
from cgl.tasks.base import Wanted
from cgl.tasks.dataset import SPLITS, Dataset
from cgl.tasks.node.building import growing_dataset
from cgl.tasks.node.dataset import NodeDataset
from cgl.tasks.node.samples import NodeSamples, unlabelled_samples


class ClassFields(ScalingFields):
    """The settings of the class-incremental benchmark.

    Fields:
        scenario: `class` predicts among all classes so far. `task` predicts among those of the
            node's own stage, in training and in testing.
        classes_per_stage: Classes that fill no whole stage at the end are dropped.
        class_order: By label, or in a random order that the seed draws and all strategies share.
        min_class_size: Smaller classes are dropped before the stages are formed, as in CGLB.
        edges: With `keep`, a stage trains and is tested in the graph of all classes so far. With
            `drop`, each stage is the subgraph of its own classes, which leaks the stage of a node.
            With `whole`, every stage has all nodes and edges, as in TWP, and only the labels arrive
            in turn. The features and edges of later classes then leak into earlier stages.
        balance: With `weight`, classes count equally in the loss and in the accuracy, as in CGLB.
            With `none` they count by their size, as in CaT.
        split_by: `share` divides each class by `val_share` and `test_share`. `count` draws
            `train_count` and `val_count` nodes from all classes together, as in TWP, and tests on
            the rest.
        val_share: The share of each class that is held out for validation, and one node at least.
        test_share: The share of each class that is held out for testing, and one node at least.
        train_count: How many training nodes a split by `count` draws.
        val_count: How many validation nodes it draws.
        split_seed: Draws the validation nodes. The trial's seed draws the test nodes from the rest,
            so no seed tests a node that guided a search.
    """

    scenario: Literal["class", "task"] = "class"
    classes_per_stage: int = api.Field(2, ge=1, le=500)
    class_order: Literal["label", "random"] = "label"
    min_class_size: int = api.Field(2, ge=1)
    edges: Literal["keep", "drop", "whole"] = "keep"
    balance: Literal["weight", "none"] = "weight"
    split_by: Literal["share", "count"] = "share"
    val_share: float = api.Field(0.2, gt=0, lt=1)
    test_share: float = api.Field(0.2, gt=0, lt=1)
    train_count: int = api.Field(400, ge=1)
    val_count: int = api.Field(200, ge=1)
    split_seed: int = api.Field(0, ge=0, lt=2**63)


class ClassBenchmark(Benchmark[ClassFields]):
    """The protocol of CGLB (Zhang, Song and Tao, 2022)."""

    name = "classes"
    Fields = ClassFields
    unused_fields = (
        ({"split_by": ["share"]}, ["split_by", "train_count", "val_count"]),
        ({"split_by": ["count"]}, ["val_share", "test_share"]),
    )
    words = ClassWords
    #: CGLB's model and training.
    common_defaults: ClassVar = {
        "width": 256,
        "headless": True,
        "dropout": 0.0,
        "epochs": 200,
        "weight_decay": 0.0005,
        "sample_above": 5_000_000,
    }
    # Within a task no loss holds an old class's weights, so a decay would erase them. That looks
    # like forgetting, and favours any method that adds a pull on the weights.
    presets: ClassVar = {"scenario": {"task": {"weight_decay": 0.0}}}
    ranks_outside_stages = True

    def __init__(self, data: StaticGraph) -> None:
        self.data, self.classes = data, data.classes

    @classmethod
    def load(cls, request: Data) -> StaticGraph:
        return load_graph(request)

    @classmethod
    def load_pyg(cls, graph: Any) -> StaticGraph:
        return load_graph(Data(graph))

    @classmethod
    def claims(cls, request: Data) -> bool:
        return is_static(request)

    @classmethod
    def suits(cls, data: LoadedData) -> bool:
        return isinstance(data, StaticGraph)

    @classmethod
    def small_examples(cls) -> dict[str, tuple[LoadedData, dict[str, Any]]]:
        """The task scenario and sampled neighbourhoods take operations of their own."""
        fields = {"scenario": "task", "sample_above": 400, "batch_nodes": 40, "fanout": 3}
        return {"a graph": (synthetic_graph(nodes=300, edges=800, classes=6), fields)}

    def notes(self, settings: ClassFields, centres: Centres) -> list[str]:
        data, order = self.data, ClassOrder(self.data, settings, seed=0)
        arrived = replace(data, x=data.x[order.nodes()])
        scales = scale_notes(arrived, order.nodes_so_far(), settings.auto_scale)
        return [*data.notes, *self._cautions, *scales, *order.notes()]

    @cached_property
    def _cautions(self) -> list[str]:
        return label_notes(self.data) + leak_notes(self.data)

    def build(self, settings: ClassFields, centres: Centres, seed: int) -> NodeDataset:
        """All strategies share it, whatever their `centres`: each chooses its nodes as it runs."""
        data, order = self.data, ClassOrder(self.data, settings, seed)
        nodes, apart = order.nodes(), settings.edges == "drop"
        y = data.label[nodes]
        stage, links = order.stages(y).clip(min=0), data.links[nodes][:, nodes]
        if apart:
            _drop_edges_between(links, stage)
        links.sort_indices()
        whole, part = NodeGraph(data.x[nodes], normalised_pattern(links)), order.split(nodes)
        dataset = growing_dataset(whole, data.names[nodes], y, stage, part, len(self.classes))
        if settings.edges == "whole":
            dataset = replace(dataset, steps=[_on_whole(step, whole) for step in dataset.steps])
        if settings.auto_scale:
            features = scaled_by_stage(whole.x, order.nodes_so_far())
            if features[-1] is not whole.x:
                dataset = replace(dataset, steps=ScaledSteps(dataset.steps, features))
                whole = replace(whole, x=features[-1])
        return replace(
            dataset,
            balanced=settings.balance == "weight",
            tasks=order.stage_of_class if settings.scenario == "task" else None,
            stages_given_away=stages_given_away(whole, stage, part) if apart else None,
            classes_are_new=True,
        )

    def to_rank(
        self, settings: ClassFields, dataset: Dataset, seed: int, wanted: Wanted
    ) -> Iterator[NodeSamples]:
        """On the whole graph, since no stage holds a node that has no label."""
        if settings.scenario == "task":
            raise InputError("a task-incremental model must be told each node's stage")
        data, order, x = self.data, ClassOrder(self.data, settings, seed), self.data.x
        if settings.auto_scale:
            *_, last = needed_scalings(x[order.nodes()], order.nodes_so_far())
            x = last.applied(x)
        graph = NodeGraph(x, normalised_pattern(data.links), data.names)
        yield unlabelled_samples(graph, np.flatnonzero(wanted(data.names, data.label)))

    def summary(self, settings: ClassFields) -> dict[str, Any]:
        data, order = self.data, ClassOrder(self.data, settings, seed=0)
        dataset = self.build(settings, "new", seed=0)
        stages = []
        for number, step in enumerate(dataset.steps):
            parts = dataset.part[dataset.lives[0] == number]
            own = np.flatnonzero(order.stage_of_class == number)
            row = {"stage": number + 1, "classes": [data.classes[each] for each in own]}
            row |= {name: int((parts == index).sum()) for index, name in enumerate(SPLITS)}
            stages.append(row | {"edges_so_far": step.graph.edge_count})
        return data.counts() | {
            "synthetic": data.synthetic,
            "features": data.x.shape[1],
            "classes": data.classes,
            "class_counts": dict(zip(data.classes, order.sizes.tolist(), strict=True)),
            "dropped_classes": [data.classes[c] for c in np.flatnonzero(order.stage_of_class < 0)],
            "stages": stages,
            "notes": self.notes(settings, "new"),
        }

    def summary_text(self, summary: dict[str, Any]) -> str:
        head = "{nodes:,} nodes and {edges:,} edges, with {features:,} features and {0} classes."
        head = head.format(len(summary["classes"]), **summary)
        rows = [each | {"classes": ", ".join(each["classes"])} for each in summary["stages"]]
        table = tabulate(rows, "keys", intfmt=",", disable_numparse=[1])
        marked = f"SYNTHETIC data. {head}" if summary["synthetic"] else head
        return "\n\n".join([marked, table, *summary["notes"]])


def _on_whole(step: Step, whole: NodeGraph) -> Step:
    """The step with the nodes of later stages too, but without their labels."""
    label = np.pad(step.label, (0, len(whole) - len(step.label)), constant_values=UNLABELLED)
    return replace(step, graph=whole, label=label)


def _drop_edges_between(links: csr_array, stage: np.ndarray) -> None:
    stage = stage.astype(np.int16)
    links.data = np.repeat(stage, np.diff(links.indptr)) == stage[links.indices]
    links.eliminate_zeros()
