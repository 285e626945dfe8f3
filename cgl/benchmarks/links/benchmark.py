"""The link benchmark: each stage's edges are predicted from the graph before it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from cgl.api import Field
from cgl.api.benchmark import Benchmark, LoadedData
from cgl.api.future import check_search_stages
from cgl.api.strategy import Centres
from cgl.benchmarks.links import reading
from cgl.benchmarks.links.dataset import LinkDataset
from cgl.benchmarks.links.stages import LinkStage, cut
from cgl.benchmarks.links.synthetic import synthetic_edges
from cgl.benchmarks.links.words import LinkWords
from cgl.benchmarks.scaling import ScalingFields
from cgl.common.errors import InputError
from cgl.common.once import Once
from cgl.common.randomness import subseed
from cgl.data.node_graphs import NodeGraph
from cgl.io.edge_lists import EdgeList
from cgl.io.finding import paths_of
from cgl.io.request import Data

_MOST_RANKED, _SAMPLE = 10_000, 100  # a graph of more nodes has a sample of rivals


class LinkFields(ScalingFields):
    """The settings of the link benchmark.

    Fields:
        stages: How many stages of nearly equal size the edges are cut into.
        search_stages: How many of the first stages the search may see. The tables use the others.
        held_out_share: The share of the pairs that never train, with which old stages are scored.
        negatives_per_target: How many random negatives a stage draws for each training target.
        rivals: How many random rivals a target is ranked among, or 0 for all. It is 100 by default
            on a stream of more than 10,000 nodes.
        hits_k: The k of Hits@k.
    """

    stages: int = Field(10, ge=1, le=1000)
    search_stages: int = Field(3, ge=1, le=1000)
    held_out_share: float = Field(0.1, gt=0, lt=1)
    negatives_per_target: int = Field(1, ge=1, le=1000)
    rivals: int = Field(0, ge=0, le=10**7)
    hits_k: int = Field(10, ge=1)


class LinkBenchmark(Benchmark[LinkFields]):
    """Builds link datasets from any timed edges. docs/links.md gives the rules."""

    name = "links"
    Fields = LinkFields
    sample_kind = "pair"
    classes = ("no link", "link")
    metrics = ()  # those of classification; its dataset takes others of the ranks
    words = LinkWords
    common_defaults = {"epochs": 100, "dropout": 0.0}  # noqa: RUF012

    def __init__(self, data: EdgeList) -> None:
        self.data = data
        self._stages: Once[list[LinkStage]] = Once()

    @classmethod
    def load(cls, request: Data) -> EdgeList:
        return reading.read_edges(request)

    @classmethod
    def load_pyg(cls, graph: Any) -> EdgeList:
        return reading.of_pyg(graph)

    @classmethod
    def claims(cls, request: Data) -> bool:
        paths = paths_of(request)
        return len(paths) == 1 and request.labels is None and reading.is_bare_list(paths[0])

    @classmethod
    def small_examples(cls) -> dict[str, tuple[LoadedData, dict[str, Any]]]:
        fields = {"stages": 4, "search_stages": 2}
        return {"a stream of edges": (synthetic_edges(nodes=80, edges=600), fields)}

    @classmethod
    def check(cls, values: Mapping[str, Any], hooks: Sequence[str]) -> None:
        check_search_stages(values["search_stages"], values["stages"])
        if values["search_stages"] < 2 and "fixed_logits" not in hooks:
            raise InputError(
                "search_stages = 1 tests the second stage, before which no model has trained; "
                "only reference rows that need no training can have it"
            )
        if "extra_inputs" in hooks:
            raise InputError("a strategy with extra_inputs cannot run on pairs of nodes")

    def defaults(self) -> dict[str, int]:
        return {"rivals": _SAMPLE} if len(self.data.names) > _MOST_RANKED else {}

    def stages(self, settings: LinkFields) -> list[LinkStage]:
        """All seeds and strategies share them."""
        key = settings.stages, settings.auto_scale
        return self._stages.get(key, lambda: cut(self.data, *key))

    def last_graph(self, settings: LinkFields) -> NodeGraph:
        """That of all edges, from which later ones are predicted."""
        return cut(self.data, settings.stages, settings.auto_scale, with_next=True)[-1].graph

    def build(self, settings: LinkFields, centres: Centres, seed: int) -> LinkDataset:
        """All strategies share it, whatever their `centres`."""
        stages = self._usable_stages(settings)
        hashes = pd.util.hash_array(self.data.names.astype(object))
        salt = np.uint64(subseed(seed, "held out"))
        held_out = []
        for stage in stages:  # by the two names, so in all stages and both directions alike
            pairs = hashes[stage.ends].sum(axis=0, dtype=np.uint64)
            held_out.append(pd.util.hash_array(pairs ^ salt) / 2.0**64 < settings.held_out_share)
        sizes = settings.negatives_per_target, settings.rivals, settings.hits_k
        return LinkDataset(stages, held_out, seed, *sizes, settings.search_stages)

    def notes(self, settings: LinkFields, centres: Centres) -> list[str]:
        later = self._usable_stages(settings)[1:]
        left_out, rows = sum(each.left_out for each in later), sum(each.rows for each in later)
        notes = [
            *self.data.notes,
            f"Of the {rows:,} edges after the first stage, {left_out:,} have an end with no edge "
            f"in an earlier stage, and are not predicted. The others make "
            f"{sum(len(each.repeated) for each in later):,} distinct targets.",
        ]
        if self.data.x is None:
            notes.append("The data have no node features, so structural ones (degrees) stand in.")
        if empty := [str(each.number) for each in later if not len(each.repeated)]:
            notes.append(f"These stages have no target, and no mean has them: {', '.join(empty)}.")
        return notes

    def summary(self, settings: LinkFields) -> dict[str, Any]:
        rows = [
            {
                "stage": each.number,
                "first_time": float(each.start),
                "edges": each.rows,
                "known_nodes": len(each.graph) if each.number > 1 else 0,
                "edges_left_out": each.left_out,
                "targets": len(each.repeated),
                "new_targets": int(np.sum(~each.repeated)),
                "repeated_targets": int(np.sum(each.repeated)),
            }
            for each in self.stages(settings)
        ]
        try:
            notes = self.notes(settings, "new")
        except InputError as error:  # the stages are what the user needs to see in order to mend it
            notes = [f"A sweep would be refused: {error}."]
        data = self.data
        head = {"synthetic": data.synthetic, "nodes": len(data.names), "edges": len(data.time)}
        return head | {"rivals": settings.rivals, "stages": rows, "notes": notes}

    def summary_text(self, summary: dict[str, Any]) -> str:
        rivals = f"{summary['rivals']:,} sampled" if summary["rivals"] else "all"
        head = "SYNTHETIC data. " * summary["synthetic"] + (
            f"{summary['edges']:,} timed edges among {summary['nodes']:,} nodes. A target is "
            f"ranked among {rivals} rivals."
        )
        headers = {
            name: name.replace("_", "\n", 1).replace("_", " ") for name in summary["stages"][0]
        }
        table = tabulate(summary["stages"], headers, intfmt=",", floatfmt=".15g")
        return "\n\n".join([head, table, *summary["notes"]])

    def _usable_stages(self, settings: LinkFields) -> list[LinkStage]:
        stages, needed = self.stages(settings), max(settings.rivals, 1)
        if not any(len(each.repeated) for each in stages[settings.search_stages :]):
            raise InputError(
                f"no edge after stage {settings.search_stages} joins two nodes of earlier stages, "
                "so there is no link to predict"
            )
        if settings.search_stages > 1 and not any(
            len(each.repeated) for each in stages[: settings.search_stages]
        ):
            raise InputError(
                f"the first {settings.search_stages} stages have no target, so the first tested "
                "stage would have no trained model; raise search_stages"
            )
        for each in (stage for stage in stages if len(stage.repeated)):
            source, possible = each.fewest_rivals()
            if possible < needed:
                remedy = "lower `rivals`" if possible else "more stages would give it fewer targets"
                raise InputError(
                    f"in stage {each.number}, the node {self.data.names[source]} has too few "
                    f"possible negatives: {possible:,} of the {len(each.graph):,} known nodes, "
                    f"where it needs {needed:,}; {remedy}"
                )
        return stages
