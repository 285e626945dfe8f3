"""Record cells: every setting of a lattice on twelve seeds, with its scores and its CPU time."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from cgl.evaluation.metrics import sequence_metrics, validation_curve
from cgl.io.request import Data
from cgl.settings import Settings
from sweep.config.grid import Grid, Values
from sweep.config.sources import bind, open_sources
from sweep.config.space import every_point
from sweep.execution.run_trial import stages_of
from sweep.storage.trial import Trial

SEEDS = 12


class Lattice(NamedTuple):
    """A cell to record. The values of each field are evenly spaced on a log scale."""

    data: str  # the option that names its data
    fixed: Values
    values: dict[str, list[Any]]
    objective: str = "ACC"


_CLASSES = {"benchmark": "classes", "edges": "keep", "weight_decay": 0, "memory_budget": 10}
_NODES = {"benchmark": "nodes"}
_GIN = {"component": "largest", "gnn": "gin"}
_RATES = [0.0003, 0.0014, 0.0065, 0.03]
_TWO_FIELDS: Values = {"epochs": [6, 12, 25, 50, 100], "lr": [0.0003, 0.00095, 0.003, 0.0095, 0.03]}
_THREE_FIELDS: Values = {"epochs": [10, 32, 100], "lr": _RATES}
#: The search was designed on the cells whose names begin with `design`, and on no others.
LATTICES = {
    "design-classes-ewc": Lattice(
        "graph", _CLASSES | {"strategy": "ewc"}, _THREE_FIELDS | {"ewc_lambda": [1, 1e2, 1e4, 1e6]}
    ),
    "design-nodes-ewc": Lattice(
        "stream",
        _NODES | {"strategy": "ewc"},
        _THREE_FIELDS | {"ewc_lambda": [0.1, 10, 1e3]},
        "PM",
    ),
    "design-phishing-naive-gin": Lattice(
        "ethereum",
        _GIN | {"strategy": "naive"},
        {"epochs": [20, 43, 93, 200], "lr": _TWO_FIELDS["lr"]},
    ),
    "design-classes-mas": Lattice(
        "graph", _CLASSES | {"strategy": "mas"}, _THREE_FIELDS | {"mas_lambda": [0.01, 1, 1e2, 1e4]}
    ),
    "confirm-classes-replay": Lattice("graph", _CLASSES | {"strategy": "replay"}, _TWO_FIELDS),
    "confirm-nodes-replay": Lattice("stream", _NODES | {"strategy": "replay"}, _TWO_FIELDS, "PM"),
    "confirm-phishing-lwf-gin": Lattice(
        "ethereum",
        _GIN | {"strategy": "lwf"},
        {"epochs": [20, 50, 125], "lr": _RATES, "lwf_lambda": [0.1, 10]},
    ),
}


def record(lattice: Lattice, data: Path) -> pd.DataFrame:
    """A row for each setting and seed. Scores are in percent."""
    return pd.DataFrame(_rows(lattice, data)).sort_values(["setting", "seed"])


def _rows(lattice: Lattice, data: Path) -> Iterator[Values]:
    grid = Grid.parse({"fixed": lattice.fixed})
    grid, sources = bind(grid, open_sources(grid, Data(data)))
    cell, (source,) = grid.cells[0], sources.values()
    points = every_point(lattice.values)
    for seed in range(SEEDS):
        first = cell.settings(points[0]).settled()
        dataset = source.dataset(first, seed)
        if seed == 0:
            _measured(first, dataset, seed, lattice.objective)  # loads the kernels
        for number, point in enumerate(points):
            measured = _measured(cell.settings(point).settled(), dataset, seed, lattice.objective)
            yield {"setting": number, "seed": seed} | point | measured


def _measured(settings: Settings, dataset: Any, seed: int, objective: str) -> Values:
    start, seconds = time.process_time(), []
    for report in stages_of(Trial.plan("", "confirm", settings, seed), dataset, "cpu"):
        seconds.append(time.process_time() - start)
        tables = report.record.tables if report.record else {}
    scores, metrics = tables["scores"], tables["metrics"]
    curve = [100 * each[objective] for each in validation_curve(scores, metrics)]
    tested = sequence_metrics(*(table[table["split"] == "test"] for table in (scores, metrics)))
    return {
        "test": round(100 * tested[objective], 2),
        "val": round(curve[-1], 2),
        "val_by_stage": " ".join(f"{each:.2f}" for each in curve),
        "seconds_by_stage": " ".join(f"{each:.3f}" for each in seconds),
    }
