"""The data of a sweep: what `--data` names, or each `dataset` below it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from cgl.benchmarks.base import Benchmark
from cgl.benchmarks.links.benchmark import RowsAsWritten
from cgl.common.errors import InputError
from cgl.io.finding import name_of, paths_of
from cgl.io.request import Data
from cgl.io.stream import Stream
from cgl.io.transactions.network import TransactionNetwork
from cgl.settings import Settings
from cgl.tasks.dataset import Dataset
from sweep.config.data_entry import DataEntry
from sweep.config.dyglib import follows_dyglib
from sweep.config.grid import Grid


@dataclass(frozen=True)
class Source:
    """One set of data, ready for one benchmark."""

    entry: DataEntry
    benchmark: Benchmark
    reread: Callable[[Settings], "Source"] | None = None

    def at(self, settings: Settings) -> "Source":
        """The data as these settings read them. Only a reader's own fields can change them."""
        return self.reread(settings) if self.reread else self

    def dataset(self, settings: Settings, seed: int) -> Dataset:
        """The stages that a trial of these settings and this seed runs on."""
        return build(self.at(settings).benchmark, settings, seed)

    def notes(self, settings: Settings) -> list[str]:
        """What the user should know. Raises `InputError` if the data cannot be used."""
        return self.at(settings).benchmark.notes(*_asked(settings))

    @classmethod
    def of(cls, name: str, data: Any, settings: Settings) -> Self:
        """These data, for the benchmark of these settings."""
        try:
            benchmark = settings.benchmark.code(data)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        entry = DataEntry(
            name=name,
            counts=data.counts(),
            fingerprint=data.fingerprint,
            synthetic=data.synthetic,
            classes=list(map(str, benchmark.classes)),
            own_split=isinstance(data, Stream) and data.part is not None,
            value_unit=data.reading.value_unit if isinstance(data, TransactionNetwork) else None,
        )
        return cls(entry, benchmark)


def build(benchmark: Benchmark, settings: Settings, seed: int) -> Dataset:
    """The benchmark's stage dataset for a trial."""
    dataset = benchmark.build(*_asked(settings), seed)
    if not isinstance(dataset, (task := settings.task).dataset):
        raise InputError(
            f"the benchmark {settings.benchmark.name} has the sample_kind {task.name!r}, so its "
            f"build must return what {task.name}_dataset does"
        )
    return dataset


def _asked(settings: Settings) -> tuple[Any, Any]:
    """What a benchmark may know. All strategies share a dataset of nodes or of pairs."""
    centres = "new" if settings.benchmark.task.shares_graph else settings.strategy.declared.centres
    return settings.benchmark.fields, centres


def below(data: Data, dataset: str) -> Data:
    """The data that a value of `dataset` names."""
    if not dataset:
        return data
    paths = paths_of(data)
    if data.source is not None and len(paths) != 1:
        raise InputError("dataset names what lies below --data, which must then be one folder")
    return replace(data, source=Path(*paths, dataset))


def open_sources(grid: Grid, data: Data) -> dict[str, Source]:
    """Read the data, for each value that the grid gives `dataset` (an empty one if none)."""
    parts = {value: below(data, value) for value in grid.datasets}
    names = list(map(name_of, parts.values()))
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"two datasets are called {repeated[0]}, so no table could tell them apart"
        )
    return {
        value: _open(name, part, grid)
        for name, (value, part) in zip(names, parts.items(), strict=True)
    }


def read(data: Data, settings: Settings) -> Any:
    """With the reader that the settings name, or else the built-in ones."""
    loader = RowsAsWritten if follows_dyglib(settings) else settings.benchmark.code
    if not settings.benchmark.reader:
        return loader.load(data)
    from cgl.plugins import reading  # imports torch

    return reading.read(data, settings.benchmark.reader, loader)


def _open(name: str, data: Data, grid: Grid) -> Source:
    first = next(grid.cells[0].corners())
    own = list(first.benchmark.reader.values) if first.benchmark.reader else []

    @cache
    def reading(*values: object) -> Source:
        settings = first.changed(**dict(zip(own, values, strict=True)))
        return Source.of(name, read(data, settings), settings)

    def reread(settings: Settings) -> Source:
        return reading(*(settings.flat[name] for name in own))

    return replace(reread(first), reread=reread)


def bind(grid: Grid, sources: dict[str, Source]) -> tuple[Grid, dict[str, Source]]:
    """The grid with the data's names in place of paths and with their defaults, and its sources."""
    if grid.datasets == [""] and "dataset" not in grid.words.labelled:
        return grid, sources
    named = {each.entry.name: each for each in sources.values()}
    values = grid.model_dump()
    if "dataset" in grid.axes:
        values["axes"]["dataset"] = list(named)
    elif grid.variants_name_data:
        for variant in values["variants"].values():
            variant["dataset"] = sources[variant["dataset"]].entry.name
    else:
        (values["fixed"]["dataset"],) = named
    values["defaults"] = {name: each.benchmark.defaults() for name, each in named.items()}
    return Grid.parse(values), named
