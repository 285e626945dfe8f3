"""Train every strategy, GNN and benchmark briefly on a device, and compare with the CPU."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from cgl.common.errors import InputError
from cgl.settings import Settings, schema_of
from cgl.settings.declaration import Declaration
from sweep.checks.examples import QUICK, Example, built_in_examples
from sweep.execution.devices import first_line

#: For the mean difference between two runs' scores. Adam magnifies rounding errors: on a CPU, a
#: change in the first weights' last bit gives up to 0.004, and one epoch less 0.013 or more.
TOLERANCE = 0.01
# Dropout is off, because a GPU draws other masks than a CPU from the same seed.
_BRIEF = {"epochs": 3, "lr": 0.01, "dropout": 0.0}
_ENGINES = ("torch", "graphed")


@dataclass(frozen=True)
class Case:
    """One sequence on one set of synthetic data."""

    settings: Settings
    example: Example

    @property
    def name(self) -> str:
        """For people."""
        each = self.settings
        engine = each.training.engine + (", deterministic" if each.training.deterministic else "")
        parts = each.strategy.name, each.model.gnn, engine
        return f"{each.benchmark.name} on {self.example.name}, {', '.join(parts)}"


def cases(declared: Sequence[Declaration] = ()) -> Iterator[Case]:
    """Every combination that a grid may hold, of the built-in parts and of these plug-ins.

    They come in rounds, each with every strategy, example and engine, in which the GNNs take turns.
    So the first round tells most of what the whole check will. The first strategy of each round,
    example and engine also runs with `deterministic` off.
    """
    schema = schema_of(list(declared))
    gnns, examples = schema.names("gnn"), list(built_in_examples(schema))
    for first, example, engine in itertools.product(range(len(gnns)), examples, _ENGINES):
        fields = _BRIEF | QUICK | example.fields | {"engine": engine}
        allowed = []
        for turn, strategy in enumerate(schema.names("strategy"), first):
            parts = {"strategy": strategy, "gnn": gnns[turn % len(gnns)]}
            with suppress(InputError):  # the parts do not fit together
                allowed.append(schema.parse(fields | parts))
        allowed = [each for each in allowed if each.on_torch]
        allowed += [each.changed(deterministic=False) for each in allowed[:1]]
        yield from (Case(each, example) for each in allowed)


def fault_of(case: Case, device: str) -> str:
    """What is wrong with this case on the device, or nothing. The CPU's `torch` engine is right."""
    plain = case.settings.changed(engine="torch")
    try:
        expected, found = _scores(replace(case, settings=plain), "cpu"), _scores(case, device)
        if case.settings.training.deterministic and not np.array_equal(
            found, _scores(case, device)
        ):
            return "two runs gave different scores"
    except Exception as error:
        return f"{type(error).__name__}: {first_line(error)}"
    if (difference := np.abs(found - expected).mean()) <= TOLERANCE:
        return ""
    return f"its scores differ from the CPU's by {difference:.3g} on average (at most {TOLERANCE})"


def _scores(case: Case, device: str) -> np.ndarray:
    return case.example.run(case.settings, 0, device).scores.to_numpy()
