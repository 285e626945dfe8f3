"""The CaT paper's Table II beside our results."""

import re
import tomllib
from importlib import resources
from typing import Any

from sweep.reporting import captions
from sweep.reporting.document import Section
from sweep.reporting.layout import Line, listing, over_seeds, value
from sweep.reporting.view import View
from sweep.storage.reader import CellResult

_PAPER: dict[str, Any] = tomllib.loads(
    resources.files("sweep.reporting").joinpath("cat_paper.toml").read_text(encoding="utf-8")
)
_TITLE = "Beside the CaT paper"


def cat_paper(view: View) -> Section:
    """For the cells that follow its protocol: class-incremental, with no edges between stages."""
    cells = list(filter(_is_in_paper, view.cells)) if "cat" in view.words.papers else []
    if not cells:
        return Section(_TITLE)
    lines: list[Line] = []
    for cell in cells:
        own = _name_in_paper(view, cell.settings.benchmark.dataset)
        published = _PAPER["table2"][cell.settings.strategy.name]
        places = {"Ours": over_seeds(view, cell, "ACC")}
        for name in [own] if own else published:
            places[f"Published / {name}"] = value(f"{published[name]:.1f}", published[name])
        lines.append((view.named(cell), places))
    datasets = {cell.settings.benchmark.dataset for cell in cells}
    if all(_name_in_paper(view, each) for each in datasets):
        caveat = "Our data are matched with the paper's by name alone, so this is no replication."
    else:
        caveat = "The paper has other graphs than ours, so only the order of the methods compares."
    table = listing(
        lines,
        name="cat-table2",
        title="Class-incremental ACC beside Table II of the CaT paper, in percent",
        caption=f"Ours: {captions.over_seeds(view)} {captions.other_name(view, 'ACC')} {caveat} "
        + captions.collapses(view),
        details="The CaT paper trains for 500 epochs and reports plain accuracy (balance = none). "
        "Its memory is set for each stage: 4 nodes on CoraFull and 29 on Arxiv.",
        terminal=True,
    )
    return Section(_TITLE, [f"The published figures are from “{_PAPER['title']}”."], [table])


def _is_in_paper(cell: CellResult) -> bool:
    strategy, own = cell.settings.strategy, cell.settings.benchmark.fields
    ours = strategy.name in _PAPER["table2"] and not strategy.declared.is_plugin
    return ours and (own.scenario, own.edges, own.classes_per_stage) == ("class", "drop", 2)


def _name_in_paper(view: View, dataset: str) -> str | None:
    data = view.datasets[dataset]
    plain = "" if data.synthetic else re.sub("[^a-z0-9]", "", data.name.lower())
    return next((name for name, known in _PAPER["names"].items() if plain in known), None)
