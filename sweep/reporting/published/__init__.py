"""Figures that papers have published: one TOML file for each paper, which is found by itself."""

import math
import re
import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import resources
from typing import Self

from pydantic import Field, model_validator

from cgl.common.checked import Checked
from sweep.config.data_entry import DataEntry
from sweep.reporting.inference import ROUNDING

Value = bool | int | float | str
#: The values of a table's `keys`, and the mean there, with its standard deviation if it has one.
Figures = dict[tuple[str, ...], list[float]]


class PublishedData(Checked):
    """How one of a paper's data sets is recognised: by its counts, or else by its name."""

    counts: dict[str, int] = Field(default_factory=dict)
    names: tuple[str, ...] = ()  # of files or folders, in lower-case letters and digits alone

    def matches(self, data: DataEntry) -> bool:
        """Whether the user's data seem to be these."""
        if data.synthetic:
            return False
        if self.counts:
            return data.counts == self.counts
        return re.sub("[^a-z0-9]", "", data.name.lower()) in self.names


class PublishedTable(Checked):
    """One table of a paper. Ours are means over seeds, unless `at` or `over` says otherwise."""

    name: str  # of the report's files. With `{metric}` in it, each metric gets a table of its own
    label: str  # as the paper calls it
    decimals: int
    #: How many runs its ± is over. Only with that does a cell get a verdict.
    runs: int | None = Field(None, ge=2)
    #: A cell stands beside it only if its fields have these values.
    only: dict[str, Value] = Field(default_factory=dict)
    #: Ours are the trials at this point of a grid search.
    at: dict[str, Value] = Field(default_factory=dict)
    #: Ours are means over a grid search of these fields.
    over: dict[str, list[Value]] = Field(default_factory=dict)
    note: str = ""  # for the caption
    details: str = ""  # for the methods section
    terminal: bool = False  # these two as in `Table`
    lead: int = 0
    keys: list[str]  # how the figures are nested: by `metric`, by `dataset` and by fields
    figures: Figures  # in percent

    @model_validator(mode="before")
    @classmethod
    def _flat(cls, values: dict[str, object]) -> dict[str, object]:
        return values | {"figures": dict(_leaves(values["figures"]))}

    @model_validator(mode="after")
    def _nested_as_the_keys_say(self) -> Self:
        for path, figure in self.figures.items():
            if len(path) != len(self.keys) or len(figure) not in (1, 2):
                raise ValueError(f"{self.name}: {'.'.join(path)} does not fit the keys {self.keys}")
        return self

    def levels(self, key: str) -> list[str]:
        """The values that the table has for one of its keys."""
        return list(dict.fromkeys(path[self.keys.index(key)] for path in self.figures))

    def figure(self, place: Mapping[str, object]) -> list[float]:
        """The figure where the keys have these values. It is empty if the paper has none."""
        return self.figures.get(tuple(str(place.get(key)) for key in self.keys), [])

    def agrees(self, figure: list[float], mean: float, std: float, runs: int) -> bool | None:
        """Whether our mean, in percent, is within twice the joint standard error of the figure's.

        That error is √(s₁²/n₁ + s₂²/n₂). The answer is `None` unless both sides have an s and an n.
        """
        if self.runs is None or len(figure) < 2 or runs < 2:
            return None
        error = math.sqrt(figure[1] ** 2 / self.runs + std**2 / runs)
        return abs(mean - figure[0]) <= 2 * error + ROUNDING


class Contrast(Checked):
    """A table of the paper's own method minus each other strategy, in our runs."""

    name: str
    strategy: str
    metrics: list[str]
    note: str = ""


class PublishedPaper(Checked):
    """A paper, its data and its tables."""

    name: str  # as in "the KAR paper"
    title: str
    benchmark: str
    datasets: dict[str, PublishedData]
    #: Its experiment in our fields; a caption names any departure.
    design: dict[str, Value] = Field(default_factory=dict)
    note: str = ""  # for every caption
    on_other_data: str = ""  # what a caption says if our figures from other data stand beside its
    alone_in_grid: str = ""  # without that, only this grid shows its figures then, and without ours
    tables: list[PublishedTable]
    contrast: Contrast | None = None

    def dataset_like(self, data: DataEntry) -> str | None:
        """The paper's name for the user's data, if it has them."""
        return next((name for name, each in self.datasets.items() if each.matches(data)), None)


@cache
def published_papers() -> dict[str, PublishedPaper]:
    """The papers of this folder, by their files' names."""
    files = (each for each in resources.files(__name__).iterdir() if each.name.endswith(".toml"))
    return {
        file.name.removesuffix(".toml"): PublishedPaper.model_validate(
            tomllib.loads(file.read_text(encoding="utf-8"))
        )
        for file in sorted(files, key=lambda file: file.name)
    }


def _leaves(nested: object, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], object]]:
    if isinstance(nested, dict):
        for key, inner in nested.items():
            yield from _leaves(inner, (*path, key))
    else:
        yield path, nested
