"""Continue a results folder as it began, or say what has changed since."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cgl.common.errors import InputError
from cgl.common.phrases import listed, typed
from cgl.settings import Settings
from cgl.settings.defaults import Defaults
from cgl.settings.identity import description
from search_spaces import built_in
from sweep.config.grid import Grid
from sweep.config.grid_files import declarations, load_grid, with_changes
from sweep.config.machines import GpuUse, placed
from sweep.storage import manifest
from sweep.storage.manifest import Manifest
from sweep.storage.migration import RECORDS_DEFAULTS
from sweep.storage.parquet import trial_rows
from sweep.storage.writer import PLUGINS


class NamedGrid(NamedTuple):
    """What `--grid` names."""

    name: str
    grid: Grid
    folder: Path | None  # the results folder that it was read from, if any


def open_grid(name: str, changes: dict[str, list[Any]], plugins: Sequence[str]) -> NamedGrid:
    """A built-in grid, a grid file, or the grid of a results folder with its own defaults."""
    folder = Path(name)
    if name in built_in() or not (folder / manifest.FILE).is_file():
        return NamedGrid(folder.stem, load_grid(name, changes, plugins), None)
    stored, declared = Manifest.read(folder), declarations(plugins, Path())
    if missing := {each.name for each in stored.grid.plugins} - {each.name for each in declared}:
        copies = folder / PLUGINS
        raise InputError(
            f"--grid {name}: name the file of {listed(sorted(missing))} with --plugin"
            + (f"; {copies} has the code as it ran" if copies.is_dir() else "")
        )
    values = _stored_grid(folder, stored).model_dump()
    values["plugins"] = declared
    values["effort"] = None
    if changes.keys() & stored.grid.narrow.keys():
        values |= {"search": values["search"] | values["narrow"], "narrow": {}}
    values["strengths"] = [each for each in values["strengths"] if each not in changes]
    values["fixed"].pop("dataset", None)  # it holds the name of the data, and not their path
    return NamedGrid(stored.grid_name, with_changes(name, values, changes), folder)


def gpu_use_so_far(folder: Path, stored: Manifest) -> GpuUse | None:
    """Which of the folder's trials run on GPUs, if that has been decided."""
    if stored.format_version >= RECORDS_DEFAULTS:
        return stored.gpu_use
    return "all" if any(row["device"] == "cuda" for row in trial_rows(folder)) else "none"


def _stored_grid(folder: Path, stored: Manifest) -> Grid:
    """The folder's grid. Its default engine is `torch` if its trials had no kernels then."""
    grid = stored.grid
    if stored.format_version >= RECORDS_DEFAULTS:
        return grid
    engines = {row["engine"] for row in trial_rows(folder) if row["device"] == "cpu"}
    now = {each.settled().engine for each in grid.corners()}
    if "torch" not in engines or "compiled" not in now - engines:
        return grid
    then = grid.settings_schema.defaults(grid.benchmark)
    on_torch = then.model_copy(update={"values": then.values | {"engine": "torch"}})
    return grid.changed(field_defaults=on_torch)


def continued(folder: Path, stored: Manifest, grid_name: str, grid: Grid) -> Grid:
    """The grid, with the defaults that the folder began with.

    Raises `InputError` if those would give any of its cells other settings than it has now.
    """
    if stored.grid.benchmark != grid.benchmark:
        return grid
    grid = _with_search_so_far(stored.grid, grid)
    now = grid.settings_schema.defaults(grid.benchmark)
    as_begun = grid.changed(field_defaults=_defaults_in_use(_stored_grid(folder, stored), now))
    causes = _moved_defaults(grid, as_begun, gpu_use_so_far(folder, stored) or "none")
    if stored.grid_name == grid_name and stored.grid.revision != grid.revision:
        causes.append(f"the grid {grid_name} has been revised")
    if causes:
        raise InputError(
            f"{folder} was begun by an earlier release. Since then, {listed(causes)}. To go on as "
            f"it began, give the same command with --grid {shlex.quote(str(folder))}. To start "
            "afresh with this release's settings, name another folder with --out. CHANGELOG.md "
            "gives the reason for each change"
        )
    return as_begun


def _with_search_so_far(stored: Grid, grid: Grid) -> Grid:
    """Keep the folder's way of searching where the grid names none, and its widened ranges."""
    search, strengths, notes = dict(grid.search), grid.strengths, list(grid.notes)
    keys = {}
    for key in ("racing", "search_strengths"):
        if getattr(grid, key) is None and getattr(stored, key) is False:
            keys[key] = False
            if grid.search if key == "racing" else strengths:
                notes.append(
                    f"This folder began with {key} = false, and goes on so. --set {key}=true "
                    "changes that, and uses the trials that are stored."
                )
    if "search_strengths" in keys:
        search, strengths = {n: each for n, each in search.items() if n not in strengths}, []
    before = stored.search | stored.narrow
    if stored.sampler == grid.sampler:  # a later release may declare other ranges
        search |= {name: before[name] for name in strengths if name in stored.strengths}
    narrow = grid.narrow
    if not narrow and all(search.get(name) == each for name, each in stored.narrow.items()):
        narrow = stored.narrow
        search |= {name: stored.search[name] for name in narrow}
    notes = list(dict.fromkeys(notes))
    return grid.changed(search=search, strengths=strengths, narrow=narrow, notes=notes, **keys)


def _defaults_in_use(stored: Grid, now: Defaults) -> Defaults:
    """Where a default has moved and the folder's grid fixes that field, its own value counts."""
    then = stored.settings_schema.defaults(stored.benchmark)
    values = {
        name: value if value == now.values[name] else stored.fixed.get(name, value)
        for name, value in then.values.items()
    }
    for name in stored.settings_schema.taken_by_plugins & values.keys():
        values[name] = then.values[name]
    return then.model_copy(update={"values": values})


def _moved_defaults(grid: Grid, as_begun: Grid, gpu_use: GpuUse) -> list[str]:
    """A phrase for each default that has moved, and that bears on some cell."""
    moved: dict[str, str] = {}
    for cell in grid.cells:
        for point in cell.corner_points():
            then, now = (
                placed(each.settings_schema.parse(cell.fields | point), gpu_use)
                for each in (as_begun, grid)
            )
            if description(then) != description(now):
                moved = _differences(then, now) | moved
    return list(moved.values())


def _differences(then: Settings, now: Settings) -> dict[str, str]:
    bearing = then.active | now.active
    names = [name for name in bearing if then.flat[name] != now.flat[name]]
    for shorthand in set(now.benchmark.declared.shorthands) & set(names):
        presets = now.benchmark.declared.presets[shorthand].values()
        names = [name for name in names if not any(name in preset for preset in presets)]
    return {
        name: f"the default of {name} has moved from {typed(then.flat[name])} to "
        f"{typed(now.flat[name])}"
        for name in names
    }
