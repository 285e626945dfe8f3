"""`manifest.json`: what a results folder holds, and which trials make up its tables.

It describes the last command: the format version, the grid with all changes applied, the default of
every field, each dataset's fingerprint and classes, the versions of the packages, the hardware, the
use of GPUs, and each cell's trials. Its `commands` list all that have run in the folder, where a
repeated one stands once and a sweep from Python stands as its call. They name the user's paths.
"""

import hashlib
import json
import os
import platform
from importlib import metadata
from itertools import chain
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ValidationError

from cgl import __version__
from cgl.common.errors import InputError
from sweep.config.data_entry import DataEntry
from sweep.config.grid import Cell, Grid, Values
from sweep.config.machines import GpuUse
from sweep.storage.migration import RECORDS_DEFAULTS, earlier_form, fault_before_format_5, migrated

FORMAT = 6
FILE = "manifest.json"
_PACKAGES = (
    "torch",
    "torch-geometric",
    "numba",
    "numpy",
    "scikit-learn",
    "ray",
    "optuna",
)


class Tried(BaseModel):
    """A point of the search, and its trial for each search seed and each seed of the race."""

    point: Values
    trials: list[str]
    pruned_after: int | None = None  # the stage


class NarrowResult(BaseModel):
    """What a cell came to before its space was widened."""

    tried: int  # how many of the points were of that search
    chosen: Values | None
    confirm: list[str]


class CellEntry(BaseModel):
    """How far a cell has come."""

    labels: Values
    fields: Values
    search: list[Tried] = []
    chosen: Values | None = None  # None until the search has a winner
    confirm: list[str] = []  # the trial of each seed, from 0
    narrow: NarrowResult | None = None


def as_a_whole(datasets: dict[str, DataEntry]) -> dict[str, Any]:
    """The fields of a manifest that describe its data."""
    first, *others = entries = list(datasets.values())
    joint = hashlib.sha256("".join(sorted(each.fingerprint for each in entries)).encode())
    return {
        "datasets": datasets,
        "data": ", ".join(each.name for each in entries),
        "data_counts": {} if others else first.counts,
        "data_fingerprint": joint.hexdigest() if others else first.fingerprint,
        "synthetic": first.synthetic,
    }


class Manifest(BaseModel):
    """Describes the last command that ran in the folder."""

    product: str = "cgl-sweep"
    format_version: int = FORMAT
    grid_name: str
    grid: Grid
    datasets: dict[str, DataEntry]  # by the value of the field `dataset`
    data: str  # this and the next three: all datasets as a whole
    data_counts: dict[str, int]
    data_fingerprint: str
    synthetic: bool
    notes: list[str]
    behaviour: dict[str, int]
    versions: dict[str, str]
    hardware: dict[str, Any]
    gpu_use: GpuUse | None = None  # None until a command has had trials to run
    commands: list[str] = []  # this one and those before it, as they were typed
    cells: list[CellEntry] = []

    def entry_of(self, cell: Cell) -> CellEntry:
        """How far one of its grid's cells has come."""
        named = (each for each in self.cells if each.labels == cell.labels)
        # An older folder lists a reference row under each variant, and not under its own name.
        renamed = (each for each in self.cells if each.fields == cell.fields)
        return next(chain(named, renamed), CellEntry(labels=cell.labels, fields={}))

    def corrected_faults(self) -> dict[str, str]:
        """By strategy, what was wrong with its stored results and has been corrected since."""
        corners = list(self.grid.corners())
        faults = [(each.strategy.name, earlier_form(each, self.behaviour)) for each in corners]
        if self.format_version < RECORDS_DEFAULTS:
            faults += [(each.strategy.name, fault_before_format_5(each)) for each in corners]
        return {name: fault for name, fault in faults if fault}

    def follow(self, earlier: "Manifest", command: str) -> None:
        """List this command after the earlier ones. One that is only repeated stands once."""
        new = command and earlier.commands[-1:] != [command]
        self.commands = [*earlier.commands, command] if new else earlier.commands

    def credit(self, earlier: "Manifest", alone: bool) -> None:
        """Add an earlier command's versions. If it ran all trials `alone`, keep only those."""
        if alone:
            self.versions, self.hardware = earlier.versions, earlier.hardware
            return
        for name, before in earlier.versions.items():
            numbers = [*before.split(" then "), self.versions.get(name)]
            self.versions[name] = " then ".join(dict.fromkeys(filter(None, numbers)))

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The folder's manifest. Raises `InputError` if it has none that this release can read."""
        path = folder / FILE
        if not path.is_file():
            raise InputError(f"{folder}: is not a sweep's results folder; it has no {FILE}")
        try:
            content = path.read_bytes()
            version = _Head.model_validate_json(content).format_version
            if version > FORMAT:
                raise InputError(f"{path}: has format {version}, from a later release; upgrade")
            return cls.model_validate(migrated(json.loads(content)))
        except (KeyError, TypeError, AttributeError) as error:
            raise _damaged(path, repr(error)) from None
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".lstrip(": ")
            raise _damaged(path, cause) from None


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path}: is damaged, or is not a sweep's ({cause}). If it is a sweep's, move it away and "
        "run the sweep's first command again, which makes it anew and uses the stored trials"
    )


class _Head(BaseModel):
    format_version: int


def versions() -> dict[str, str]:
    """The versions of Python and of the packages that shape results."""
    return {"python": platform.python_version(), "cgl-sweep": __version__} | {
        name: metadata.version(name) for name in _PACKAGES
    }


def hardware() -> dict[str, Any]:
    """The machine that runs the command."""
    from llvmlite.binding import get_host_cpu_name

    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": get_host_cpu_name(),
        "cores": os.cpu_count(),
    }
