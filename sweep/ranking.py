"""Retrain the setting that a sweep chose, and rank the samples that have no label."""

import os
import sys
import time
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from cgl.data.request import Data
from cgl.errors import InputError, unknown
from cgl.phrases import listed, typed
from cgl.settings import Settings, schema_of
from sweep.config.grid import Cell, Grid
from sweep.config.grid_files import declarations
from sweep.config.sources import Source, read
from sweep.storage.manifest import Manifest

Name = str | os.PathLike[str]


def predict(
    folder: Name,
    cell: Mapping[str, Any] | None = None,
    data: Data | Name | None = None,
    *,
    plugins: Name | Sequence[Name] = (),
    seeds: int | None = None,
    of_class: str | None = None,
    labelled_too: bool = False,
    device: str = "cpu",
) -> pd.DataFrame:
    """Rank the unlabelled accounts or nodes with a cell's chosen setting, the likeliest first.

    Each row has the `id`, then the `mean` and `std` over seeds of the probability of `of_class`.
    That is by default the second of two classes. With more, it is each row's likeliest `class`.
    """
    from cgl.training.loop import StageSequence  # imports torch
    from sweep.execution.devices import require

    manifest = Manifest.read(Path(folder))
    if seeds is not None and (type(seeds) is not int or seeds < 1):
        raise InputError(f"seeds must be a whole number from 1, not {seeds!r}")
    settings = _chosen(manifest, cell or {}, plugins)
    source = _source(manifest, settings, data if isinstance(data, Data) else Data(data))
    settings = settings.settled(device != "cpu")
    if source.benchmark.ranks_outside_stages and "extra_inputs" in settings.strategy.declared.hooks:
        raise InputError(f"{settings.strategy.name} has no inputs for nodes outside its stages")
    classes, fields = source.entry.classes, settings.benchmark.fields
    if of_class not in (None, *classes):
        raise InputError(unknown("class", of_class, classes))
    require(device)
    chances, ranking = [], 0.0
    for seed in range(seeds or manifest.grid.seeds):
        dataset = source.dataset(settings, seed)
        sets = filter(len, source.benchmark.to_rank(fields, dataset, seed, labelled_too))
        if (first := next(sets, None)) is None:
            raise InputError("every sample has a label; to rank them all, add --labelled-too")
        training = StageSequence(dataset, settings, seed, device)
        for _ in training:
            pass
        start = time.perf_counter()
        scored = [(each.names, training.logits(each)) for each in chain([first], sets)]
        names, logits = map(np.concatenate, zip(*scored, strict=True))
        chances.append(softmax(logits.astype(np.float64), axis=1))
        ranking += time.perf_counter() - start
    print(f"Scored {len(names):,} samples in {ranking:.1f} s after training.", file=sys.stderr)
    table = _ranked(names, np.array(chances), classes, of_class)
    return table.assign(synthetic=True) if source.entry.synthetic else table


def _ranked(
    names: np.ndarray, chances: np.ndarray, classes: list[str], of_class: str | None
) -> pd.DataFrame:
    """From [seeds, samples, classes] probabilities."""
    of_class = of_class or (classes[1] if len(classes) == 2 else None)
    column = classes.index(of_class) if of_class else chances.mean(axis=0).argmax(axis=1)
    own = pd.DataFrame(chances[:, np.arange(len(names)), column])
    table = pd.DataFrame({"id": names, "mean": own.mean(), "std": own.std()})
    if not of_class:
        table["class"] = np.array(classes)[column]
    return table.sort_values(["mean", "id"], ascending=[False, True], ignore_index=True)


def _cell(grid: Grid, wanted: Mapping[str, Any]) -> Cell:
    cells = grid.cells
    for axis, value in wanted.items():
        if axis not in cells[0].labels:
            raise InputError(f"--cell: {unknown('axis', axis, cells[0].labels)}")
        if axis != "variant" and value != "searched":
            value = grid.settings_schema.parse_field(axis, value)
        if not (matching := [each for each in cells if each.labels[axis] == value]):
            present = dict.fromkeys(typed(each.labels[axis]) for each in cells)
            raise InputError(
                f"--cell: no such cell has {axis} = {typed(value)}, only {listed(present)}"
            )
        cells = matching
    for axis in cells[0].labels:
        if len(values := dict.fromkeys(typed(each.labels[axis]) for each in cells)) > 1:
            raise InputError(f"--cell fits several cells; add {axis}={listed(values, 'or')}")
    return cells[0]


def _chosen(manifest: Manifest, wanted: Mapping[str, Any], plugins: Any) -> Settings:
    cell = _cell(manifest.grid, wanted)
    point = manifest.entry_of(cell).chosen
    if point is None:
        raise InputError("that cell's search has chosen no setting yet; continue the sweep")
    settings = cell.settings(point)
    if settings.benchmark.label_is_feature:
        raise InputError(
            "that model reads each account's label as a feature (label_feature = true, as in the "
            "protocol paper). An unlabelled account enters as 'not phishing', so the model would "
            "only repeat that. Use a sweep with protocol = strict, or label_feature = false"
        )
    names = [plugins] if isinstance(plugins, str | os.PathLike) else plugins
    declared = declarations(list(map(str, names)), Path())
    for each in settings.plugins.values():
        if (each.name, each.digest) not in {(p.name, p.digest) for p in declared}:
            raise InputError(
                f"name the plug-in {each.name} with --plugin, with the code it had then"
            )
    schema = schema_of(declared, manifest.grid.field_defaults)
    fields = (cell.fields | point).items()
    return schema.parse({name: value for name, value in fields if name in schema.grid_fields})


def _source(manifest: Manifest, settings: Settings, data: Data) -> Source:
    stored = manifest.datasets[settings.benchmark.dataset]
    if data.source is None and stored.name != "synthetic":
        raise InputError(
            f"the sweep ran on {stored.name}, which it does not store; name it with --data"
        )
    source = Source.of(stored.name, read(data, settings), settings)
    if source.entry.fingerprint != stored.fingerprint:
        print("Note: the setting was chosen on other data than these.", file=sys.stderr)
    if source.entry.synthetic:
        print("Note: the data are SYNTHETIC.", file=sys.stderr)
    source.notes(settings)
    return source
