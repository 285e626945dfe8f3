"""The link benchmark: each stage's edges are predicted from the graph before it."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd
from tabulate import tabulate

from cgl.api import Field
from cgl.api.strategy import Centres
from cgl.benchmarks.base import Benchmark, LoadedData
from cgl.benchmarks.future import check_search_stages
from cgl.benchmarks.links import reading
from cgl.benchmarks.links.dataset import LiveUpdate
from cgl.benchmarks.links.dyglib import summary as dyglib_summary
from cgl.benchmarks.links.dyglib.dataset import Batches
from cgl.benchmarks.links.dyglib.split import Split
from cgl.benchmarks.links.dyglib.words import DyGLibWords
from cgl.benchmarks.links.stages import MOST_STAGES, bounds_of, periods_of, timeline_of
from cgl.benchmarks.links.synthetic import synthetic_edges
from cgl.benchmarks.links.words import LinkWords
from cgl.benchmarks.scaling import ScalingFields
from cgl.benchmarks.words import ReportWords
from cgl.common.errors import InputError
from cgl.common.once import Once
from cgl.common.randomness import subseed
from cgl.io.edge_lists import EdgeList
from cgl.io.request import Data
from cgl.tasks.dataset import Update
from cgl.tasks.link.dataset import LinkDataset
from cgl.tasks.link.targets import Targets

_MOST_RANKED, _SAMPLE = 10_000, 100  # a graph of more nodes has a sample of rivals
_OF_HISTORY = {"negatives_per_target": 20, "epochs": 10, "lr": 0.003, "schedule": "cosine"}
_OF_HISTORY |= {"batch_size": 512, "width": 64, "dropout": 0.2}
_OF_TPNET = {"negatives_per_target": 3, "epochs": 12, "lr": 0.0005, "schedule": "cosine"}
_OF_TPNET |= {"batch_size": 400, "width": 172, "dropout": 0.1}

_OF_LIVE = ["stages", "stage_length", "look_back_every", "search_stages", "held_out_share"]
_OF_LIVE += ["train_repeated", "rivals", "hits_k"]
_OF_ONLINE = ["online_epochs", "online_lr_factor"]
_OF_DYGLIB = {"edgebank_directed": True, "negatives_per_target": 3}
_PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "gnn": {"history": _OF_HISTORY, "tpnet": _OF_TPNET},
    "protocol": {"dyglib": _OF_DYGLIB},
}


class LinkFields(ScalingFields):
    """The settings of the link benchmark.

    Fields:
        protocol: `live` ranks each stage's links from the stages before it. `dyglib` is that of
            DyGLib's published tables, which scores every event at its own time.
        stages: How many stages of nearly equal size the edges are cut into.
        stage_length: If above 0, a stage is a period of this length, and `stages` has no effect. It
            is in the unit of the data's times, so a week of Unix seconds or of dates is 604800.
            Periods with no edge are left out.
        look_back_every: Rank the held-out targets of all earlier stages again after every so many
            stages. With 0, only after the last, which is all that backward transfer needs.
        search_stages: How many of the first stages the search may see. The tables use the others.
        held_out_share: The share of the pairs that never train, with which old stages are scored.
        negatives_per_target: How many random negatives a stage draws for each training target.
        train_repeated: Whether targets whose two ends have had an edge are trained on. Without
            them, a model learns to find new neighbours, as `cgl-sweep predict` lists them.
        rivals: How many random rivals a target is ranked among, or 0 for all. It is 100 by default
            where more than 10,000 nodes can be a target.
        hits_k: The k of Hits@k.
        events_per_batch: Under `dyglib`, the size of a batch of validation or of test.
        online: Under `dyglib`, whether a strategy goes on learning from each batch once that has
            been scored. The published models did not.
        online_epochs: For how many epochs it does so. A strategy that restarts trains in full.
        online_lr_factor: The share of `lr` at which it does so.
    """

    protocol: Literal["live", "dyglib"] = "live"
    stages: int = Field(10, ge=1, le=MOST_STAGES)
    stage_length: float = Field(0.0, ge=0)
    look_back_every: int = Field(0, ge=0)
    search_stages: int = Field(3, ge=1, le=1000)
    held_out_share: float = Field(0.1, gt=0, lt=1)
    negatives_per_target: int = Field(1, ge=1, le=1000)
    train_repeated: bool = True
    rivals: int = Field(0, ge=0, le=10**7)
    hits_k: int = Field(10, ge=1)
    events_per_batch: int = Field(200, ge=1)
    online: bool = False
    online_epochs: int = Field(1, ge=1, le=10**4)
    online_lr_factor: float = Field(0.1, gt=0, le=100)


class LinkBenchmark(Benchmark[LinkFields]):
    """Builds link datasets from any timed edges. docs/links.md gives the rules."""

    name = "links"
    Fields = LinkFields
    sample_kind = "pair"
    classes = ("no link", "link")
    metrics = ()  # those of classification; its dataset takes others of the ranks
    words = LinkWords
    common_defaults = {"gnn": "history", "epochs": 100, "dropout": 0.0}  # noqa: RUF012
    presets = _PRESETS
    unused_fields = (
        ({"protocol": ["live"]}, ["events_per_batch", "online", *_OF_ONLINE]),
        ({"protocol": ["dyglib"]}, _OF_LIVE),
        ({"online": [False]}, _OF_ONLINE),
    )
    behaviour_version = 2

    def __init__(self, data: EdgeList) -> None:
        self.data = data
        self._stages: Once[list[Targets]] = Once()
        self._splits: Once[Split] = Once()

    @classmethod
    def load(cls, request: Data) -> EdgeList:
        return reading.read_edges(request)

    @classmethod
    def load_pyg(cls, graph: Any) -> EdgeList:
        return reading.of_pyg(graph)

    @classmethod
    def claims(cls, request: Data) -> bool:
        return request.labels is None and reading.is_bare_list(request)

    @classmethod
    def small_examples(cls) -> dict[str, tuple[LoadedData, dict[str, Any]]]:
        fields = {"stages": 4, "search_stages": 2}
        return {"a stream of edges": (synthetic_edges(nodes=80, edges=600), fields)}

    @classmethod
    def words_for(cls, given: Mapping[str, Any]) -> type[ReportWords]:
        return DyGLibWords if given.get("protocol") == "dyglib" else LinkWords

    @classmethod
    def check(cls, values: Mapping[str, Any], hooks: Sequence[str]) -> None:
        if "extra_inputs" in hooks:
            raise InputError("a strategy with extra_inputs cannot run on pairs of nodes")
        if values["protocol"] == "dyglib":
            return
        if not values["stage_length"]:
            check_search_stages(values["search_stages"], values["stages"])
        if values["search_stages"] < 2 and "fixed_logits" not in hooks:
            raise InputError(
                "search_stages = 1 tests the second stage, before which no model has trained; "
                "only reference rows that need no training can have it"
            )

    def defaults(self) -> dict[str, int]:
        data = self.data
        candidates = len(data.names) if data.is_target is None else data.is_target.sum()
        return {"rivals": _SAMPLE} if candidates > _MOST_RANKED else {}

    def stages(self, settings: LinkFields) -> list[Targets]:
        """All seeds and strategies share them, and their timeline."""

        def cut() -> list[Targets]:
            time, length = self.data.time, settings.stage_length
            bounds = periods_of(time, length) if length else bounds_of(time, settings.stages)
            timeline = timeline_of(self.data, bounds, settings.auto_scale)
            return [Targets.of(timeline, stage) for stage in range(1, len(bounds))]

        return self._stages.get((settings.stages, settings.stage_length, settings.auto_scale), cut)

    def split(self, settings: LinkFields) -> Split:
        """That of DyGLib, with its negatives. All seeds and strategies share it."""
        key = settings.events_per_batch, settings.auto_scale
        return self._splits.get(key, lambda: Split.of(self.data, *key))

    def build(self, settings: LinkFields, centres: Centres, seed: int) -> LinkDataset:
        """All strategies share it, whatever their `centres`."""
        if settings.protocol == "dyglib":
            split, negatives = self.split(settings), settings.negatives_per_target
            update = Update(settings.online_epochs, settings.online_lr_factor)
            online = update if settings.online else None
            return Batches(split.timeline, split, seed, negatives, online, split.last_validation)
        stages = self._usable_stages(settings)
        hashes = pd.util.hash_array(self.data.names.astype(object))
        salt = np.uint64(subseed(seed, "held out"))
        held_out = []
        for stage in stages:  # by the two names, so in all stages and both directions alike
            pairs = hashes[stage.ends].sum(axis=0, dtype=np.uint64)
            held_out.append(pd.util.hash_array(pairs ^ salt) / 2.0**64 < settings.held_out_share)
        sizes = (
            settings.negatives_per_target,
            settings.train_repeated,
            settings.rivals,
            settings.hits_k,
        )
        schedule = settings.look_back_every, settings.search_stages
        return LiveUpdate(stages[0].timeline, stages, held_out, seed, *sizes, *schedule)

    def notes(self, settings: LinkFields, centres: Centres) -> list[str]:
        if settings.protocol == "dyglib":
            return dyglib_summary.notes_of(self.data, self.split(settings))
        later = self._usable_stages(settings)[1:]
        left_out = sum(each.left_out for each in later)
        rows = len(self.data.time) - later[0].timeline.bounds[1]
        notes = [
            *self.data.notes,
            f"Of the {rows:,} edges after the first stage, {left_out:,} have an end with no edge "
            f"in an earlier stage, and are not predicted. The others make "
            f"{sum(len(each) for each in later):,} distinct targets.",
        ]
        counts = np.concatenate([each.rival_counts() for each in later])
        if alone := np.sum(counts == 0):
            notes.append(
                f"{alone:,} targets have a source that links to all the nodes that it could. They "
                "train with no negative, and no metric has them."
            )
        if few := np.sum((counts > 0) & (counts < settings.rivals)):
            notes.append(f"{few:,} targets have fewer rivals than the sample, and meet them all.")
        if self.data.x is None:
            notes.append(
                "The data have no node features, so a GNN reads structural ones (degrees)."
            )
        if empty := [str(each.number) for each in later if not len(each)]:
            notes.append(f"These stages have no target, and no mean has them: {', '.join(empty)}.")
        return notes

    def summary(self, settings: LinkFields) -> dict[str, Any]:
        data = self.data
        head = {"synthetic": data.synthetic, "nodes": len(data.names), "edges": len(data.time)}
        targets = None if data.is_target is None else int(data.is_target.sum())
        head |= {"target_nodes": targets, "directed": data.directed, "reading": [*data.reading]}
        if settings.protocol == "dyglib":
            parts = dyglib_summary.parts_of(self.split(settings))
            return head | {"parts": parts, "notes": self.notes(settings, "new")}
        rows = [
            {
                "stage": each.number,
                "first_time": each.start,
                "edges": each.timeline.rows(each.number).shape[1],
                "known_nodes": each.size if each.number > 1 else 0,
                "edges_left_out": each.left_out,
                "targets": len(each),
                "new_targets": int(np.sum(~each.repeated)),
                "repeated_targets": int(np.sum(each.repeated)),
            }
            for each in self.stages(settings)
        ]
        try:
            notes = self.notes(settings, "new")
        except InputError as error:  # the stages are what the user needs to see in order to mend it
            notes = [f"A sweep would be refused: {error}."]
        return head | {"rivals": settings.rivals, "stages": rows, "notes": notes}

    def summary_text(self, summary: dict[str, Any]) -> str:
        if "parts" in summary:
            return dyglib_summary.text_of(summary)
        rivals = f"{summary['rivals']:,} sampled" if summary["rivals"] else "all"
        head = "SYNTHETIC data. " * summary["synthetic"] + (
            f"{summary['edges']:,} timed edges among {summary['nodes']:,} nodes. A target is "
            f"ranked among {rivals} rivals."
        )
        headers = {
            name: name.replace("_", "\n", 1).replace("_", " ") for name in summary["stages"][0]
        }
        table = tabulate(summary["stages"], headers, intfmt=",", floatfmt=".15g")
        return "\n\n".join([" ".join([head, *summary["reading"]]), table, *summary["notes"]])

    def _usable_stages(self, settings: LinkFields) -> list[Targets]:
        stages = self.stages(settings)
        check_search_stages(settings.search_stages, len(stages))
        if not any(len(each) for each in stages[settings.search_stages :]):
            raise InputError(
                f"no edge after stage {settings.search_stages} joins two nodes of earlier stages, "
                "so there is no link to predict"
            )
        if settings.search_stages > 1 and not any(
            len(each) for each in stages[: settings.search_stages]
        ):
            raise InputError(
                f"the first {settings.search_stages} stages have no target, so the first tested "
                "stage would have no trained model; raise search_stages"
            )
        tested = np.concatenate([each.rival_counts() for each in stages[settings.search_stages :]])
        if not tested.any():
            raise InputError(
                "every tested source links to all the nodes that it could, so no target has a "
                "rival; more stages would give each fewer targets"
            )
        if tested.max() < settings.rivals:
            raise InputError(
                f"no tested target has more than {tested.max():,} possible rivals, where it needs "
                f"{settings.rivals:,}; lower `rivals`"
            )
        return stages


class RowsAsWritten(LinkBenchmark):
    """Loads data for the protocol `dyglib`, to which self-loops and the order of rows matter."""

    @classmethod
    def load(cls, request: Data) -> EdgeList:
        return reading.read_rows(request)

    @classmethod
    def load_pyg(cls, graph: Any) -> EdgeList:
        return reading.rows_of_pyg(graph, Data())
