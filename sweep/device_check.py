"""Train every strategy, GNN and benchmark briefly on a device, and compare with the CPU."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, get_args

import numpy as np
from scipy.sparse import csr_array

from cgl.benchmarks.choice import benchmark_for
from cgl.data.streams.synthetic import synthetic_stream
from cgl.data.synthetic import synthetic_network
from cgl.errors import InputError
from cgl.plugins.declaration import Declaration
from cgl.plugins.fields import settings_type
from cgl.sequence import run_sequence
from cgl.settings import GNNS, Settings
from sweep.devices import first_line

#: For the mean difference between two runs' scores. Adam magnifies rounding errors: on a CPU, a
#: change in the first weights' last bit gives up to 0.004, and one epoch less 0.013 or more.
TOLERANCE = 0.01
# Dropout is off, because a GPU draws other masks than a CPU from the same seed.
_BRIEF = {"stages": 2, "epochs": 3, "lr": 0.01, "dropout": 0.0, "features": "log"}


@dataclass(frozen=True)
class Case:
    """One sequence on one set of synthetic data."""

    settings: Settings
    data: str

    @property
    def name(self) -> str:
        """For people."""
        each = self.settings
        engine = each.engine + (", deterministic" if each.deterministic else "")
        return f"{each.benchmark} on {self.data}, {each.strategy}, {each.gnn}, {engine}"


def cases(declared: Sequence[Declaration] = ()) -> Iterator[Case]:
    """Every combination that a grid may hold, of the built-in parts and of these plug-ins.

    The first strategy of each GNN, benchmark and engine also runs in the deterministic mode.
    """
    kind = settings_type(list(declared))
    gnns = [*GNNS, *(each.name for each in declared if each.kind == "gnn")]
    benchmarks, engines = (
        get_args(kind.model_fields[n].annotation) for n in ("benchmark", "engine")
    )
    for benchmark, data, gnn, engine in itertools.product(benchmarks, _DATA, gnns, engines):
        fields = _BRIEF | {"benchmark": benchmark, "gnn": gnn, "engine": engine}
        allowed = []
        for strategy in kind.methods:
            with suppress(InputError):  # the parts do not fit together
                _benchmark(data, benchmark)
                allowed.append(kind.parse(fields | {"strategy": strategy}))
        allowed = [each for each in allowed if each.on_torch]
        allowed += [each.model_copy(update={"deterministic": True}) for each in allowed[:1]]
        yield from (Case(each, data) for each in allowed)


def fault_of(case: Case, device: str) -> str:
    """What is wrong with this case on the device, or nothing. The CPU's `torch` engine is right."""
    plain = case.settings.model_copy(update={"engine": "torch", "deterministic": False})
    try:
        expected, found = _scores(Case(plain, case.data), "cpu"), _scores(case, device)
        if case.settings.deterministic and not np.array_equal(found, _scores(case, device)):
            return "two runs gave different scores"
    except Exception as error:
        return f"{type(error).__name__}: {first_line(error)}"
    if (difference := np.abs(found - expected).mean()) <= TOLERANCE:
        return ""
    return f"its scores differ from the CPU's by {difference:.3g} on average (at most {TOLERANCE})"


def _scores(case: Case, device: str) -> np.ndarray:
    settings = case.settings
    dataset = _benchmark(case.data, settings.benchmark).build(settings, settings.method.centres, 0)
    return run_sequence(dataset, settings, 0, device).predictions["score"].to_numpy()


def _sparse_stream() -> Any:
    stream: Any = synthetic_stream(nodes=300, edges=800)
    return replace(stream, x=csr_array(stream.x * (np.abs(stream.x) > 1.7)))


#: Dense and sparse features take different operations.
_DATA = {
    "transactions": lambda: synthetic_network(phishing=60, normal=120, unlabelled=200),
    "a sparse stream": _sparse_stream,
}


@cache
def _benchmark(data: str, name: str) -> Any:
    return benchmark_for(_DATA[data](), name)
