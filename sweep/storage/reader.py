"""Read one or more results folders into cells and their runs. Writes nothing."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from cgl.common.errors import InputError
from cgl.evaluation.collapse import Collapse
from cgl.evaluation.definitions import DEFINITIONS, Definition
from cgl.settings import Settings
from cgl.settings.identity import description
from sweep.config.data_entry import DataEntry
from sweep.config.grid import FIRST_SEARCH_SEED, Cell, Grid, Values
from sweep.storage.jackknife import without_each_group
from sweep.storage.manifest import CellEntry, Manifest, Tried
from sweep.storage.measures import Measures, tested_columns
from sweep.storage.parallel import in_parallel
from sweep.storage.parquet import missing, part_keys, part_path, read_part, tables_of
from sweep.storage.pooling import common_axes
from sweep.storage.trial import Row
from sweep.storage.validation import mean_validation

_BATCH, _TRIALS_FOR_A_PROCESS = 16, 50
_UNUSED = ("trained", "losses", "ranks")  # tables that are read here only to find damage
_Read = tuple[str, Row, Measures | None]  # a trial's key, its row and its results
_FirstTrained = Callable[[str], dict[int, int]]


@dataclass(frozen=True)
class Run:
    """A trial that the sweep calls for. It has no row until it is stored."""

    seed: int
    row: Row | None = None
    measures: Measures | None = None  # None unless it is done

    @property
    def status(self) -> str:
        """`done`, `failed`, `pruned` or `missing`."""
        return self.row["status"] if self.row else "missing"


@dataclass(frozen=True, eq=False)
class CellResult:
    """A cell as far as it has come."""

    labels: Values
    plan: Cell
    grid: Grid
    settings: Settings  # at the chosen point, or at the first while there is none
    search: list[tuple[Values, list[Run]]]
    chosen: Values | None
    runs: list[Run]  # one for each seed of the tables
    narrow: "CellResult | None" = None  # the same cell before its search was widened
    #: By seed, as `jackknife.without_each_group` gives them, if all seeds test the same samples.
    without_groups: dict[int, dict[str, np.ndarray]] = field(default_factory=dict)

    @property
    def is_reference(self) -> bool:
        """Whether tables show it beside the methods, and do not rank it among them."""
        return self.plan.is_reference

    @property
    def first_runs(self) -> list[tuple[Values, list[Run]]]:
        """`search` without the runs of the race, so that all settings have the same seeds."""
        return [(point, runs[: self.grid.search_seeds]) for point, runs in self.search]

    @property
    def search_runs(self) -> list[Run]:
        """The runs of all settings that its search has tried."""
        return [run for _, runs in self.search for run in runs]

    @property
    def done_rows(self) -> dict[int, Row]:
        """By seed, the stored row of each run that finished."""
        return {run.seed: run.row for run in self.runs if run.row and run.measures}

    @cached_property
    def test_sets(self) -> dict[int, str]:
        """By finished seed, a hash of the samples that it was tested on."""
        return {seed: row["test_digest"] for seed, row in self.done_rows.items()}

    def is_tested_like(self, other: "CellResult") -> bool:
        """Whether each seed that both have was tested on the same samples in both."""
        theirs = other.test_sets
        return all(theirs.get(seed, own) == own for seed, own in self.test_sets.items())

    @property
    def scale(self) -> list[Any]:
        """The values of the fields that change what a score means. Compared cells must agree."""
        fields = self.settings.benchmark.values
        return [fields[name] for name in self.grid.words.scale_fields]

    @property
    def seeds_share_test_samples(self) -> bool:
        """Whether all seeds test the same samples, so that their spread misses the samples'."""
        same = len(self.test_sets) > 1 and len(set(self.test_sets.values())) == 1
        return same or self.grid.words.tests_future

    @property
    def done(self) -> dict[int, Measures]:
        """The results of the seeds that finished."""
        return {run.seed: run.measures for run in self.runs if run.measures}

    @property
    def stages(self) -> int:
        """The number of stages, or 0 if the data decide it and no run has finished."""
        if "stages" in self.settings.benchmark.built_in_fields:
            return self.settings.benchmark.values["stages"]
        return max((len(each.r) for each in self.done.values()), default=0)

    @property
    def search_failed(self) -> bool:
        """Whether the search is over and no point of it worked."""
        over = len(self.search) == self.grid.tries(self.plan) > 0
        ended = ({run.status for run in runs} & {"failed", "pruned"} for _, runs in self.search)
        return over and all(ended)

    @property
    def leaks(self) -> list[str]:
        """The ways in which its benchmark's settings give the answer away."""
        return self.grid.words.leaks(self.settings.benchmark.fields)

    @property
    def told_test_groups(self) -> bool:
        """Whether its strategy is told which test samples belong to the same stage."""
        return self.settings.strategy.declared.told_test_groups

    def validation(self, runs: list[Run]) -> float:
        """The objective at one point of its search, or NaN unless all these runs finished."""
        return mean_validation([run.row for run in runs], self.grid.objective)

    def values(self, metric: str) -> dict[int, float]:
        """A metric's value for each seed that has one."""
        values = {seed: each.metrics.get(metric, np.nan) for seed, each in self.done.items()}
        return {seed: value for seed, value in values.items() if not math.isnan(value)}

    def by_stage(self, metric: str) -> dict[int, list[float]]:
        """The seeds' values on each stage, for a metric that is a mean over the next stages."""
        found = defaultdict(list)
        for each in self.done.values():
            for stage, value in each.ahead.get(metric, {}).items():
                found[stage].append(value)
        return dict(sorted(found.items()))

    def costs(self, column: str) -> dict[int, float]:
        """A column of `trials.parquet` for each seed that finished and has a value there."""
        return {
            seed: row[column] for seed, row in self.done_rows.items() if row[column] is not None
        }


@dataclass(frozen=True)
class Stored:
    """The cells of one sweep, or of several that may be pooled."""

    manifests: dict[Path, Manifest]
    axes: list[str]
    cells: list[CellResult]
    homes: dict[str, Path]  # the folder of each stored trial
    rows: dict[str, Row]  # every stored trial, also those that no cell uses now

    @property
    def manifest(self) -> Manifest:
        """The first manifest. All agree on the benchmark, and on whether the data are synthetic."""
        return next(iter(self.manifests.values()))

    @property
    def datasets(self) -> dict[str, DataEntry]:
        """The data of all folders, by the value of `dataset`."""
        return {k: v for each in self.manifests.values() for k, v in each.datasets.items()}

    @cached_property
    def metrics(self) -> dict[str, Definition]:
        """The benchmark's metrics, without any that its trials are too old to have stored."""
        words = self.manifest.grid.words
        stored = {name for run in self.runs() if run.measures for name in run.measures.metrics}
        shown = {*DEFINITIONS, *words.main, *stored}
        return {name: each for name, each in words.metrics.items() if name in shown}

    def runs(self) -> list[Run]:
        """The runs of all searches and seeds, each trial once."""
        every = [run for cell in self.cells for run in cell.search_runs]
        every += [run for cell in self.cells if cell.narrow for run in cell.narrow.runs]
        every += [run for cell in self.cells for run in cell.runs]
        return list({run.row["trial"] if run.row else id(run): run for run in every}.values())


def read_folders(folders: Sequence[Path], more_axes: Sequence[str] = ()) -> Stored:
    """Raises `InputError` for a damaged file, or for folders that may not be pooled."""
    distinct = {folder.resolve(): folder for folder in folders}.values()
    manifests = {folder: Manifest.read(folder) for folder in distinct}
    axes = common_axes(manifests, more_axes)
    homes: dict[str, Path] = {}
    rows: dict[str, Row] = {}
    measures: dict[str, Measures] = {}
    for folder in manifests:
        for key, row, measured in _trials(folder):
            if key not in measures:
                homes[key], rows[key] = folder, row
                measures |= {key: measured} if measured else {}

    def runs(trials: list[str], first_seed: int, count: int) -> list[Run]:
        keys = trials + [""] * (count - len(trials))
        return [Run(seed, rows.get(k), measures.get(k)) for seed, k in enumerate(keys, first_seed)]

    def tried(each: Tried) -> list[Run]:
        """A trial that an earlier command ran to its end can count as pruned in this one."""
        found = runs(each.trials, FIRST_SEARCH_SEED, 0)
        if not each.pruned_after:
            return found
        return [Run(run.seed, run.row and run.row | {"status": "pruned"}) for run in found]

    cells = []
    for labels, plan, grid, entry, seeds in _cells(manifests, axes, rows):
        search = [(each.point, tried(each)) for each in entry.search]
        settings = next(plan.corners()) if entry.chosen is None else plan.settings(entry.chosen)
        confirm = runs(entry.confirm, 0, seeds)
        cell = CellResult(labels, plan, grid, settings, search, entry.chosen, confirm)
        if before := entry.narrow:
            narrow = replace(
                cell,
                plan=replace(plan, space=plan.narrow),
                settings=plan.settings(before.chosen) if before.chosen else settings,
                search=search[: before.tried],
                chosen=before.chosen,
                runs=runs(before.confirm, 0, seeds),
                without_groups={},
            )
            cell = replace(cell, narrow=narrow)
        cells.append(cell)
    _add_jackknives([each for cell in cells for each in (cell, cell.narrow) if each], homes)
    return Stored(manifests, axes, cells, homes, rows)


def _add_jackknives(cells: list[CellResult], homes: dict[str, Path]) -> None:
    runs = [
        (cell, seed, row["trial"])
        for cell in cells
        if cell.seeds_share_test_samples
        for seed, row in cell.done_rows.items()
    ]
    jobs = {
        key: partial(without_each_group, homes[key], key, cell.settings.benchmark)
        for cell, _, key in runs
    }
    found = dict(zip(jobs, in_parallel([*jobs.values()], len(jobs) // _BATCH), strict=True))
    for cell, seed, key in runs:
        cell.without_groups[seed] = found[key]


def _trials(folder: Path) -> list[_Read]:
    keys = part_keys(folder, "trials")
    first_trained = cache(partial(_first_trained, folder))
    batches = (keys[start : start + _BATCH] for start in range(0, len(keys), _BATCH))
    jobs = [partial(_batch, folder, each, first_trained) for each in batches]
    found = list(chain.from_iterable(in_parallel(jobs, len(keys) // _TRIALS_FOR_A_PROCESS)))
    measured = {key for key, _, measures in found if measures}
    for table in ("scores", "predictions", "samples", *_UNUSED):
        for key in sorted(set(part_keys(folder, table)) - measured):
            read_part(folder, table, key)  # name damage wherever pandas would meet it
    return found


def _batch(folder: Path, keys: list[str], first_trained: _FirstTrained) -> list[_Read]:
    return [
        (key, row, _measures(folder, key, row, first_trained) if row["status"] == "done" else None)
        for key in keys
        for row in read_part(folder, "trials", key).to_pylist()
    ]


def _measures(folder: Path, key: str, row: Row, first_trained: _FirstTrained) -> Measures:
    for table in tables_of(row):
        if not (path := part_path(folder, table, key)).exists():
            raise missing(path)
    tables = "scores", "predictions", "metrics"
    scores, predictions, metrics = (read_part(folder, each, key) for each in tables)
    for table in _UNUSED:
        read_part(folder, table, key)
    is_built_in = row["benchmark"] not in json.loads(row["plugins"] or "{}")
    balanced = is_built_in and row["balance"] == "weight"
    measured = Measures.of(scores, predictions, metrics, balanced, row)
    ahead = read_part(folder, "forward", key).to_pydict()
    gains = np.subtract(ahead["before"], ahead["untrained"])
    measured.metrics["FWT"] = float(gains.mean()) if len(gains) else np.nan
    if row["strategy"] == "majority":  # which predicts one class by design
        return measured
    classes = tested_columns(predictions, "trained", "label", "predicted")
    return replace(measured, collapse=Collapse.of(classes, first_trained(row["dataset_key"])))


def _first_trained(folder: Path, dataset: str) -> dict[int, int]:
    """By class, the first stage that trains on it."""
    samples = read_part(folder, "samples", dataset, ["stage", "split", "label"]).to_pandas()
    return dict(samples[samples["split"] == "train"].groupby("label")["stage"].min())


def _cells(
    manifests: dict[Path, Manifest], axes: list[str], rows: dict[str, Row]
) -> list[tuple[Values, Cell, Grid, CellEntry, int]]:
    """Each cell once, from the folder where it has come furthest, with its number of seeds."""
    found: dict[str, tuple[Values, Cell, Grid, CellEntry, int]] = {}
    for folder, manifest in manifests.items():
        for plan in manifest.grid.cells:
            entry = manifest.entry_of(plan)
            labels = {name: _label(plan, manifest.grid, name) for name in axes}
            grid, seeds = manifest.grid, manifest.grid.seeds_to_run
            if earlier := found.get(repr(labels)):
                *_, other_grid, other, other_seeds = earlier
                both = _setting(plan, entry, rows), _setting(earlier[1], other, rows)
                if all(both) and both[0] != both[1]:
                    raise InputError(
                        f"{folder} cannot be pooled with the folders before it: the cell "
                        f"{labels} ran with different settings, or on another engine or device"
                    )
                seeds = max(seeds, other_seeds)
                if _progress(other) >= _progress(entry):
                    plan, grid, entry = earlier[1], other_grid, other
            found[repr(labels)] = labels, plan, grid, entry, seeds
    return list(found.values())


def _setting(plan: Cell, entry: CellEntry, rows: dict[str, Row]) -> Values | None:
    """What a cell's seeds ran with, if any has run. Ids cannot tell, as formats differ in them."""
    row = next((rows[key] for key in entry.confirm if key in rows and rows[key]["device"]), None)
    if row is None or entry.chosen is None:
        return None
    settings = plan.settings(entry.chosen).changed(engine=row["engine"])
    return description(settings.settled(gpu=row["device"] == "cuda"))


def _label(plan: Cell, grid: Grid, name: str) -> Any:
    if name in plan.labels or name in plan.fields:
        return (plan.fields | plan.labels)[name]
    value = "searched" if name in grid.search else next(plan.corners()).flat.get(name)
    return "none" if value is None else value


def _progress(entry: CellEntry) -> tuple[int, int]:
    return len(entry.confirm), len(entry.search)
