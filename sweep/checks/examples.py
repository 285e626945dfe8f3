"""The small synthetic data of each benchmark, on which the checks train."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from cgl.evaluation.predictions import Outcome
from cgl.settings import Schema, Settings
from cgl.settings.declaration import class_of
from cgl.training.loop import run_sequence
from sweep.config.sources import build

#: For the methods whose defaults would make a brief check long.
QUICK = {"cat_steps": 3, "cat_width": 16, "tpp_pretraining": 2}


@dataclass(frozen=True, eq=False)
class Example:
    """One benchmark on one set of data."""

    name: str  # of the data
    benchmark: Any
    fields: dict[str, Any]  # those that choose the benchmark and fit it to the data

    def run(self, settings: Settings, seed: int = 0, device: str = "cpu") -> Outcome:
        """Train a whole sequence."""
        return run_sequence(build(self.benchmark, settings, seed), settings, seed, device)


def built_in_examples(schema: Schema) -> Iterator[Example]:
    """Those of every built-in benchmark."""
    for part in schema.parts.values():
        if part.kind == "benchmark" and not part.is_plugin:
            yield from _examples(class_of(part))


@cache
def _examples(benchmark: Any) -> list[Example]:
    return [
        Example(name, benchmark(data), {"benchmark": benchmark.name} | fields)
        for name, (data, fields) in benchmark.small_examples().items()
    ]
