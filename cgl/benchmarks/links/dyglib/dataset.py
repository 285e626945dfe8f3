"""The stages of one seed: what trains, and the batch that is scored after each stage."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cgl.benchmarks.links.dyglib.metrics import KINDS, batch_metrics
from cgl.benchmarks.links.dyglib.split import Split
from cgl.common.arrays import UNLABELLED
from cgl.common.randomness import stream
from cgl.evaluation.scoring import MetricValue
from cgl.graphs.node_graph import Step
from cgl.graphs.timeline import Timeline
from cgl.tasks.base import Logits, Scores
from cgl.tasks.dataset import Scope, Update
from cgl.tasks.link.dataset import LinkDataset
from cgl.tasks.link.ranking import link_scores
from cgl.tasks.link.samples import LINK, NO_LINK, PairSamples


@dataclass(frozen=True, eq=False)
class Batches(LinkDataset):
    """Every pair has the time of an event, and sees all strictly earlier ones of its timeline."""

    timeline: Timeline
    split: Split
    seed: int
    negatives: int  # for each training event
    online: Update | None  # how a scored batch is learned, if it is
    search_stages: int

    @property
    def features(self) -> int:
        return self.timeline.features[0].shape[1] if self.timeline.features else 0

    def largest_feature(self, stage: int) -> float:
        return float(abs(self.timeline.features[0]).max()) if self.timeline.features else 0.0

    def trains(self, stage: int) -> bool:
        """Nothing is scored after the last batch, so that is never learned."""
        return stage == 1 or (self.online is not None and stage < len(self))

    def update(self, stage: int) -> Update | None:
        return self.online if stage > 1 else None

    def offered(self, stage: int, scope: Scope, step: Step | None = None) -> PairSamples:
        """The stage's events and any old ones, all with negatives that this stage draws anew."""
        if stage == 1:
            return self._of_training(stage, scope)
        events = self._learned(stage if scope.centres == "new" else 2, stage)
        return self._with_negatives(events, self.split.targets, stage, scope)

    def offered_apart(self, stage: int, scope: Scope) -> list[PairSamples]:
        """The training part lies on a timeline of its own."""
        is_offered = stage > 1 and scope.centres != "new" and self.trains(stage)
        return [self._of_training(stage, scope)] if is_offered else []

    def scores(self, stage: int, logits: Logits) -> Scores:
        if stage == len(self):
            return Scores([])
        line, place = self.timeline, (stage, stage + 1, self._part(stage + 1))
        rows = np.arange(*line.bounds[stage : stage + 2])
        ends = np.hstack([line.ends[:, rows], *self.split.negatives[..., rows - line.bounds[1]]])
        pairs = PairSamples.of(line, [*ends], stage + 1, UNLABELLED)
        found = link_scores(logits(replace(pairs, times=np.tile(line.time[rows], 1 + len(KINDS)))))
        names = "score", *(column for _, column in KINDS.values())
        columns = dict(zip(names, found.reshape(len(names), -1), strict=True))
        heads = "trained", "scored", "split", "source", "target"
        head = dict(zip(heads, (*place, *line.names[line.ends[:, rows]]), strict=True))
        metrics = [MetricValue(*place, *each) for each in batch_metrics(columns).items()]
        return Scores(metrics, ranks=[pd.DataFrame(head | columns)])

    def members(self) -> pd.DataFrame:
        def table(events: PairSamples) -> pd.DataFrame:
            return pd.DataFrame({"stage": events.stages, "sample": events.names, "label": LINK})

        scored = table(_events(self.timeline, slice(self.timeline.bounds[1], None)))
        learned = _events(self.split.training), self._learned(2, len(self) - 1)
        tables = [table(each).assign(split="train") for each in learned if len(each)]
        return pd.concat([*tables, scored.assign(split=scored["stage"].map(self._part))])

    def test_digest(self) -> str:
        line, first = self.timeline, self.timeline.bounds[self.search_stages]
        arrays = line.bounds, line.ends[:, first:], self.split.negatives
        return hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()[:16]

    def _learned(self, first: int, last: int) -> PairSamples:
        """The events that these stages, from the second on, bring to training.

        An event waits for as long as another of its time is still to be scored.
        """
        line = self.timeline
        if not self.trains(last):
            return _events(line, slice(0))
        moments = line.time[line.bounds[[first - 1, last]]]
        return _events(line, slice(*np.searchsorted(line.time, moments)))

    def _of_training(self, stage: int, scope: Scope) -> PairSamples:
        events = _events(self.split.training)
        return self._with_negatives(events, np.unique(events.targets), stage, scope)

    def _with_negatives(
        self, events: PairSamples, targets: np.ndarray, stage: int, scope: Scope
    ) -> PairSamples:
        """A negative keeps an event's source and time, and may happen to be an event too."""
        if scope.centres == "reappearing" and stage > 1:
            new = self._learned(stage, stage)
            active = np.isin([events.sources, events.targets], [new.sources, new.targets])
            events = events[active[0] | active[1]]
        random = stream(self.seed, "negatives", stage, int(events.timeline is self.timeline))
        copies = events[np.repeat(np.arange(len(events)), self.negatives)]
        drawn, y = random.choice(targets, len(copies)), np.full_like(copies.y, NO_LINK)
        return PairSamples.joined([events, replace(copies, targets=drawn, y=y)])

    def _part(self, stage: int) -> str:
        return "val" if stage <= self.search_stages else "test"


def _events(line: Timeline, rows: slice = slice(None)) -> PairSamples:
    """These rows, each in its own stage and at its own time."""
    stages = np.searchsorted(line.bounds, np.arange(*rows.indices(len(line.time))), side="right")
    links = PairSamples.of(line, [*line.ends[:, rows]], 1, LINK)
    return replace(links, stages=stages.astype(np.int16), times=line.time[rows])
