"""Cost beside quality."""

import math

from sweep.reporting import captions, words
from sweep.reporting.collapses import Collapses
from sweep.reporting.comparing import paired_runs
from sweep.reporting.document import Entry, Section
from sweep.reporting.figures.cost import accuracy_against_cost
from sweep.reporting.inference import Estimate, differences
from sweep.reporting.layout import Filled, Line, listing, over_seeds, value
from sweep.reporting.view import View
from sweep.storage.reader import CellResult

_COSTS = {"Seconds": "train_seconds", "Steps": "steps", "Samples": "samples_held"}


def cost(view: View) -> Section:
    """What each cell took, also as a share of what retraining took."""
    cells = {repr(cell.labels): cell for cell in view.cells}
    lead = view.main[0]
    lines: list[Line] = []
    for cell in view.cells:
        places = _own(view, cell)
        if retraining := cells.get(repr(cell.labels | {"strategy": "retraining"})):
            places |= _against(cell, retraining, lead)
        lines.append((view.named(cell), places))
    against = (
        f" Against retraining: the difference in {lead}, in points, and each cost as a percentage "
        "of retraining's, on the seeds that both finished."
    )
    table = listing(
        lines,
        name="cost",
        title="Cost beside quality",
        caption=f"{captions.definition(view, lead)} {captions.over_seeds(view)} Costs are means "
        "for one whole sequence, at the epochs shown: seconds of training (importances included, "
        "scoring not), optimiser steps, and samples held, which is the most that any stage trained "
        "on or kept. Seconds depend on the machine and on what else ran on it."
        + (against if "retraining" in view.levels["strategy"] else "")
        + f" {captions.collapses(view)}".rstrip(),
    )
    return Section("Cost", tables=[table], figures=accuracy_against_cost(view))


def _own(view: View, cell: CellResult) -> dict[str, Filled]:
    lead = view.main[0]
    epochs = None if cell.chosen is None or cell.settings.is_reference else cell.settings.epochs
    places = {
        captions.heading(lead): over_seeds(view, cell, lead),
        "Epochs": value(words.NOTHING if epochs is None else f"{epochs:,}", epochs),
    }
    for heading, column in _COSTS.items():
        mean = Estimate.of(cell.costs(column).values()).mean
        places[heading] = value(_number(mean, 2 if heading == "Seconds" else 0), mean)
    return places


def _against(cell: CellResult, retraining: CellResult, lead: str) -> dict[str, Filled]:
    gaps = differences(cell.values(lead), retraining.values(lead))
    gap = Estimate.of(gaps.values()).mean
    mark = Collapses.of(paired_runs(cell, retraining, lead)).mark
    entry = Entry(words.percent(gap, "+"), marks=mark)
    places = {f"Against retraining / {lead}": Filled(entry, {"": 100 * gap})}
    for heading, column in _COSTS.items():
        own, whole = (sum(c.costs(column)[seed] for seed in gaps) for c in (cell, retraining))
        share = 100 * own / whole if whole else math.nan
        places[f"Against retraining / {heading}"] = value(_number(share, 0, "%"), share)
    return places


def _number(number: float, decimals: int, unit: str = "") -> str:
    return words.NOTHING if math.isnan(number) else f"{number:,.{decimals}f}{unit}"
