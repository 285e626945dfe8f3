"""Run sequences and sweeps from Python. docs/python.md is the manual."""

import io
import json
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cgl.common.errors import InputError
from cgl.common.writing import new_file, write_new_file
from cgl.io.request import Data
from cgl.settings import Settings, schema_of
from cgl.settings.declaration import Declaration
from cgl.settings.defaults import Defaults
from sweep.config.call_text import call_text
from sweep.config.grid import Grid
from sweep.config.grid_files import check_read, declarations
from sweep.results import Results, load
from sweep.storage.manifest import Manifest
from sweep.storage.measures import Measures
from sweep.storage.migration import former_ids
from sweep.storage.parquet import part_keys, read_part, table_of
from sweep.storage.trial import Row, Trial

Name = str | os.PathLike[str]
Given = Data | Name | None


@dataclass(frozen=True)
class SequenceResult:
    """One strategy's way through all stages."""

    trial: str  # the id under which a sweep would store it
    metrics: dict[str, float]  # on the test samples, as in `Results.runs`
    scores: pd.DataFrame  # as the stored table of this name
    predictions: pd.DataFrame  # as the stored table of this name
    weights: dict[str, np.ndarray]  # the last model's `state_dict`; empty unless a GNN learns
    engine: str = ""  # the engine that it got, if it trained a GNN
    engine_reason: str = ""  # why it got that engine
    ranks: pd.DataFrame = field(default_factory=pd.DataFrame)  # where links are predicted


def run_sequence(
    settings: Mapping[str, Any] | None = None,
    data: Given = None,
    *,
    seed: int = 0,
    plugins: Name | Sequence[Name] = (),
    device: str = "cpu",
    cpus: int = 1,
) -> SequenceResult:
    """Train one setting of the fields in this process, with no Ray, and store nothing.

    `settings` holds the fields by name. Raises `DivergedError` if the loss becomes infinite or NaN.
    On a large graph it uses up to `cpus` cores. Their number never changes the result.
    """
    if not (isinstance(cpus, int) and cpus >= 1):
        raise InputError(f"cpus must be a whole number of 1 or more, and is {cpus!r}")
    grid = Grid.parse({"fixed": dict(settings or {}), "plugins": _declared(plugins)})
    # One call is one row, so a loop over GNNs may well give all of them the same `heads`.
    parts = grid.settings_schema.parts.values()
    of_strategies = {name for part in parts if part.kind == "strategy" for name in part.fields}
    check_read(grid, of_strategies & grid.fixed.keys())
    return _run(*_planned(grid, data, seed, gpu=device != "cpu"), device, cpus)


def rerun(
    folder: Name,
    trial: str,
    data: Given = None,
    *,
    plugins: Name | Sequence[Name] = (),
    device: str = "cpu",
    weights: Name | None = None,
) -> SequenceResult:
    """Run a stored trial again in this process, and save its last `state_dict` to `weights`.

    Raises `InputError` unless the data and the code are those that it ran on.

    Of a sweep with several datasets, `data` is the one that the trial was trained on. `weights`
    must name a new file.
    """
    Manifest.read(folder := Path(folder))
    if trial not in set(part_keys(folder, "trials")) - {"empty"}:
        raise InputError(f"{folder}: has no trial {trial!r}")
    if weights is not None:
        new_file(Path(weights), "weights")
    (row,) = read_part(folder, "trials", trial).to_pylist()
    declared = _declared(plugins)
    for name, digest in json.loads(row["plugins"]).items():
        if (name, digest) not in {(each.name, each.digest) for each in declared}:
            raise InputError(f"trial {trial} needs the plug-in {name}, with the code it had then")
    grid = _grid_of(row, declared)
    planned, source = _planned(grid, data, row["seed"], gpu=row["device"] == "cuda")
    if not planned.among({trial: row}):
        keys = (
            planned.dataset_key,
            former_ids(planned.fingerprint, planned.settings, planned.seed)[0],
        )
        same_data = row["dataset_key"] in keys
        cause = "in a release with other results" if same_data else "on other data than these"
        raise InputError(f"trial {trial} ran {cause}")
    on_device = replace(planned.settings, on_gpu=device != "cpu")
    planned = replace(planned, id=trial, settings=on_device)
    result = _run(planned, source, device)
    if weights is not None:
        import torch

        state = {name: torch.tensor(each) for name, each in result.weights.items()}
        torch.save(state, content := io.BytesIO())
        write_new_file(Path(weights), content.getvalue())
    return result


def run_sweep(
    grid: Name,
    data: Given = None,
    *,
    out: Name | None = None,
    changes: Mapping[str, Any] | None = None,
    plugins: Name | Sequence[Name] = (),
    address: str | None = None,
    workers: int | None = None,
    gpus_per_trial: float | None = None,
    gpus_only: bool = False,
    wait_for_nodes: float = 0,
    trial_timeout: float | None = None,
    cpus_per_trial: int = 1,
    track: str | Sequence[str] = (),
    verbose: bool = False,
    time_limit: str | None = None,
    widen: bool = False,
) -> Results:
    """As `cgl-sweep run`, with `changes` for `--set`. Failed trials show in the results.

    A range is given as text, as in `"0.001..0.1"`, or as the dictionary of a grid file. The process
    must not already be connected to Ray.
    """
    start = time.monotonic()
    from sweep.config.machines import Machines
    from sweep.config.sources import open_sources
    from sweep.execution.continuing import open_grid
    from sweep.execution.runner import Runner
    from sweep.execution.time_limit import Deadline
    from sweep.execution.trackers import trackers_of
    from sweep.reporting.options import Options
    from sweep.reporting.publish import publish

    deadline = None if time_limit is None else Deadline(time_limit, start)
    machines = Machines(
        address, gpus_per_trial, workers, gpus_only, wait_for_nodes, trial_timeout, cpus_per_trial
    )
    trackers = trackers_of([track] if isinstance(track, str) else track)
    lists = {
        name: list(value) if isinstance(value, list | tuple) else [value]
        for name, value in (changes or {}).items()
    }
    name, loaded, folder = open_grid(os.fspath(grid), lists, _names(plugins))
    sources = open_sources(loaded, _data(data))
    runner = Runner(name, loaded, sources, folder if out is None else Path(out))
    runner.introduce()
    arguments: dict[str, object] = {"data": data, "out": out, "changes": changes}
    arguments |= {"plugins": plugins, "track": track}
    arguments |= {"time_limit": time_limit, "widen": widen or None}
    arguments |= {n: each for n, each in vars(machines).items() if each != getattr(Machines, n)}
    call = call_text("sweep.run_sweep", grid, arguments)
    runner.run(machines, trackers, call, deadline, widen)
    publish([runner.out], Options(verbose=verbose))
    return load(runner.out)


def _names(plugins: Name | Sequence[Name]) -> list[str]:
    return list(map(str, [plugins] if isinstance(plugins, str | os.PathLike) else plugins))


def _declared(plugins: Name | Sequence[Name]) -> list[Declaration]:
    return declarations(_names(plugins), Path())


def _data(data: Given) -> Data:
    return data if isinstance(data, Data) else Data(data)


def _grid_of(row: Row, declared: list[Declaration]) -> Grid:
    """The grid whose one cell has the settings of a stored trial."""
    built_in = {name: row[name] for name in schema_of().fields if row[name] is not None}
    schema = schema_of(declared, defaults := Defaults(values=built_in))
    own = {name for each in declared for name in each.fields}
    values = {name: value for name, value in built_in.items() if name not in own}
    values |= {name: value for name, value in json.loads(row["settings"]).items() if name in own}
    fixed = schema.parse(values | {"dataset": ""}).active
    return Grid.parse({"fixed": fixed, "plugins": declared, "field_defaults": defaults})


def _planned(grid: Grid, data: Given, seed: int, gpu: bool = False) -> tuple[Trial, Any]:
    """The one trial of a grid that has fixed fields alone, and its source."""
    from sweep.config.sources import bind, open_sources

    if type(seed) is not int or seed < 0:
        raise InputError(f"the seed must be a whole number from 0, not {seed!r}")
    _ = grid.cells  # refuses bad settings before any data are read
    grid, sources = bind(grid, open_sources(grid, _data(data)))
    settings: Settings = grid.cells[0].settings({})
    source = sources[settings.benchmark.dataset].at(settings)
    source.notes(settings)
    settings = settings.settled(gpu)
    return Trial.plan(source.entry.fingerprint, "confirm", settings, seed), source


def _run(trial: Trial, source: Any, device: str, cpus: int = 1) -> SequenceResult:
    from cgl.training import loop
    from sweep.execution.devices import require
    from sweep.execution.run_trial import record_of

    require(device)
    settings = trial.settings
    dataset = source.dataset(settings, trial.seed)
    outcome = loop.run_sequence(dataset, settings, trial.seed, device, cpus)
    frames = record_of(trial, dataset, outcome, device).tables
    scores, predictions, by_stage = (
        table_of(name, frames[name].assign(trial=trial.id))
        for name in ("scores", "predictions", "metrics")
    )
    found = Measures.of(
        scores, predictions, by_stage, settings.benchmark.balanced, settings.active
    ).metrics
    metrics = {name: found.get(name, np.nan) for name in settings.words.metrics}
    engine = settings.engine or "", settings.engine_reason
    tables = scores.to_pandas(), predictions.to_pandas()
    return SequenceResult(trial.id, metrics, *tables, outcome.state, *engine, outcome.ranks)
