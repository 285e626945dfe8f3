"""Take a figure from the last report, if nothing that it was drawn from has changed."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import matplotlib
from pydantic import TypeAdapter
from xxhash import xxh3_128, xxh3_128_hexdigest

import cgl
from sweep.reporting import words
from sweep.reporting.document import Figure
from sweep.reporting.view import Group, View
from sweep.storage.reader import Run

RECORD = ".figure-inputs"
#: By the hash of a figure's inputs: the name, the caption and the files' hash of each of its parts.
_Record = TypeAdapter(dict[str, list[tuple[str, str, str]]])


class Drawn(NamedTuple):
    """A figure that has no name yet."""

    caption: str
    pdf: bytes
    png: bytes


_earlier: ContextVar[dict[str, list[Drawn]]] = ContextVar("earlier")


@contextmanager
def reusing(folder: Path) -> Iterator[None]:
    """Within the block, `earlier` finds those figures of the report in `folder` that are intact."""
    found, entries = {}, {}
    with suppress(OSError, ValueError):
        entries = _Record.validate_json((folder / RECORD).read_bytes())
    for inputs, parts in entries.items():
        with suppress(OSError, ValueError):
            found[inputs] = [_read(folder, *part) for part in parts]
    _code()  # once, before any process forks
    token = _earlier.set(found)
    try:
        yield
    finally:
        _earlier.reset(token)


def earlier(inputs: str) -> list[Drawn]:
    """The parts of the figure that was drawn from these inputs, if the last report has it."""
    return _earlier.get({}).get(inputs, [])


def record(figures: list[Figure]) -> bytes:
    """The content of the file `RECORD`."""
    entries = defaultdict(list)
    for each in (figure for figure in figures if figure.inputs):
        digest = xxh3_128_hexdigest(each.pdf + each.png)
        entries[each.inputs].append((each.name, each.caption, digest))
    return _Record.dump_json(entries)


def inputs_of(view: View, group: Group, caption: str) -> str:
    """A hash of the code, the user's choices and the trials behind a figure of this group."""
    choices = replace(view.options, verbose=False), view.figures, words.names_in_use()
    axes = {axis: view.levels.get(axis) for axis in (view.compare, *view.along)}
    cells = [
        (
            (cell.labels, cell.is_reference, cell in group.ranked),
            (cell.plan.space, cell.grid.objective, cell.grid.search_seeds, cell.chosen),
            [(point, _trials(runs)) for point, runs in cell.search],
            _trials(cell.runs),
        )
        for cell in group.cells
    ]
    parts = _code(), caption, choices, axes, view.seeds, view.main, cells
    return xxh3_128_hexdigest(ascii(parts).encode())


def _trials(runs: list[Run]) -> list[object]:
    """A trial that has run again has its old id, but other seconds."""
    return [run.row and (run.row["trial"], run.status, run.row["train_seconds"]) for run in runs]


def _read(folder: Path, name: str, caption: str, digest: str) -> Drawn:
    pdf, png = ((folder / "figures" / f"{name}.{kind}").read_bytes() for kind in ("pdf", "png"))
    if xxh3_128_hexdigest(pdf + png) != digest:
        raise ValueError(f"{name} has been changed")
    return Drawn(caption, pdf, png)


@cache
def _code() -> str:
    """The version would not do, since a checkout changes between releases."""
    digest = xxh3_128(matplotlib.__version__.encode())
    for package in (Path(cgl.__file__).parent, Path(__file__).parents[2]):
        for path in sorted(package.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
