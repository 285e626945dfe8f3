"""Assemble stage datasets, sharing the work that seeds and strategies have in common."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from cgl.api.strategy import Centres
from cgl.benchmarks.base import Benchmark, LoadedData
from cgl.benchmarks.phishing.cautions import cautions, check_sample_size, scarce_normals
from cgl.benchmarks.phishing.fields import (
    FIXED_UNDER_FUTURE,
    FUTURE_FIELDS,
    PAPER_STRENGTHS,
    PROTOCOLS,
    SCORING_FIELDS,
    PhishingFields,
)
from cgl.benchmarks.phishing.future import (
    LabelSchedule,
    cut_accounts,
    future_dataset,
    observed,
    usable_from,
)
from cgl.benchmarks.phishing.selection import Selection, select
from cgl.benchmarks.phishing.summary import network_text, summarise
from cgl.benchmarks.phishing.words import PhishingFutureWords, PhishingWords
from cgl.benchmarks.transactions.merged_edges import MergedEdges
from cgl.benchmarks.transactions.merged_graph import MergedGraph
from cgl.benchmarks.transactions.stages import StageCache, Stages
from cgl.benchmarks.transactions.timed_graph import TimedGraph
from cgl.benchmarks.words import ReportWords
from cgl.common.errors import InputError
from cgl.common.once import Once
from cgl.common.phrases import typed
from cgl.common.randomness import subseed
from cgl.evaluation.detection import detection_metrics
from cgl.evaluation.scoring import Metric
from cgl.io.loading import load_data
from cgl.io.request import Data
from cgl.io.transactions.network import TransactionNetwork
from cgl.io.transactions.synthetic import synthetic_network
from cgl.tasks.base import Wanted
from cgl.tasks.dataset import HELD_OUT, SPLITS, Dataset
from cgl.tasks.graph.dataset import SubgraphDataset
from cgl.tasks.graph.samples import Graphs

_RANKED_TOGETHER = 20_000


class PhishingBenchmark(Benchmark[PhishingFields]):
    """Builds stage datasets from one network. docs/benchmark.md gives the rules."""

    name = "phishing"
    sample_kind = "subgraph"
    classes = StageCache.classes
    Fields = PhishingFields
    unused_fields = (
        ({"edges": ["keep"]}, ["drop_old_to_old"]),
        ({"hops": [1]}, ["max_neighbours"]),
        ({"split": ["stage"]}, ["split_seed"]),
        ({"stage_starts": [""]}, ["stage_starts"]),
        ({"heldout": ["own", "shared"]}, FUTURE_FIELDS),
        ({"heldout": ["future"]}, ["val_share", "test_share"]),
    )
    training_fields = SCORING_FIELDS
    words = PhishingWords
    presets: ClassVar = {"protocol": PROTOCOLS | {"paper": PROTOCOLS["paper"] | PAPER_STRENGTHS}}
    shorthands = ("protocol",)

    def __init__(self, network: TransactionNetwork) -> None:
        if not self.suits(network):
            raise InputError(
                "this is a node stream, and the phishing benchmark needs transactions; "
                "use --grid ccc, or benchmark = nodes in a grid of your own"
            )
        self.data = self.network = network
        self.stage_cache = StageCache(network)
        self._graphs: Once[MergedGraph] = Once()
        self._merged_edges: Once[MergedEdges] = Once()
        self._selections: Once[Selection] = Once()
        self._schedules: Once[LabelSchedule] = Once()
        self._timed_samples: Once[Graphs] = Once()

    @classmethod
    def load(cls, request: Data) -> LoadedData:
        return load_data(request, synthetic_network)

    @classmethod
    def small_examples(cls) -> dict[str, tuple[LoadedData, dict[str, Any]]]:
        network = synthetic_network(phishing=60, normal=120, unlabelled=200)
        return {"transactions": (network, {"stages": 3, "features": "log"})}

    @classmethod
    def suits(cls, data: LoadedData) -> bool:
        return isinstance(data, TransactionNetwork)

    @classmethod
    def words_for(cls, given: Mapping[str, Any]) -> type[ReportWords]:
        future = given.get("heldout", given.get("protocol")) == "future"
        return PhishingFutureWords if future else PhishingWords

    @classmethod
    def metrics_for(cls, settings: PhishingFields) -> Sequence[Metric]:
        if settings.heldout != "future":
            return cls.metrics
        return detection_metrics(settings.phishing_share, settings.false_alarm_rate, settings.top_k)

    @classmethod
    def check(cls, values: Mapping[str, Any], hooks: Sequence[str]) -> None:
        observed(values["observe"])
        for name, needed in FIXED_UNDER_FUTURE.items():
            if values["heldout"] == "future" and values[name] != needed:
                raise InputError(f"the protocol future needs {name} = {typed(needed)}")

    def stages(self, settings: PhishingFields) -> Stages:
        """The chosen component, cut into stages."""
        return self.stage_cache.stages(settings)

    def select(self, settings: PhishingFields, centres: Centres, seed: int) -> Selection:
        """Choose the centres alone: the quick part of `build`, and the only one that can refuse."""
        key = settings.model_dump_json(exclude={"edges", "drop_old_to_old"}), centres, seed
        return self._selections.get(
            key, lambda: select(self.stages(settings), settings, centres, seed)
        )

    def summary(self, settings: PhishingFields) -> dict[str, Any]:
        known = self.network.notes()
        try:
            summary = summarise(self, settings)
        except InputError as error:
            raise InputError(" ".join([f"{error}.", *known])) from None
        try:
            notes = self.notes(settings, "reappearing")
            return summary | {"notes": notes + scarce_normals(self.stages(settings), settings)}
        except InputError as error:  # the stages are what the user needs to see in order to mend it
            return summary | {"notes": [f"A sweep would be refused: {error}.", *known]}

    def summary_text(self, summary: dict[str, Any]) -> str:
        return network_text(summary)

    def notes(self, settings: PhishingFields, centres: Centres) -> list[str]:
        """What the user should know. Raises `InputError` if the data cannot be used."""
        if settings.heldout == "future":
            check_sample_size(self.stages(settings), settings)
            return self._schedule(settings).notes() + self.network.notes()
        notes = self.select(settings, centres, seed=0).notes
        check_sample_size(self.stages(settings), settings)
        return notes + cautions(self.stages(settings), settings)

    def build(self, settings: PhishingFields, centres: Centres, seed: int) -> SubgraphDataset:
        """The samples of every stage, for strategies that train on `centres`."""
        if settings.heldout == "future":
            every, schedule = self._future_samples(settings, seed), self._schedule(settings)
            return future_dataset(every, schedule, settings, centres)
        whole = centres != "new" or settings.train_graph == "accumulated"
        accumulated = dict.fromkeys(HELD_OUT, whole or settings.heldout == "shared")
        accumulated["train"] = whole
        return SubgraphDataset(
            [
                {
                    split: self._samples(settings, stage, accumulated[split], accounts, seed)
                    for split, accounts in zip(SPLITS, parts, strict=True)
                }
                for stage, parts in enumerate(self.select(settings, centres, seed).stages)
            ],
            validates_new_only=settings.heldout == "shared",
        )

    def to_rank(
        self, settings: PhishingFields, dataset: Dataset, seed: int, wanted: Wanted
    ) -> Iterator[Graphs]:
        """Each account's sample in the graph of all transactions, also outside the component.

        Under the protocol `future` it is cut when the account is judged, as for training.
        """
        if settings.edges == "keep":  # `drop` needs the stages, which are cut from the component
            settings = settings.model_copy(update={"component": "all"})
        settings, stages = settings.model_copy(update={"balance": "cut"}), self.stages(settings)
        accounts = np.flatnonzero(wanted(stages.network.accounts, stages.network.label))
        timed = TimedGraph(self._edges(stages)) if settings.heldout == "future" else None
        for start in range(0, len(accounts), _RANKED_TOGETHER):
            some = accounts[start : start + _RANKED_TOGETHER]
            if timed:
                yield cut_accounts(timed, some, stages, settings, subseed(seed, "neighbours"))
            else:
                yield self._samples(settings, stages.count - 1, True, some, seed)

    def label_times(self, settings: PhishingFields, network: TransactionNetwork) -> np.ndarray:
        return usable_from(network, settings) if settings.heldout == "future" else network.born

    def _edges(self, stages: Stages) -> MergedEdges:
        return self._merged_edges.get(stages.network, lambda: MergedEdges(stages.network))

    def _schedule(self, settings: PhishingFields) -> LabelSchedule:
        key = settings.model_dump_json()
        return self._schedules.get(key, lambda: LabelSchedule(self.stages(settings), settings))

    def _future_samples(self, settings: PhishingFields, seed: int) -> Graphs:
        """The sample of every account under the protocol `future`. All delays share them."""
        stages = self.stages(settings)
        salt = subseed(seed, "neighbours") if settings.hops > 1 else 0  # one hop draws nothing

        def make() -> Graphs:
            graph, accounts = TimedGraph(self._edges(stages)), self._schedule(settings).accounts
            return cut_accounts(graph, accounts, stages, settings, salt)

        key = settings.model_dump_json(exclude={"label_delay", "search_stages", *SCORING_FIELDS})
        return self._timed_samples.get((key, salt), make)

    def _graph(self, settings: PhishingFields, first: int, last: int) -> MergedGraph:
        stages = self.stages(settings)
        dropping = settings.drop_old_to_old if settings.edges == "drop" else None

        def make() -> MergedGraph:
            span = slice(stages.bounds[first], stages.bounds[last + 1])
            rows: slice | np.ndarray = span
            if dropping is not None:
                rows = span.start + np.flatnonzero(stages.survives_drop(dropping)[span])
            return MergedGraph(self._edges(stages), rows, settings.degrees)

        return self._graphs.get((stages, first, last, dropping, settings.degrees), make)

    def _samples(
        self,
        settings: PhishingFields,
        stage: int,
        accumulated: bool,
        centres: np.ndarray,
        seed: int,
    ) -> Graphs:
        network = self.stages(settings).network
        graph = self._graph(settings, 0 if accumulated else stage, stage)
        salt = subseed(seed, "neighbours")
        cut = graph.cut(centres, settings.hops, settings.max_neighbours, salt)
        x = graph.features(cut.nodes, settings.features == "log", settings.label_feature)
        samples = cut.samples(network, centres, x)
        if settings.balance != "weight":
            return samples
        weight = len(samples) / (2 * np.bincount(samples.y)[samples.y])
        return replace(samples, weight=weight.astype(np.float32))
