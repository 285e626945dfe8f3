"""The data of a sweep: what `--data` names, or each `dataset` below it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from cgl.benchmarks.choice import Benchmark, benchmark_for
from cgl.data.files import load_data, name_of
from cgl.data.finding import paths_of
from cgl.data.network import Network
from cgl.data.request import Data
from cgl.data.stream import Stream
from cgl.errors import InputError
from cgl.settings import Settings
from sweep.grid import Grid
from sweep.manifest import DataEntry


@dataclass(frozen=True)
class Source:
    """One set of data, ready for one benchmark."""

    entry: DataEntry
    benchmark: Benchmark
    reread: Callable[[Settings], "Source"] | None = None

    def at(self, settings: Settings) -> "Source":
        """The data as these settings read them. Only a reader's own fields can change them."""
        return self.reread(settings) if self.reread else self

    @classmethod
    def of(cls, name: str, data: Network | Stream, kind: str) -> Self:
        """`kind` names the benchmark."""
        try:
            benchmark = benchmark_for(data, kind)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        entry = DataEntry(
            name=name,
            counts=data.counts(),
            fingerprint=data.fingerprint,
            synthetic=data.synthetic,
            classes=list(benchmark.classes),
            own_split=isinstance(data, Stream) and data.part is not None,
            value_unit=data.reading.value_unit if isinstance(data, Network) else None,
        )
        return cls(entry, benchmark)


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


def read(data: Data, settings: Settings) -> Network | Stream:
    """With the reader that the settings name, or else the built-in ones."""
    if not settings.reader:
        return load_data(data, settings.benchmark)
    from cgl.plugins import reading  # imports torch

    return reading.read(data, settings)


def _open(name: str, data: Data, grid: Grid) -> Source:
    first = next(grid.cells[0].corners())
    own = list(first.plugged()["reader"].fields) if first.reader else []

    @cache
    def reading(*values: object) -> Source:
        settings = first.model_copy(update=dict(zip(own, values, strict=True)))
        return Source.of(name, read(data, settings), grid.benchmark)

    def reread(settings: Settings) -> Source:
        return reading(*(getattr(settings, field) for field in own))

    return replace(reread(first), reread=reread)


def bind(grid: Grid, sources: dict[str, Source]) -> tuple[Grid, dict[str, Source]]:
    """The grid with the data's names in place of paths and with their defaults, and its sources."""
    if grid.datasets == [""] and grid.benchmark == "phishing":
        return grid, sources
    named = {each.entry.name: each for each in sources.values()}
    values = grid.model_dump()
    if "dataset" in grid.axes:
        values["axes"]["dataset"] = list(named)
    else:
        (values["fixed"]["dataset"],) = named
    values["defaults"] = {name: each.benchmark.defaults() for name, each in named.items()}
    return Grid.parse(values), named
