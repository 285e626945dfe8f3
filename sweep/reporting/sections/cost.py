"""Cost beside quality."""

import math

from sweep.reporting import captions, words
from sweep.reporting.collapses import Collapses
from sweep.reporting.comparing import paired_runs
from sweep.reporting.document import Entry, Section
from sweep.reporting.figures.cost import accuracy_against_cost
from sweep.reporting.figures.sensitivity import accuracy_against_memory
from sweep.reporting.inference import Estimate, differences
from sweep.reporting.layout import Filled, Line, listing, over_seeds, value
from sweep.reporting.view import View
from sweep.storage.reader import CellResult

#: By heading: the column of trials.parquet, its unit, and the decimals to print.
_COSTS = {
    "Seconds": ("train_seconds", 1, 2),
    "Steps": ("steps", 1, 0),
    "Samples": ("samples_held", 1, 0),
    "Nodes held": ("nodes_held", 1, 0),
    "MB held": ("bytes_held", 1e6, 3),
    "Parameters": ("parameters", 1, 0),
}
_COMPARED = ("Seconds", "Steps", "Samples")


def cost(view: View) -> Section:
    """What each cell took, also as a share of what retraining took."""
    lead = view.main[0]
    lines: list[Line] = []
    for cell in view.cells:
        places = _own(view, cell)
        if retraining := view.counterpart(cell, "retraining"):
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
        caption=f"{captions.over_seeds(view)} Costs are means for one whole sequence. "
        + captions.collapses(view),
        details="Costs are those at the epochs shown. Seconds are of training, with importances "
        "and without scoring; they depend on the machine and on what else ran on it. Samples are "
        "the most that any stage trained on or kept. Nodes and MB held are the most of earlier "
        "stages that any stage kept or read again, with the neighbours and edges that the GNN "
        "reads of them, and with any stored weights or logits. Parameters are the last model's."
        + (against if "retraining" in view.levels["strategy"] else ""),
    )
    figures = [*accuracy_against_cost(view), *accuracy_against_memory(view)]
    return Section("Cost", tables=[table], figures=figures)


def mean_costs(cell: CellResult, *headings: str) -> dict[str, Filled]:
    """These costs, as means over the seeds. Trials from before a cost was stored show a gap."""
    places = {}
    for heading in headings:
        column, unit, decimals = _COSTS[heading]
        mean = Estimate.of(cell.costs(column).values()).mean / unit
        small = 0 < mean < 10**-decimals / 2
        places[heading] = value(f"< {10**-decimals}" if small else _number(mean, decimals), mean)
    return places


def memory_held(view: View, cells: list[CellResult]) -> dict[str, Filled]:
    """What these cells of one row really hold. It is empty unless the view compares memories.

    Where the methods stand side by side, no one figure would hold for a row, so it is empty too.
    """
    if {"strategy", view.method_axis} & set(view.columns) or not any(map(_has_memory, view.cells)):
        return {}
    places = {}
    for heading in ("Nodes held", "MB held"):
        found = [mean_costs(cell, heading)[heading] for cell in cells]
        found = sorted((f for f in found if not math.isnan(f.data[""])), key=lambda f: f.data[""])
        texts = dict.fromkeys(each.entry.text for each in found[:1] + found[-1:])
        most = found[-1].data[""] if found else math.nan
        places[heading] = value(" to ".join(texts) or words.NOTHING, most)
    return places


def _has_memory(cell: CellResult) -> bool:
    """Whether it has a budget, or is a plug-in that holds nodes without one."""
    strategy = cell.settings.strategy
    holds_nodes = any(cell.costs("nodes_held").values())
    return "memory_budget" in strategy.values or (strategy.declared.is_plugin and holds_nodes)


def _own(view: View, cell: CellResult) -> dict[str, Filled]:
    lead = view.main[0]
    has_epochs = cell.settings.has_gnn and cell.chosen is not None
    epochs = cell.settings.training.epochs if has_epochs else None
    places = {
        captions.heading(lead): over_seeds(view, cell, lead),
        "Epochs": value(words.NOTHING if epochs is None else f"{epochs:,}", epochs),
    }
    return places | mean_costs(cell, *_COSTS)


def _against(cell: CellResult, retraining: CellResult, lead: str) -> dict[str, Filled]:
    gaps = differences(cell.values(lead), retraining.values(lead))
    gap = Estimate.of(gaps.values()).mean
    mark = Collapses.of(paired_runs(cell, retraining, lead)).mark
    entry = Entry(words.percent(gap, "+"), marks=mark)
    places = {f"Against retraining / {lead}": Filled(entry, {"": 100 * gap})}
    for heading in _COMPARED:
        column = _COSTS[heading][0]
        own, whole = (sum(c.costs(column)[seed] for seed in gaps) for c in (cell, retraining))
        share = 100 * own / whole if whole else math.nan
        places[f"Against retraining / {heading}"] = value(_number(share, 0, "%"), share)
    return places


def _number(number: float, decimals: int, unit: str = "") -> str:
    return words.NOTHING if math.isnan(number) else f"{number:,.{decimals}f}{unit}"
