"""The node benchmark: one split of the nodes, and one snapshot for each stage."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cgl.benchmarks import timeline
from cgl.benchmarks.phishing import PhishingBenchmark
from cgl.benchmarks.selection import SPLITS, Centres
from cgl.benchmarks.standardise import standardised
from cgl.benchmarks.timeline import Timeline
from cgl.data.network import UNLABELLED, Network
from cgl.data.stream import NO_SPLIT, Stream
from cgl.errors import InputError
from cgl.node_graphs import NodeGraph, Step
from cgl.once import Once
from cgl.randomness import subseed
from cgl.settings import NETWORK_FIELDS, BenchmarkSettings

_MOST_OWN_STEPS = 100  # data with more distinct times than this are a log, not snapshots


@dataclass(frozen=True, eq=False)
class NodeDataset:
    """The steps that strategies see, and the held-out labels that only scoring does."""

    steps: list[Step]
    classes: int
    names: np.ndarray
    label: np.ndarray
    part: np.ndarray  # index into SPLITS, or NO_SPLIT
    lives: np.ndarray

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def features(self) -> int:
        """How many each node has."""
        return self.steps[0].graph.x.shape[1]

    def held_out(self, stage: int, split: str) -> np.ndarray:
        """The nodes of a split that are present in `stage` (from 1)."""
        present = (self.lives[0] < stage) & (stage <= self.lives[1])
        return np.flatnonzero(present & (self.part == SPLITS.index(split)))

    def members(self) -> pd.DataFrame:
        """Training nodes in each stage that touches them, and held-out ones in their first.

        Whatever a strategy replays was touched in an earlier stage, and so is listed too.
        """
        sets = []
        for stage, step in enumerate(self.steps, 1):
            sets.append((stage, "train", step.trainable(step.changed)))
            for split in SPLITS[1:]:
                nodes = self.held_out(stage, split)
                sets.append((stage, split, nodes[nodes >= step.first_new]))
        return pd.concat(
            pd.DataFrame({"sample": self.names[nodes], "label": self.label[nodes]}).assign(
                stage=stage, split=split
            )
            for stage, split, nodes in sets
        )

    def exam(self) -> str:
        """A hash that is equal where two datasets of the same data test the same nodes."""
        tested = self.part == SPLITS.index("test")
        content = self.names[tested].tobytes() + self.lives[:, tested].tobytes()
        return hashlib.sha256(content).hexdigest()[:16]


class NodeBenchmark:
    """Builds node datasets from a stream or a network. docs/streams.md gives the rules."""

    def __init__(self, data: Network | Stream) -> None:
        self._source = data if isinstance(data, Stream) else PhishingBenchmark(data)
        self.classes = self._source.classes
        self._timelines: Once[Timeline] = Once()

    def defaults(self) -> dict[str, int]:
        """The fields that the data decide unless a grid does: a stream has its own steps."""
        source = self._source
        if isinstance(source, Stream) and source.moments <= _MOST_OWN_STEPS:
            return {"stages": source.moments}
        return {}

    def timeline(self, settings: BenchmarkSettings) -> Timeline:
        """The snapshots, which all seeds and strategies share."""
        key = settings.model_dump_json(include={"stages", "standardise", *NETWORK_FIELDS})
        if settings.standardise:
            line = self.timeline(settings.model_copy(update={"standardise": False}))
            return self._timelines.get(key, lambda: _standardised(line))
        return self._timelines.get(
            key,
            lambda: (
                timeline.of_stream(self._source, settings.stages)
                if isinstance(self._source, Stream)
                else timeline.of_network(self._source.stages(settings), settings)
            ),
        )

    def notes(self, settings: BenchmarkSettings, centres: Centres) -> list[str]:
        """What the user should know. Raises `InputError` if the data cannot be used."""
        self.build(settings, centres, seed=0)
        line = self.timeline(settings)
        unused = NETWORK_FIELDS if isinstance(self._source, Stream) else ()
        if line.part is not None:
            unused += ("val_share", "test_share", "split_seed")
        ignored = ", ".join(settings.model_dump(include=set(unused), exclude_defaults=True))
        return [*line.notes, *[f"These fields do not bear on the data: {ignored}."] * bool(ignored)]

    def build(self, settings: BenchmarkSettings, centres: Centres, seed: int) -> NodeDataset:
        """All strategies share it, whatever their `centres`: each chooses its nodes as it runs."""
        line = self.timeline(settings)
        part = _drawn_split(line.names, settings, seed) if line.part is None else line.part
        part = np.where(line.label == UNLABELLED, NO_SPLIT, part)
        steps = []
        for stage, (graph, changed) in enumerate(zip(line.graphs, line.changed, strict=True)):
            first_new, so_far = np.searchsorted(line.lives[0], [stage, stage + 1]).tolist()
            visible = (part == SPLITS.index("train")) & (stage < line.lives[1])
            label = np.where(visible[:so_far], line.label[:so_far], UNLABELLED).astype(np.int16)
            steps.append(Step(graph, label, changed, first_new))
        dataset = NodeDataset(steps, len(self.classes), line.names, line.label, part, line.lives)
        for split in SPLITS:
            if not len(dataset.held_out(len(steps), split)):
                raise InputError(f"the last stage has no labelled node in the split {split!r}")
        return dataset


def _standardised(line: Timeline) -> Timeline:
    graphs = [
        NodeGraph(standardised(each.x[: each.adjacency.shape[0]]), each.adjacency)
        for each in line.graphs
    ]
    return replace(line, graphs=graphs, scale_notes=())


def _drawn_split(names: np.ndarray, settings: BenchmarkSettings, seed: int) -> np.ndarray:
    """By a hash of each node's name, so that neither a label nor another node has a say.

    Validation comes from `split_seed`, so no seed tests a node that guided a search.
    """
    hashes = pd.util.hash_array(names.astype(object))

    def chance(salt: int) -> np.ndarray:
        return pd.util.hash_array(hashes ^ np.uint64(salt)) / 2.0**64

    val = chance(subseed(settings.split_seed, "validation")) < settings.val_share
    test = chance(subseed(seed, "test")) < settings.test_share / (1 - settings.val_share)
    return np.select([val, test], [SPLITS.index("val"), SPLITS.index("test")])
