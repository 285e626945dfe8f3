"""Find the setting that a sweep chose for a cell, and read the data for it."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cgl.common.errors import InputError, unknown
from cgl.common.phrases import listed, typed
from cgl.io.request import Data
from cgl.settings import Settings, schema_of
from sweep.config.grid import Cell, Grid
from sweep.config.grid_files import declarations
from sweep.config.sources import Source, read
from sweep.prediction.request import Name, note
from sweep.storage.manifest import Manifest


def _parsed(text: str, cells: Sequence[Cell]) -> dict[str, str]:
    """From `AXIS=VALUE,AXIS=VALUE`. A value can hold `=`, and a comma if a cell's value does."""
    wanted, rest = {}, text.lstrip(", ")
    while rest:
        axis, equals, rest = (each.strip() for each in rest.partition("="))
        if not equals or axis in wanted:
            raise InputError(f"--cell {text}: expected AXIS=VALUE,AXIS=VALUE, each axis once")
        values = {typed(cell.labels[axis]) for cell in cells if axis in cell.labels}
        fitting = [each for each in values if re.match(rf"{re.escape(each)}\s*(,|$)", rest)]
        value = max(fitting, key=len, default=rest.partition(",")[0])
        wanted[axis], rest = value.strip(), rest.removeprefix(value).lstrip(", ")
    return wanted


def _cell(grid: Grid, wanted: Mapping[str, Any] | str) -> Cell:
    cells = grid.cells
    if isinstance(wanted, str):
        wanted = _parsed(wanted, cells)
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


def chosen_settings(
    manifest: Manifest, wanted: Mapping[str, Any] | str, plugins: Name | Sequence[Name]
) -> Settings:
    """Those that the search chose for the one cell that has the wanted values."""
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


def source_of(manifest: Manifest, settings: Settings, data: Data) -> Source:
    """The data to rank, which need not be those of the sweep."""
    stored = manifest.datasets[settings.benchmark.dataset]
    if data.source is None and stored.name != "synthetic":
        raise InputError(
            f"the sweep ran on {stored.name}, which it does not store; name it with --data"
        )
    source = Source.of(stored.name, read(data, settings), settings)
    if source.entry.fingerprint != stored.fingerprint:
        note("the setting was chosen on other data than these")
    if source.entry.synthetic:
        note("the data are SYNTHETIC")
    return source
