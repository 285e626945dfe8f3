"""Stage datasets that test on the future: each stage is scored before it is trained on.

Every labelled sample is first tested and later trained on, so nothing is held out for good. The
samples of the first `search_stages` stages serve for validation, and the later ones for the tables.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from cgl.api.datasets import HELD_OUT, SPLITS, HeldOut, NodeDataset, Scope, SubgraphDataset
from cgl.api.part import Fields
from cgl.api.words import Facts, ReportWords
from cgl.common.errors import InputError
from cgl.data.graphs import Graphs
from cgl.data.node_graphs import NodeSamples, Step


class FutureFields(Fields):
    """The settings of the protocol `future` that its benchmarks share.

    Fields:
        search_stages: Under `future`, how many of the first stages the search may see. The tables
            use the others.
        label_delay: Under `future`, how long a label stays unknown: in days from an account's first
            transaction, or on a node stream in stages. A date in the labels takes its place.
    """

    search_stages: int = Field(3, ge=1, le=1000)
    label_delay: float = Field(0.0, ge=0)


def check_search_stages(search_stages: int, stages: int) -> None:
    """Raise `InputError` unless a stage is left for the tables."""
    if search_stages >= stages:
        raise InputError(
            f"search_stages = {search_stages} leaves none of the {stages} stages to test on; "
            "lower it, or raise `stages`"
        )


def check_arrivals(origin: np.ndarray, stages: int, sample: str, remedy: str = "") -> None:
    """Raise `InputError` if a stage is empty. `origin` is each labelled sample's stage, from 0.

    Such a stage would count among the search's or the tested ones, and measure nothing.
    """
    if len(empty := np.setdiff1d(np.arange(stages), origin)):
        raise InputError(
            f"stage {empty[0] + 1} of {stages} has no new labelled {sample}, and the protocol "
            f"future needs some in every stage; lower `stages`{remedy and f', or {remedy}'}"
        )


@dataclass(frozen=True)
class FutureSubgraphs(SubgraphDataset):
    """A stage's `val` and `test` samples are scored once, by the model of the stage before."""

    search_stages: int | None = None

    def validation(self, stage: int, scope: Scope, step: Step | None = None) -> list[Graphs]:
        return []

    def evaluation(self, stage: int, step: Step | None = None) -> Iterator[HeldOut]:
        for split in HELD_OUT if stage < len(self) else ():
            samples = self.stages[stage][split]
            yield HeldOut(samples, np.full(len(samples), stage + 1), np.full(len(samples), split))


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
        return step.samples(np.union1d(super().offered(stage, scope, step).nodes, arrived))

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


class FutureWords(ReportWords):
    """List it first among the bases of a benchmark's words for the protocol `future`."""

    tests_future = True
    main: tuple[str, ...] = ("NEXT", "AUT")
    quality = "NEXT"
    side_by_side: tuple[str, ...] = ()
    rare_class: int | None = None
    reductions: tuple[str, ...] = ("NEXT", "AUT")
    references: tuple[str, ...] = ("majority", "no_graph", "boosted_trees")
    left_out: tuple[str, ...] = ("ACC", "BWT", "FM", "PM", "MaxF", "F1", "ROC-AUC", "AP", "Final")
    score: ClassVar[str] = "accuracy"

    def matrix(self, facts: Facts) -> str:
        return (
            f"R[j − 1, j] is the {self.score} on the new labelled {self.sample}s of stage j, of "
            f"the model that stage j − 1 left. There are {facts.stage_counts()} stages, and those "
            f"after the first {self.say(facts, 'search_stages')} are tested."
        )

    def leaks(self, fields: Any) -> list[str]:
        return []

    def timing(self, facts: Facts, unit: str) -> str:
        """Sentences for the methods section. `unit` is that of `label_delay`."""
        return (
            "Training came strictly before testing, which is the first of the three rules of "
            f"TESSERACT (Pendlebury et al., 2019). Each stage's new labelled {self.sample}s were "
            "scored by the model that the stage before had left. "
            f"They joined the training data when their labels arrived, after a delay of "
            f"{self.say(facts, 'label_delay')} {unit}. The search saw only the first "
            f"{self.say(facts, 'search_stages')} stages and the labels that were known by their "
            "end, and the tables use the later stages."
        )
