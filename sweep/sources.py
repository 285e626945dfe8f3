"""The data of a sweep: what `--data` names, or each `dataset` below it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from cgl.benchmarks.choice import Benchmark, benchmark_for
from cgl.data.files import load_data, name_of
from cgl.data.finding import paths_of
from cgl.data.network import Network
from cgl.data.request import Data
from cgl.data.stream import Stream
from cgl.errors import InputError
from sweep.grid import Grid
from sweep.manifest import DataEntry


@dataclass(frozen=True)
class Source:
    """One set of data, ready for one benchmark."""

    entry: DataEntry
    benchmark: Benchmark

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
        value: Source.of(name, load_data(part, grid.benchmark), grid.benchmark)
        for name, (value, part) in zip(names, parts.items(), strict=True)
    }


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
