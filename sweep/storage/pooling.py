"""Decide whether the sweeps of several folders may stand in one table."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any

from cgl.common.errors import InputError
from cgl.settings.memories import MEMORY_DEFAULTS
from sweep.storage.manifest import Manifest
from sweep.storage.migration import RECORDS_DEFAULTS

_SEARCH_OPTIONS = (
    *("sampler", "budget", "search_seeds", "objective", "pruner", "prune_after"),
    *("racing", "effort"),
)


def common_axes(manifests: Mapping[Path, Manifest], named: Iterable[str]) -> list[str]:
    """The axes of the joint sweep, with the fields `named` among them.

    Raises `InputError` if two folders differ in anything that those axes would not show.
    """
    labels = [name for each in manifests.values() for name in each.grid.cells[0].labels]
    if len({name for each in manifests.values() for name in each.datasets}) > 1:
        labels.append("dataset")
    axes = list(dict.fromkeys([*labels, *named]))
    designs = {folder: _design(each, axes) for folder, each in manifests.items()}
    for (one, first), (other, second) in combinations(manifests.items(), 2):
        both = f"{one} and {other} cannot be pooled"
        if first.grid.benchmark != second.grid.benchmark:
            raise InputError(f"{both}: they hold results of different benchmarks")
        if not _data_agree(first, second):
            raise InputError(
                f"{both}: they hold results of different data ({first.data}, "
                f"{first.data_fingerprint[:8]}; {second.data}, {second.data_fingerprint[:8]})"
            )
        if part := _difference(_versions_in_use(first), _versions_in_use(second)):
            raise InputError(
                f"{both}: the results of {part} differ, since its code changed between them. "
                "Run the older sweep's command again"
            )
        for old, new in ((first, second), (second, first)):
            if old.format_version < RECORDS_DEFAULTS <= new.format_version and (
                faults := old.corrected_faults()
            ):
                raise InputError(
                    f"{both}: in the older one, {min(faults)} {faults[min(faults)]}. Run that "
                    "sweep's command again"
                )
        if bool(first.grid.variants) != bool(second.grid.variants):
            raise InputError(f"{both}: only one of them has variants")
        if name := _difference(first.grid.variants, second.grid.variants):
            raise InputError(f"{both}: their settings of the variant {name!r} differ")
        if name := _difference(_roles(first), _roles(second)):
            raise InputError(
                f"{both}: {name} is a reference row in one, and a ranked method in the other. Run "
                "one sweep's command again with the other's references, which keeps its trials"
            )
        if name := _difference(designs[one], designs[other]):
            values = designs[one][name], designs[other][name]
            fixed = name not in {*_SEARCH_OPTIONS, *first.grid.search, *second.grid.search}
            raise InputError(
                f"{both}: their settings differ, {name} is {values[0]} in one and {values[1]} in "
                "the other" + f". To show them side by side, add {name} to the rows" * fixed
            )
    return axes


def _roles(manifest: Manifest) -> dict[str, bool]:
    """Whether each of its strategies is a reference row."""
    return {cell.labels["strategy"]: cell.is_reference for cell in manifest.grid.cells}


def _versions_in_use(manifest: Manifest) -> dict[str, int]:
    """The behaviour versions, without those of strategies that its grid does not run."""
    grid = manifest.grid
    used = {each.strategy.name for each in grid.corners()}
    unused = set(grid.settings_schema.names("strategy")) - used
    return {name: version for name, version in manifest.behaviour.items() if name not in unused}


def _data_agree(first: Manifest, second: Manifest) -> bool:
    """Different data may stand side by side where each has its own name, and all are real."""
    one, other = ({n: d.fingerprint for n, d in m.datasets.items()} for m in (first, second))
    named = ("" in one) == ("" in other)
    return named and first.synthetic == second.synthetic and _difference(one, other) is None


def _design(manifest: Manifest, axes: list[str]) -> dict[str, Any]:
    """Each setting that bears on the grid's results and that no axis shows."""
    grid = manifest.grid
    corners, idle = list(grid.corners()), grid.unread_fields()
    if manifest.gpu_use in (None, "none"):
        idle.add("deterministic")
    defaults = grid.settings_schema.defaults(grid.benchmark)
    default = grid.settings_schema.parse({"benchmark": grid.benchmark}).flat
    preset = defaults.under(grid.fixed)
    for field in defaults.presets.keys() & set(axes):
        # As an axis it shows the fields that it sets, except those that are set apart from it.
        names = corners[0].benchmark.declared.presets[field].values()
        preset |= {name: f"as the {field} sets it" for each in names for name in each}
    default = {field: default[field] for field in defaults.presets} | default | preset
    own = {name: "the data's own" for fields in grid.defaults.values() for name in fields}
    design = default | own | grid.fixed
    design = {name: value for name, value in design.items() if name not in axes}
    design |= {name: f"searched over {each}" for name, each in grid.search.items()}
    if any(map(grid.tries, grid.cells)):
        design |= grid.model_dump(include=set(_SEARCH_OPTIONS)) | {"racing": grid.races}
        design["effort"] = f"cut to {grid.effort.settings} settings" if grid.effort else "whole"
    design = {name: value for name, value in design.items() if name not in idle}
    varied = {*axes, *grid.search}.union(*grid.variants.values())
    if not any(name.rpartition(".")[2] in MEMORY_DEFAULTS for name in varied):
        for strategy in (each.strategy for each in corners):  # each has defaults of its own
            sizes = strategy.active.keys() & MEMORY_DEFAULTS
            design |= {f"{strategy.name}.{name}": strategy.active[name] for name in sizes}
    return design


def _difference(one: Mapping[str, Any], other: Mapping[str, Any]) -> str | None:
    return next((name for name in one if name in other and one[name] != other[name]), None)
