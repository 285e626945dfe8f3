"""The node benchmark: one split of the nodes, and one snapshot for each stage."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from cgl.api import Field
from cgl.api.strategy import Centres
from cgl.benchmarks.base import Benchmark, LoadedData
from cgl.benchmarks.future import FutureFields, check_arrivals, check_search_stages
from cgl.benchmarks.node_cautions import scale_notes
from cgl.benchmarks.nodes import timeline
from cgl.benchmarks.nodes.summary import stream_text, summarise_labels, summarise_stream
from cgl.benchmarks.nodes.timeline import Timeline
from cgl.benchmarks.nodes.words import NodeFutureWords, NodeWords
from cgl.benchmarks.scaling import ScalingFields, scaled_by_stage, standardised
from cgl.benchmarks.transactions.fields import NetworkFields
from cgl.benchmarks.transactions.stages import StageCache
from cgl.benchmarks.words import ReportWords
from cgl.common.arrays import UNLABELLED
from cgl.common.errors import InputError
from cgl.common.once import Once
from cgl.common.randomness import subseed
from cgl.graphs.node_graph import Step
from cgl.io.loading import load_data
from cgl.io.request import Data
from cgl.io.stream import NO_SPLIT, Stream
from cgl.io.streams.synthetic import synthetic_stream
from cgl.io.transactions.network import TransactionNetwork
from cgl.tasks.dataset import SPLITS
from cgl.tasks.node.dataset import FutureNodes, NodeDataset

_MOST_OWN_STEPS = 100  # data with more distinct times than this are a log, not snapshots
_OF_NETWORKS: tuple[str, ...] = ("partition", "stage_starts", "component", "degrees")


class NodeFields(NetworkFields, ScalingFields, FutureFields):
    """The settings of the node benchmark.

    Fields:
        protocol: `strict` holds some nodes out for good. `future` tests each stage's new nodes
            before it trains on them.
        standardise: Give every feature the mean 0 and the standard deviation 1, anew in each stage,
            over the nodes so far.
        train_nodes: Which training nodes a stage offers: those that are new or whose edges changed
            (`touched`), only the `new` ones, those in a `region` around the touched ones, or `all`.
        region_hops: How many edges that region reaches out.
    """

    protocol: Literal["strict", "future"] = "strict"
    standardise: bool = False
    train_nodes: Literal["touched", "new", "region", "all"] = "touched"
    region_hops: int = Field(2, ge=0, le=100)


class NodeBenchmark(Benchmark[NodeFields]):
    """Builds node datasets from a stream or a network. docs/streams.md gives the rules."""

    name = "nodes"
    Fields = NodeFields
    unused_fields = (
        ({"centres": ["all"]}, ["train_nodes", "region_hops"]),
        # A strategy that replays the touched nodes always gets those at the least.
        ({"centres": ["reappearing"], "train_nodes": ["new", "touched"]}, ["train_nodes"]),
        ({"train_nodes": ["new", "touched", "all"]}, ["region_hops"]),
        ({"standardise": [True]}, ["auto_scale"]),
        ({"stage_starts": [""]}, ["stage_starts"]),
        ({"protocol": ["strict"]}, list(FutureFields.model_fields)),
        ({"protocol": ["future"]}, ["val_share", "test_share", "split_seed"]),
    )
    words = NodeWords
    training_fields = ("train_nodes", "region_hops")

    def __init__(self, data: TransactionNetwork | Stream) -> None:
        self.data = data
        self._source = data if isinstance(data, Stream) else StageCache(data)
        self.classes = self._source.classes
        self._timelines: Once[Timeline] = Once()

    @classmethod
    def load(cls, request: Data) -> LoadedData:
        return load_data(request, synthetic_stream)

    @classmethod
    def small_examples(cls) -> dict[str, tuple[LoadedData, dict[str, Any]]]:
        """Dense and sparse features take different operations."""
        dense = synthetic_stream(nodes=300, edges=800)
        x = np.asarray(dense.x)
        sparse = replace(dense, x=csr_array(x * (np.abs(x) > 1.7)))
        return {"a stream": (dense, {"stages": 3}), "a sparse stream": (sparse, {"stages": 3})}

    @classmethod
    def suits(cls, data: LoadedData) -> bool:
        return isinstance(data, Stream)

    @classmethod
    def words_for(cls, given: Mapping[str, Any]) -> type[ReportWords]:
        return NodeFutureWords if given.get("protocol") == "future" else NodeWords

    @classmethod
    def check(cls, values: Mapping[str, Any], hooks: Sequence[str]) -> None:
        if values["protocol"] != "future":
            return
        if values["label_delay"] % 1:
            raise InputError("on a node stream, label_delay is a whole number of stages")
        if values["component"] != "all":
            raise InputError("the protocol future needs component = all")
        if "extra_inputs" in hooks:
            raise InputError(
                "the protocol future scores nodes of the next stage's graph, for which a strategy "
                "with extra_inputs has made none"
            )

    def summary(self, settings: NodeFields) -> dict[str, Any]:
        data, line = self.data, self.timeline(settings)
        words = data.no_label_words if isinstance(data, Stream) else {}
        summary = {"synthetic": data.synthetic, "nodes": len(line.names)}
        summary |= summarise_labels(line, self.classes, words) | summarise_stream(line)
        try:
            return summary | {"notes": self.notes(settings, "reappearing")}
        except InputError as error:  # the stages are what the user needs to see in order to mend it
            known = data.notes() if isinstance(data, TransactionNetwork) else list(line.notes)
            return summary | {"notes": [f"A sweep would be refused: {error}.", *known]}

    def summary_text(self, summary: dict[str, Any]) -> str:
        return stream_text(summary)

    def defaults(self) -> dict[str, int]:
        """The fields that the data decide unless a grid does: a stream has its own steps."""
        source = self._source
        if isinstance(source, Stream) and source.moments <= _MOST_OWN_STEPS:
            return {"stages": source.moments}
        return {}

    def timeline(self, settings: NodeFields) -> Timeline:
        """The snapshots, which all seeds and strategies share."""
        key = settings.model_dump_json(
            include={"stages", "standardise", "auto_scale", *_OF_NETWORKS}
        )
        return self._timelines.get(key, lambda: self._scaled(self._unscaled(settings), settings))

    def _unscaled(self, settings: NodeFields) -> Timeline:
        source = self._source
        if isinstance(source, Stream) and settings.stage_starts:
            raise InputError("stage_starts cuts transactions, and a node stream has its own steps")
        return self._timelines.get(
            settings.model_dump_json(include={"stages", *_OF_NETWORKS}),
            lambda: (
                timeline.of_stream(source, settings.stages)
                if isinstance(source, Stream)
                else timeline.of_network(source.stages(settings), settings)
            ),
        )

    def _scaled(self, line: Timeline, settings: NodeFields) -> Timeline:
        """Features that the benchmark computes itself are on a log scale, and need no scaling."""
        data, features = self.data, [graph.x for graph in line.graphs]
        if settings.standardise:
            features = [standardised(graph.x[: len(graph)]) for graph in line.graphs]
        elif isinstance(data, Stream) and data.x is not None:
            notes = scale_notes(data, line.sizes, settings.auto_scale)
            line = replace(line, notes=(*line.notes, *notes))
            if settings.auto_scale:
                features = scaled_by_stage(data.x, line.sizes)
        graphs = [replace(graph, x=x) for graph, x in zip(line.graphs, features, strict=True)]
        return replace(line, graphs=graphs)

    def notes(self, settings: NodeFields, centres: Centres) -> list[str]:
        """What the user should know. Raises `InputError` if the data cannot be used."""
        self.build(settings, centres, seed=0)
        line = self.timeline(settings)
        unused = _OF_NETWORKS if isinstance(self._source, Stream) else ()
        if line.part is not None:
            unused += ("val_share", "test_share", "split_seed")
        if ignored := ", ".join(settings.model_dump(include=set(unused), exclude_defaults=True)):
            return [*line.notes, f"These fields do not bear on the data: {ignored}."]
        return list(line.notes)

    def build(self, settings: NodeFields, centres: Centres, seed: int) -> NodeDataset:
        """All strategies share it, whatever their `centres`: each chooses its nodes as it runs."""
        line = self.timeline(settings)
        if settings.protocol == "future":
            return _future_dataset(line, len(self.classes), settings)
        part = _drawn_split(line.names, settings, seed) if line.part is None else line.part
        part = np.where(line.label == UNLABELLED, NO_SPLIT, part)
        steps = _steps(line, np.where(part == SPLITS.index("train"), 0, np.inf))
        dataset = NodeDataset(steps, len(self.classes), line.names, line.label, part, line.lives)
        for split in SPLITS:
            if not len(dataset.held_out(len(steps), split)):
                raise InputError(f"the last stage has no labelled node in the split {split!r}")
        return dataset


def _steps(line: Timeline, known_from: np.ndarray) -> list[Step]:
    """Each stage's snapshot. It shows a present node's label from the stage `known_from` on."""
    steps = []
    for stage, (graph, changed) in enumerate(zip(line.graphs, line.changed, strict=True)):
        first_new, so_far = np.searchsorted(line.lives[0], [stage, stage + 1]).tolist()
        visible = (known_from <= stage) & (stage < line.lives[1])
        label = np.where(visible[:so_far], line.label[:so_far], UNLABELLED).astype(np.int16)
        steps.append(Step(graph, label, changed, first_new))
    return steps


def _future_dataset(line: Timeline, classes: int, settings: NodeFields) -> FutureNodes:
    """Every labelled node is tested as it arrives, whatever split the data give it."""
    first, delay, born = settings.search_stages, int(settings.label_delay), line.lives[0]
    check_search_stages(first, len(line.graphs))
    labelled = line.label != UNLABELLED
    check_arrivals(born[labelled], len(line.graphs), "node")
    if not (labelled & (born + delay < first)).any():
        raise InputError(
            f"no label has arrived by the end of stage {first}, so the first tested stage would "
            "have no model; lower label_delay, or raise search_stages"
        )
    tested = labelled & (born >= first)
    validated = labelled & (born > 0) & (born + delay < first)
    part = np.select([validated, tested], [SPLITS.index("val"), SPLITS.index("test")], NO_SPLIT)
    arrays = line.names, line.label, part, line.lives
    return FutureNodes(
        _steps(line, born + delay), classes, *arrays, search_stages=first, delay=delay
    )


def _drawn_split(names: np.ndarray, settings: NodeFields, seed: int) -> np.ndarray:
    """Split by a hash of each node's name, so that no label and no other node affects it.

    Validation comes from `split_seed`, so no seed tests a node that guided a search.
    """
    hashes = pd.util.hash_array(names.astype(object))

    def chance(salt: int) -> np.ndarray:
        return pd.util.hash_array(hashes ^ np.uint64(salt)) / 2.0**64

    val = chance(subseed(settings.split_seed, "validation")) < settings.val_share
    test = chance(subseed(seed, "test")) < settings.test_share / (1 - settings.val_share)
    return np.select([val, test], [SPLITS.index("val"), SPLITS.index("test")])
