"""The stages of one seed: what trains, and what is ranked after each stage."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cgl.common.randomness import stream
from cgl.evaluation.scoring import MetricValue
from cgl.graphs.node_graph import Step
from cgl.graphs.timeline import Timeline
from cgl.tasks.base import Logits, Scores
from cgl.tasks.dataset import Scope
from cgl.tasks.link.dataset import LinkDataset
from cgl.tasks.link.metrics import link_metrics
from cgl.tasks.link.ranking import Ranker
from cgl.tasks.link.samples import LINK, PairSamples
from cgl.tasks.link.targets import Targets

#: The second stage is the first that trains, so the third is the first that a model can predict.
FIRST_PREDICTED = 3


@dataclass(frozen=True, eq=False)
class LiveUpdate(LinkDataset):
    """A pair is always read on the graph before its own stage, also when it is replayed.

    The targets of the first `search_stages` stages are those of validation.
    """

    timeline: Timeline
    stages: list[Targets]
    held_out: list[np.ndarray]  # for each stage, whether each target never trains
    seed: int
    negatives: int  # for each training target
    train_repeated: bool
    rivals: int  # 0 for all
    hits_k: int
    look_back_every: int
    search_stages: int

    def offered(self, stage: int, scope: Scope, step: Step | None = None) -> PairSamples:
        """The stage's targets and any old ones, all with negatives that this stage draws anew."""
        parts, active = [], np.zeros(len(self.timeline.names), bool)
        active[self.timeline.rows(stage)] = True
        for each in self.stages[stage - 1 if scope.centres == "new" else 0 : stage]:
            chosen = self._trainable(each)
            if scope.centres == "reappearing":
                chosen &= active[each.ends].any(axis=0)
            random = stream(self.seed, "negatives", stage, each.number)
            parts.append(each.with_negatives(chosen, self.negatives, random))
        return PairSamples.joined(parts)

    def scores(self, stage: int, logits: Logits) -> Scores:
        metrics, tables = [], []
        for each, chosen in self.due(stage):
            ranks = Ranker(each, self.rivals, self.seed).ranks(chosen, logits)
            place = stage, each.number, self._split(each.number)
            metrics += [MetricValue(*place, *v) for v in link_metrics(ranks, self.hits_k).items()]
            names = self.timeline.names[each.ends[:, chosen]]
            columns = ("trained", "scored", "split", "source", "target")
            tables.append(pd.DataFrame(dict(zip(columns, (*place, *names), strict=True)) | ranks))
        return Scores(metrics, ranks=tables)

    def due(self, stage: int) -> Iterator[tuple[Targets, np.ndarray]]:
        """The stage's held-out targets, all of the next, and at times the earlier held-out ones.

        Backward transfer needs those after the last stage, and after the last that a search runs.
        """
        every = self.look_back_every
        looks_back = stage in (len(self), self.search_stages - 1) or (every and stage % every == 0)
        for each in self.stages[0 if looks_back else stage - 1 : stage + 1]:
            ahead = each.number > stage
            if ahead and self._split(each.number) == "val" and each.number < FIRST_PREDICTED:
                continue
            if len(chosen := np.flatnonzero(self.held_out[each.number - 1] | ahead)):
                yield each, chosen

    def members(self) -> pd.DataFrame:
        """Every target is ranked, and those that are not held out then train."""
        tables = []
        for each in self.stages:
            names = PairSamples.of(self.timeline, [*each.ends], each.number, LINK).names
            table = pd.DataFrame({"stage": each.number, "sample": names, "label": LINK})
            tables.append(table.assign(split=self._split(each.number)))
            tables.append(table[self._trainable(each)].assign(split="train"))
        return pd.concat(tables)

    def test_digest(self) -> str:
        digest = hashlib.sha256(f"links {self.rivals} {self.seed}".encode())
        for each, held_out in zip(self.stages, self.held_out, strict=True):
            if self._split(each.number) == "test":
                digest.update(each.ends.tobytes() + held_out.tobytes())
        return digest.hexdigest()[:16]

    def _trainable(self, targets: Targets) -> np.ndarray:
        return ~self.held_out[targets.number - 1] & (self.train_repeated | ~targets.repeated)

    def _split(self, stage: int) -> str:
        return "val" if stage <= self.search_stages else "test"
