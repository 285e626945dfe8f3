"""Assemble stage datasets, sharing the work that seeds and strategies have in common."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cgl.benchmarks.cautions import cautions, check_sample_size
from cgl.benchmarks.pairs import Pairs
from cgl.benchmarks.selection import SPLITS, Centres, Selection, select
from cgl.benchmarks.snapshot import Snapshot
from cgl.benchmarks.stages import Stages
from cgl.data.network import PHISHING, Network
from cgl.graphs import Graphs
from cgl.once import Once
from cgl.randomness import subseed
from cgl.settings import BenchmarkSettings


@dataclass(frozen=True)
class Dataset:
    """For each stage, the samples of each split."""

    stages: list[dict[str, Graphs]]
    classes = 2

    def __len__(self) -> int:
        return len(self.stages)

    @property
    def features(self) -> int:
        """How many each node has."""
        return self.stages[0]["train"].x.shape[1]

    def members(self) -> pd.DataFrame:
        """Who is in which set: `stage` (from 1), `split`, `sample` and `label`."""
        return pd.concat(
            pd.DataFrame({"stage": number, "split": split, "sample": each.names, "label": each.y})
            for number, stage in enumerate(self.stages, 1)
            for split, each in stage.items()
        )

    def exam(self) -> str:
        """A hash of the test samples, equal where two trials were scored on the very same ones."""
        digest = hashlib.sha256()
        for stage in self.stages:
            for array in (stage["test"].names, stage["test"].x, stage["test"].edges):
                digest.update(array.tobytes())
        return digest.hexdigest()[:16]


class PhishingBenchmark:
    """Builds stage datasets from one network. docs/benchmark.md gives the rules."""

    classes = ("normal", "phishing")

    def __init__(self, network: Network) -> None:
        self.network = network
        self._stages: Once[Stages] = Once()
        self._snapshots: Once[Snapshot] = Once()
        self._pairs: Once[Pairs] = Once()

    @cached_property
    def largest_component(self) -> Network:
        """The part of the network that `component=largest` keeps."""
        return self.network.largest_component()

    def stages(self, settings: BenchmarkSettings) -> Stages:
        """The chosen component, cut into stages."""
        network = self.network if settings.component == "all" else self.largest_component
        key = (network, settings.stages, settings.partition)
        return self._stages.get(key, lambda: Stages(*key))

    def select(self, settings: BenchmarkSettings, centres: Centres, seed: int) -> Selection:
        """Choose the centres alone: the quick part of `build`, and the only one that can refuse."""
        return select(self.stages(settings), settings, centres, seed)

    def defaults(self) -> dict[str, int]:
        """The fields that the data decide: none."""
        return {}

    def notes(self, settings: BenchmarkSettings, centres: Centres) -> list[str]:
        """What the user should know. Raises `InputError` if the data cannot be used."""
        notes = self.select(settings, centres, seed=0).notes
        check_sample_size(self.stages(settings), settings)
        return notes + cautions(self.stages(settings), settings)

    def build(self, settings: BenchmarkSettings, centres: Centres, seed: int) -> Dataset:
        """The samples of every stage, for strategies that train on `centres`."""
        whole = centres != "new" or settings.train_graph == "accumulated"
        accumulated = dict.fromkeys(SPLITS, whole or settings.heldout == "shared") | {
            "train": whole
        }
        return Dataset(
            [
                {
                    split: self._samples(settings, stage, accumulated[split], accounts, seed)
                    for split, accounts in zip(SPLITS, parts, strict=True)
                }
                for stage, parts in enumerate(self.select(settings, centres, seed).stages)
            ]
        )

    def _snapshot(self, settings: BenchmarkSettings, first: int, last: int) -> Snapshot:
        stages = self.stages(settings)
        dropping = settings.drop_old_to_old if settings.edges == "drop" else None

        def make() -> Snapshot:
            pairs = self._pairs.get(stages.network, lambda: Pairs(stages.network))
            span = slice(stages.bounds[first], stages.bounds[last + 1])
            rows: slice | np.ndarray = span
            if dropping is not None:
                rows = span.start + np.flatnonzero(stages.survives_drop(dropping)[span])
            return Snapshot(pairs, rows, settings.degrees)

        return self._snapshots.get((stages, first, last, dropping, settings.degrees), make)

    def _samples(
        self,
        settings: BenchmarkSettings,
        stage: int,
        accumulated: bool,
        centres: np.ndarray,
        seed: int,
    ) -> Graphs:
        network = self.stages(settings).network
        snapshot = self._snapshot(settings, 0 if accumulated else stage, stage)
        nodes, edges, node_ptr, edge_ptr = snapshot.cut(
            centres, settings, subseed(seed, "neighbours")
        )
        y = (network.label[centres] == PHISHING).astype(np.int64)
        weight = (
            len(y) / (2 * np.bincount(y)[y]) if settings.balance == "weight" else np.ones(len(y))
        )
        return Graphs(
            x=snapshot.features(nodes, settings),
            edges=edges,
            node_ptr=node_ptr,
            edge_ptr=edge_ptr,
            centre=np.flatnonzero(nodes == np.repeat(centres, np.diff(node_ptr))),
            y=y,
            weight=weight.astype(np.float32),
            names=network.accounts[centres].astype(str),
        )
