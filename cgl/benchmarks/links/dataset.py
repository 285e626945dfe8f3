"""The stages of one seed: what trains, and what is ranked after each stage."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cgl.api.datasets import Dataset, HeldOut, Logits, Ranked, Scope
from cgl.benchmarks.links.metrics import link_metrics
from cgl.benchmarks.links.ranking import Ranker
from cgl.benchmarks.links.stages import LinkStage
from cgl.common.randomness import stream
from cgl.data.node_graphs import Step
from cgl.data.pairs import LINK, NO_LINK, PairSamples
from cgl.data.sample_set import SampleSet
from cgl.evaluation.scoring import MetricValue

#: The second stage is the first that trains, so the third is the first that a model can predict.
FIRST_PREDICTED = 3


@dataclass(frozen=True, eq=False)
class LinkDataset(Dataset):
    """A pair is always read on the graph before its own stage, also when it is replayed.

    The targets of the first `search_stages` stages are those of validation.
    """

    stages: list[LinkStage]
    held_out: list[np.ndarray]  # for each stage, whether each target never trains
    seed: int
    negatives: int  # for each training target
    rivals: int  # 0 for all
    hits_k: int
    search_stages: int

    classes = 2

    def __len__(self) -> int:
        return len(self.stages)

    @property
    def features(self) -> int:
        return self.stages[0].graph.x.shape[1]

    def largest_feature(self, stage: int) -> float:
        return float(abs(self.stages[stage - 1].graph.x).max())

    def offered(self, stage: int, scope: Scope, step: Step | None = None) -> PairSamples:
        """The stage's targets and any old ones, all with negatives that this stage draws anew."""
        current = self.stages[stage - 1]
        parts = []
        for old in self.stages[: stage - 1] if scope.centres != "new" else ():
            chosen = ~self.held_out[old.number - 1]
            if scope.centres == "reappearing":
                chosen &= current.active[old.ends].any(axis=0)
            parts += [self._training(old, chosen, stage)] if chosen.any() else []
        own = self._training(current, ~self.held_out[stage - 1], stage)
        return PairSamples.joined([*parts, own]) if parts else own

    def is_revisited(self, stage: int, step: Step | None, samples: SampleSet) -> np.ndarray:
        assert isinstance(samples, PairSamples)
        return samples.stages < stage

    def validation(self, stage: int, scope: Scope, step: Step | None = None) -> list[SampleSet]:
        return []

    def evaluation(self, stage: int, step: Step | None = None) -> Iterator[HeldOut]:
        """No sample is classified."""
        return iter(())

    def ranked(self, stage: int, logits: Logits) -> Iterator[Ranked]:
        """The held-out targets of each stage so far, and all targets of the next."""
        for each in self.stages[: stage + 1]:
            split = self._split(each.number)
            ahead = each.number > stage
            if ahead and split == "val" and each.number < FIRST_PREDICTED:
                continue
            if not len(chosen := np.flatnonzero(self.held_out[each.number - 1] | ahead)):
                continue
            ranks = Ranker(each, self.rivals, self.seed).ranks(chosen, logits)
            values = link_metrics(ranks, self.hits_k).items()
            names = pd.array(each.graph.names, "str")
            rows = {"trained": stage, "scored": each.number, "split": split}
            rows |= {"source": names[each.ends[0, chosen]], "target": names[each.ends[1, chosen]]}
            yield Ranked(
                pd.DataFrame(rows).join(ranks),
                [MetricValue(stage, each.number, split, *value) for value in values],
            )

    def members(self) -> pd.DataFrame:
        """Every target is ranked, and those that are not held out then train."""
        tables = []
        for each, held_out in zip(self.stages, self.held_out, strict=True):
            names = PairSamples.of(each.graph, [*each.ends], each.number, LINK).names
            table = pd.DataFrame({"stage": each.number, "sample": names, "label": LINK})
            tables.append(table.assign(split=self._split(each.number)))
            tables.append(table[~held_out].assign(split="train"))
        return pd.concat(tables)

    def test_digest(self) -> str:
        digest = hashlib.sha256(f"links {self.rivals} {self.seed}".encode())
        for each, held_out in zip(self.stages, self.held_out, strict=True):
            if self._split(each.number) == "test":
                digest.update(each.ends.tobytes() + held_out.tobytes())
        return digest.hexdigest()[:16]

    def _split(self, stage: int) -> str:
        return "val" if stage <= self.search_stages else "test"

    def _training(self, of: LinkStage, chosen: np.ndarray, stage: int) -> PairSamples:
        """The chosen targets of a stage, and for each some uniform draws among its rivals."""
        sources, targets = of.ends[:, chosen]
        random = stream(self.seed, "negatives", stage, of.number)
        owners = np.repeat(sources, self.negatives)
        ends = np.append(sources, owners), np.append(targets, _negatives(of, owners, random))
        y = np.repeat([LINK, NO_LINK], [len(sources), len(owners)])
        return PairSamples.of(of.graph, ends, of.number, y)


def _negatives(stage: LinkStage, sources: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """For each source, a known node other than itself and its targets."""
    size, sources = len(stage.graph), sources.astype(np.int64)
    barred = np.sort(np.append(stage.keys, np.arange(size) * (size + 1)))
    ptr = np.searchsorted(barred, np.arange(size + 1) * size)
    # Counting only the free pairs of all sources in order, the draw is one of a source's own.
    free = sources * size - ptr[sources] + random.integers(size - np.diff(ptr)[sources])
    keys = free + np.searchsorted(barred - np.arange(len(barred)), free, side="right")
    return (keys % size).astype(np.int32)
