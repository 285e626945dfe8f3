"""Run sequences and sweeps from Python. docs/python.md is the manual."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cgl.data.request import Data
from cgl.errors import InputError
from cgl.settings import Settings, settings_type
from sweep.config.grid import Grid
from sweep.config.grid_files import declarations, load_grid
from sweep.results import Results, load
from sweep.storage.manifest import Manifest
from sweep.storage.measures import Measures
from sweep.storage.parquet import SCHEMAS, part_keys, read_part
from sweep.storage.trial import Trial

Name = str | os.PathLike[str]
Given = Data | Name | None


@dataclass(frozen=True)
class SequenceResult:
    """One strategy's way through all stages."""

    trial: str  # the id under which a sweep would store it
    metrics: dict[str, float]  # on the test samples, as in `Results.runs`
    scores: pd.DataFrame  # as the stored tables of these names
    predictions: pd.DataFrame
    weights: dict[str, np.ndarray]  # the last model's `state_dict`; empty for a reference row
    engine: str = ""  # the one that it got
    engine_reason: str = ""  # and why


def run_sequence(
    settings: Mapping[str, Any] | None = None,
    data: Given = None,
    *,
    seed: int = 0,
    plugins: Name | Sequence[Name] = (),
    device: str = "cpu",
) -> SequenceResult:
    """Train one setting of the fields in this process, with no Ray, and store nothing."""
    grid = Grid.parse({"fixed": dict(settings or {}), "plugins": _declared(plugins)})
    return _run(*_planned(grid, data, seed, gpu=device != "cpu"), device)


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
    """
    Manifest.read(folder := Path(folder))
    if trial not in set(part_keys(folder, "trials")) - {"empty"}:
        raise InputError(f"{folder}: has no trial {trial!r}")
    if weights is not None and (Path(weights).exists() or not Path(weights).parent.is_dir()):
        raise InputError(f"{weights}: name a new file, in a folder that exists")
    (row,) = read_part(folder, "trials", trial).to_pylist()
    declared = _declared(plugins)
    for name, digest in json.loads(row["plugins"]).items():
        if (name, digest) not in {(each.name, each.digest) for each in declared}:
            raise InputError(f"trial {trial} needs the plug-in {name}, with the code it had then")
    known = settings_type(declared).model_fields
    fields = {name: value for name, value in json.loads(row["settings"]).items() if name in known}
    settings = settings_type(declared).parse(fields | {"dataset": ""})
    fixed = settings.model_dump(exclude=settings.idle_fields())
    planned, source = _planned(Grid.parse({"fixed": fixed, "plugins": declared}), data, row["seed"])
    if planned.id != trial:
        other_data = planned.dataset_key != row["dataset_key"]
        cause = "on other data than these" if other_data else "in a release with other results"
        raise InputError(f"trial {trial} ran {cause}")
    result = _run(planned, source, device)
    if weights is not None:
        import torch

        torch.save({name: torch.tensor(each) for name, each in result.weights.items()}, weights)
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
    track: str | Sequence[str] = (),
    verbose: bool = False,
) -> Results:
    """As `python -m sweep.run`, with `changes` for `--set`. Failed trials show in the results."""
    from sweep.config.machines import Machines
    from sweep.config.sources import open_sources
    from sweep.execution.runner import Runner
    from sweep.execution.trackers import trackers_of
    from sweep.reporting.options import Options
    from sweep.reporting.publish import publish

    machines = Machines(address, gpus_per_trial, workers, gpus_only, wait_for_nodes, trial_timeout)
    trackers = trackers_of([track] if isinstance(track, str) else track)
    lists = {
        name: list(value) if isinstance(value, list | tuple) else [value]
        for name, value in (changes or {}).items()
    }
    loaded = load_grid(os.fspath(grid), lists, _names(plugins))
    sources = open_sources(loaded, _data(data))
    runner = Runner(Path(grid).stem, loaded, sources, None if out is None else Path(out))
    runner.introduce()
    runner.run(machines, trackers)
    publish([runner.out], Options(verbose=verbose))
    return load(runner.out)


def _names(plugins: Name | Sequence[Name]) -> list[str]:
    return list(map(str, [plugins] if isinstance(plugins, str | os.PathLike) else plugins))


def _declared(plugins: Name | Sequence[Name]) -> list[Any]:
    return declarations(_names(plugins), Path())


def _data(data: Given) -> Data:
    return data if isinstance(data, Data) else Data(data)


def _planned(grid: Grid, data: Given, seed: int, gpu: bool = False) -> tuple[Trial, Any]:
    """The one trial of a grid that has fixed fields alone, and its source."""
    from sweep.config.sources import bind, open_sources

    if type(seed) is not int or seed < 0:
        raise InputError(f"the seed must be a whole number from 0, not {seed!r}")
    _ = grid.cells  # refuses bad settings before any data are read
    grid, sources = bind(grid, open_sources(grid, _data(data)))
    settings: Settings = grid.cells[0].settings({}).with_engine(gpu)
    source = sources[settings.dataset].at(settings)
    source.notes(settings)
    return Trial.plan(source.entry.fingerprint, "confirm", settings, seed), source


def _run(trial: Trial, source: Any, device: str) -> SequenceResult:
    from cgl.training import loop
    from sweep.execution.devices import require
    from sweep.execution.run_trial import record_of

    require(device)
    settings = trial.settings
    dataset = source.dataset(settings, trial.seed)
    outcome = loop.run_sequence(dataset, settings, trial.seed, device)
    scores, predictions = (
        pa.Table.from_pandas(frame.assign(trial=trial.id), SCHEMAS[name], preserve_index=False)
        for name, frame in record_of(trial, dataset, outcome, device).tables.items()
        if name in ("scores", "predictions")
    )
    found = Measures.of(scores, predictions, balanced=settings.balance == "weight").metrics
    metrics = {name: found[name] for name in settings.report_words(settings.benchmark).metrics}
    engine = settings.engine, settings.reason_for_engine(gpu=device != "cpu")
    tables = scores.to_pandas(), predictions.to_pandas()
    return SequenceResult(trial.id, metrics, *tables, outcome.state, *engine)
