"""The base class of every benchmark, built in or not."""

import hashlib
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
import pandas as pd

from cgl.api.part import Part
from cgl.api.strategy import Centres
from cgl.benchmarks.words import ReportWords
from cgl.common.errors import InputError
from cgl.common.randomness import stream
from cgl.evaluation.scoring import CLASSIFICATION, Metric
from cgl.graphs.sample_set import SampleSet
from cgl.io.finding import paths_of
from cgl.io.request import Data, options_of
from cgl.io.streams.pyg import save_stream
from cgl.io.transactions.network import TransactionNetwork
from cgl.tasks.base import Task, Wanted
from cgl.tasks.classification import ClassDataset
from cgl.tasks.dataset import Dataset


@dataclass(frozen=True)
class Files:
    """What `--data` names, for a benchmark that reads its files by itself."""

    paths: list[Path]

    @property
    def synthetic(self) -> bool:
        """With no file to read, a benchmark must be making its data up."""
        return not self.paths

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the files' names and content, wherever they lie."""
        digests = []
        for path in self.paths:
            for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
                if file.is_file():
                    with file.open("rb") as content:
                        digest = hashlib.file_digest(content, "sha256").hexdigest()
                    digests.append((file.relative_to(path).as_posix(), digest))
        return hashlib.sha256(json.dumps(digests).encode()).hexdigest()

    def counts(self) -> dict[str, int]:
        """Nothing is known of their content."""
        return {}


class LoadedData(Protocol):
    """What `Benchmark.load` returns."""

    @property
    def synthetic(self) -> bool:
        """Whether the data are made up."""

    @property
    def fingerprint(self) -> str:
        """A hash of their content."""

    def counts(self) -> dict[str, int]:
        """Their sizes, by what is counted."""


OwnFields = TypeVar("OwnFields")


class Benchmark(Part, Generic[OwnFields]):
    """Cuts data into stages of training, validation and test samples.

    A benchmark of your own sets `name` and `classes`, declares any `Fields`, and defines `build`.
    Its docstring goes into the methods section of the report.
    """

    #: Whether a sample is a `"node"` of a shared graph, a `"subgraph"` of its own, or a `"pair"`
    #: of nodes. It can also be the class of a further task.
    sample_kind: ClassVar[str | type[Task]] = "node"
    #: The name of each class, by its number. It may be set in `__init__`, from the data.
    classes: Sequence[str]
    #: What is measured on each stage's held-out samples, beside the accuracy.
    metrics: ClassVar[Sequence[Metric]] = CLASSIFICATION

    # The rest is for built-in benchmarks, and is not public.
    words: ClassVar[type[ReportWords]] = ReportWords
    #: By field and value, the other fields whose defaults this value replaces.
    presets: ClassVar[dict[str, dict[str, dict[str, Any]]]] = {}
    #: Those of its fields that do nothing but choose a preset.
    shorthands: ClassVar[Sequence[str]] = ()
    #: Its own defaults for fields that every trial has.
    common_defaults: ClassVar[dict[str, Any]] = {}
    #: Those of its fields that bear on training, and not on the stage dataset.
    training_fields: ClassVar[Sequence[str]] = ()
    #: Whether `to_rank` gives nodes that belong to no stage.
    ranks_outside_stages: ClassVar[bool] = False

    def __init__(self, data: Any) -> None:
        """`data.paths` lists what `--data` names. With none, the results count as synthetic."""
        self.data = data

    def build(self, settings: OwnFields, centres: Centres, seed: int) -> Dataset:
        """Return the stages for one seed, as `node_dataset` or `subgraph_dataset` make them.

        `settings` holds the benchmark's own fields. Hand `centres` on to `subgraph_dataset`, and
        draw any random numbers from `seed`.

        Take the split from `random_split`, or use one that the data bring. The search and the
        tables run on different seeds, so validation samples that follow `seed` would guide the
        search and then be tested. Keep the samples in one order for all seeds, since the leak audit
        knows each by its position.
        """
        raise NotImplementedError

    @staticmethod
    def random_split(
        labels: Any, stage: Any, seed: int, val_share: float = 0.2, test_share: float = 0.2
    ) -> np.ndarray:
        """Return `"train"`, `"val"` or `"test"` for each sample, and `""` for the label −1.

        The validation samples follow from their positions alone, so they are the same for every
        seed, even if the labels are not. From the other samples of each class and stage, `seed`
        draws those for testing. So no seed tests a sample that guided a search.
        """
        labels, stage = np.asarray(labels), np.asarray(stage)
        if labels.ndim != 1 or labels.shape != stage.shape:
            raise InputError("random_split needs one label and one stage for each sample")
        if min(val_share, test_share) <= 0 or val_share + test_share >= 1:
            raise InputError("val_share and test_share must each be above 0, and together below 1")

        labelled = labels >= 0
        turn = stream(0, "validation").permutation(len(labels))
        val = labelled & (turn + 0.5 < val_share * len(labels))
        draws = pd.Series(stream(seed, "test").random(len(labels))).where(labelled & ~val)
        groups = draws.groupby([labels, stage])
        place = ((groups.rank() - 0.5) / groups.transform("count")).to_numpy()
        return np.select(
            [val, place < test_share / (1 - val_share), labelled], ["val", "test", "train"], ""
        )

    @classmethod
    def load(cls, request: Data) -> LoadedData:
        """Read what the user named."""
        if request.labels is not None or options_of(request):
            raise InputError(f"the benchmark {cls.name} takes --data alone, and no reading option")
        if missing := [path for path in paths_of(request) if not path.exists()]:
            raise InputError(f"{missing[0]}: no such file or folder")
        return Files(paths_of(request))

    @classmethod
    def load_pyg(cls, graph: Any) -> LoadedData:
        """As `load`, for the PyG `Data` that a plug-in's reader returned."""
        with tempfile.TemporaryDirectory() as folder:
            save_stream(graph, Path(folder, "stream"))
            return cls.load(Data(Path(folder, "stream")))

    @classmethod
    def claims(cls, request: Data) -> bool:
        """Whether it alone reads such files, so that `describe` need not be told to use it."""
        return False

    @classmethod
    def small_examples(cls) -> dict[str, tuple[LoadedData, dict[str, Any]]]:
        """Small synthetic data for quick checks, by name, each with the fields that go with it."""
        return {"its default data": (cls.load(Data()), {})}

    @classmethod
    def suits(cls, data: LoadedData) -> bool:
        """Whether `describe` should use it for these data, when the user names no benchmark."""
        return False

    @classmethod
    def words_for(cls, given: Mapping[str, Any]) -> type[ReportWords]:
        """The words of a report, where a grid gives these values to all its cells."""
        return cls.words

    @classmethod
    def metrics_for(cls, settings: OwnFields) -> Sequence[Metric]:
        """Its metrics, which may depend on its fields."""
        return cls.metrics

    @classmethod
    def check(cls, values: Mapping[str, Any], hooks: Sequence[str]) -> None:
        """Raise `InputError` if its fields clash, or do not suit a strategy with these hooks."""

    def defaults(self) -> dict[str, Any]:
        """The fields that the data decide unless a grid does."""
        return {}

    def notes(self, settings: OwnFields, centres: Centres) -> list[str]:
        """What the user should know. Raises `InputError` if the data cannot be used."""
        self.build(settings, centres, 0)
        return []

    def to_rank(
        self, settings: OwnFields, dataset: Dataset, seed: int, wanted: Wanted
    ) -> Iterator[SampleSet]:
        """The wanted samples, on the last stage's graph, in sets of a handy size."""
        assert isinstance(dataset, ClassDataset)
        yield dataset.unlabelled(wanted)

    def label_times(self, settings: OwnFields, network: TransactionNetwork) -> np.ndarray:
        """For each account, the moment whose stage is the first that can train on its label."""
        return network.born

    def summary(self, settings: OwnFields) -> dict[str, Any]:
        """What `describe --json` prints: by default, the size of each stage's sets."""
        members = self.build(settings, "new", 0).members()
        sizes = members.groupby(["stage", "split"]).size().unstack(fill_value=0)
        stages = sizes.reindex(columns=["train", "val", "test"], fill_value=0).reset_index()
        head = {"synthetic": self.data.synthetic, "classes": list(self.classes)}
        return head | {"stages": stages.to_dict("records"), "notes": self.notes(settings, "new")}

    def summary_text(self, summary: dict[str, Any]) -> str:
        """What `describe` prints."""
        from tabulate import tabulate

        head = (
            f"{'SYNTHETIC data' if summary['synthetic'] else 'Data'} of {len(self.classes)} classes"
        )
        notes = (f"Note: {each}" for each in summary["notes"])
        return "\n\n".join([head, tabulate(summary["stages"], "keys", intfmt=","), *notes])
